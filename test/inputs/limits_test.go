//go:build slow

package inputs_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/source/project"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// The smoke test itself runs a pandas UDF and pyspark.pandas wherever pandas and pyarrow are shipped.
func TestUnpinnedPandasWorksOnEachSupportedSpark(t *testing.T) {
	for _, release := range cluster.Releases {
		t.Run(release.Minor, func(t *testing.T) {
			dir := testenv.Files(t, map[string]string{"requirements.txt": "pandas\npyarrow\n"})
			run := testenv.Build(t, dir, "bare", "--spark", release.Minor).MustBeGreen().MustRemark("pandas is kept within Spark " + release.Minor)
			for name, limit := range release.Limits {
				if !project.Allows(limit, run.Version(name)) {
					t.Errorf("%s %s is outside %s", name, run.Version(name), limit)
				}
			}
			for _, name := range []string{"pandas udf", "pyspark.pandas"} {
				if !slices.ContainsFunc(run.Manifest.Checks, func(c manifest.Check) bool { return c.Name == name && c.Status == manifest.Passed }) {
					t.Errorf("%s was not proved: %v", name, run.Manifest.Checks)
				}
			}
		})
	}
}

func TestAPinBeyondSparksLimitsIsKeptAndThenCaught(t *testing.T) {
	dir := testenv.Files(t, map[string]string{"requirements.txt": "pandas>=3\npyarrow\n", "app.py": "import pyspark.pandas as ps\nprint(ps.range(3).sum())\n"})
	run := testenv.Build(t, dir, "spark4", "--format", "venv").MustBeRed(1, "pandas").MustRemark("outside what Spark 4.1 supports")
	if !strings.HasPrefix(run.Version("pandas"), "3.") {
		t.Errorf("pandas is at %s", run.Version("pandas"))
	}
}

func TestAPythonThatSparkDoesNotSupportIsKeptWithAWarning(t *testing.T) {
	dir := testenv.Files(t, map[string]string{"requirements.txt": "six\n"})
	run := testenv.Build(t, dir, "spark35", "--python", "3.12").MustBeGreen().MustRemark("Spark 3.5 supports Python 3.8 to 3.11, not 3.12")
	if !strings.HasPrefix(run.Manifest.Python, "3.12.") {
		t.Errorf("Python is %s", run.Manifest.Python)
	}
}

func TestADependencyOnPysparkIsResolvedAgainstTheClusters(t *testing.T) {
	index := shop(t)
	index.Add(t, "plugin", "1.0", "pyspark>=4.1", "py4j")
	index.Add(t, "plugin", "2.0", "pyspark>=4.2")
	index.Add(t, "pyspark", "4.2.0")
	build(t, testenv.Files(t, map[string]string{"requirements.txt": "plugin\n"}), index).MustBeGreen().
		MustShip(map[string]string{"plugin": "1.0", "pyspark": "", "py4j": ""})
	if asked := strings.Join(index.Requests(), " "); strings.Contains(asked, "pyspark") || strings.Contains(asked, "py4j") {
		t.Errorf("the index was asked for %s", asked)
	}
}

func TestAVersionWithAWheelForTheImageIsPreferredToANewerSource(t *testing.T) {
	index := shop(t)
	index.Add(t, "native", "1.0")
	wheel := index.Add(t, "native", "2.0")
	if err := os.Rename(wheel, filepath.Join(index.Dir, "native-2.0-py3-none-manylinux_2_99_x86_64.whl")); err != nil {
		t.Fatal(err)
	}
	source := testenv.Files(t, map[string]string{"native-2.0/pyproject.toml": strings.Replace(library("native", ""), "0.1", "2.0", 1), "native-2.0/native.py": ""})
	testenv.Exec(t, source, "tar", "-czf", filepath.Join(index.Dir, "native-2.0.tar.gz"), "native-2.0")
	dir := testenv.Files(t, map[string]string{"requirements.txt": "--extra-index-url " + index.Simple() + "\nnative\n"})
	testenv.Command(t, dir, nil, "lock", "--image", testenv.Image(t, "spark4"), "--runtime", "builtin", "--format", "venv").MustBeGreen().
		MustShip(map[string]string{"native": "1.0"}).MustRemark("native 2.0 has no wheel")
}
