package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestEveryFormatRunsOnASeparateExecutor(t *testing.T) {
	t.Parallel()
	for _, traits := range formats.All {
		format := traits.Format
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			source := "requirements.txt"
			if format == formats.Conda {
				source = "environment.yml"
			}
			run := testenv.Build(t, testenv.Project(t, "small"), "spark4", source, "--format", string(format)).MustBeGreen()
			if run.Manifest.Format != format {
				t.Errorf("the format is %s", run.Manifest.Format)
			}
			image := testenv.Image(t, "spark4")
			if format == formats.Image {
				built, _ := run.Manifest.Main()
				image = "oci:" + filepath.Join(run.OutDir(), built.Name)
			}
			run.MustSubmit(image, testenv.LocalCluster, "result: 1,234,567")
		})
	}
}

func TestAZstdArchiveIsVerifiedAndRunsOnASeparateExecutor(t *testing.T) {
	t.Parallel()
	run := testenv.Build(t, testenv.Project(t, "small"), "spark4", "requirements.txt", "--compression", "zstd").MustBeGreen()
	image := testenv.Image(t, "spark4")
	archive, _ := run.Manifest.Main()
	listed := testenv.Exec(t, run.OutDir(), "tar", "-tzf", archive.Name)
	if archive.Compression != "zstd" || strings.Contains(listed, "site-packages") || !strings.Contains(listed, "bin/python\n") {
		t.Errorf("%+v holds:\n%s", archive, listed)
	}
	run.MustSubmit(image, testenv.LocalCluster, "result: 1,234,567")
	// Without its manifest, the packages can be known only from the parts.
	testenv.Command(t, run.OutDir(), nil, "verify", archive.Name, "--image", image, "--runtime", "builtin").
		MustBeGreen().MustShip(map[string]string{"humanize": run.Version("humanize")})
}

func TestAZstdArchiveIsRefusedToAJobThatTurnsTheDaemonOff(t *testing.T) {
	t.Parallel()
	job := "from pyspark.sql import SparkSession\n\nSparkSession.builder.config('spark.python.use.daemon', False).getOrCreate()\n"
	newVenvProject(t, map[string]string{"requirements.txt": "alpha\n", "app.py": job}).
		run("build", "--compression", "zstd").MustBeRed(1, "app.py:3", "compression: gzip")
}

func TestSubmitWorksInAShellThatRefusesUnsetVariables(t *testing.T) {
	t.Parallel()
	p := newVenvProject(t, map[string]string{"requirements.txt": "alpha\n", "app.py": testenv.Job("import alpha", "alpha.VERSION")})
	result := testenv.RunIn(t, testenv.Image(t, "spark4"), map[string]string{"out": p.run("build").MustBeGreen().OutDir()},
		"bash -u /sparkpack/out/submit.sh --master '"+testenv.LocalCluster+"' "+testenv.QuickSpark+" /sparkpack/out/app-*.py")
	if result.Status != 0 || !strings.Contains(result.Stdout, "result: 1.0") {
		t.Error(result)
	}
}
