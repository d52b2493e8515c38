//go:build slow

package formats_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

const condaPandas = "channels: [conda-forge]\ndependencies:\n  - pandas\n  - pyarrow-core\n  - pip:\n    - humanize\n"

// whereWorkersRun makes the example also say which Python its workers run.
const whereWorkersRun = "    import os, sys\n" +
	"    print('worker:', spark.sparkContext.parallelize([0], 1).map(lambda _: os.path.abspath(sys.executable)).first())\n    spark.stop()"

func TestArchivesRunThePandasExampleUnderEachRuntime(t *testing.T) {
	testenv.Docker(t)
	image := testenv.Image(t, "spark4")
	for _, format := range []string{"uv", "venv", "conda"} {
		for _, runtime := range []string{"docker", "builtin"} {
			t.Run(format+"/"+runtime, func(t *testing.T) {
				app := testenv.ReadFile(t, testenv.Root(), "examples/pandas-udf/app.py")
				files := map[string]string{"app.py": strings.Replace(app, "    spark.stop()", whereWorkersRun, 1), "requirements.txt": "pandas\npyarrow\n"}
				if format == "conda" {
					delete(files, "requirements.txt")
					files["environment.yml"] = condaPandas
				}
				run := testenv.Build(t, testenv.Files(t, files), "spark4", "--format", format, "--runtime", runtime).MustBeGreen()
				if run.Runtime != runtime {
					t.Errorf("it ran under %s", run.Runtime)
				}
				run.MustSubmit(image, "local[2]", "id=1 mean=1.5", "id=2 mean=6.0")
				run.MustSubmit(image, testenv.LocalCluster, "id=1 mean=1.5", "id=2 mean=6.0", "/spark/work/app-", "/0/environment/bin/python")
			})
		}
	}
}

// test/e2e does the same on Spark 4.
func TestEveryFormatRunsOnASeparateExecutorOfSpark35(t *testing.T) {
	for _, traits := range formats.All {
		format := traits.Format
		t.Run(string(format), func(t *testing.T) {
			source := "requirements.txt"
			if format == formats.Conda {
				source = "environment.yml"
			}
			run := testenv.Build(t, testenv.Project(t, "small"), "spark35", source, "--format", string(format)).MustBeGreen()
			image := testenv.Image(t, "spark35")
			if format == formats.Image {
				built, _ := run.Manifest.Main()
				image = "oci:" + filepath.Join(run.OutDir(), built.Name)
			}
			run.MustSubmit(image, testenv.LocalCluster, "result: 1,234,567")
		})
	}
}

func TestTheOtherExamplesPrintWhatTheirPageSays(t *testing.T) {
	page := testenv.ReadFile(t, testenv.Root(), "examples/README.md")
	for name, prints := range map[string]string{
		"py-files": "Hello, Spark! Hello, Python!", "conda": "areas: 10,000 4,000,000", "pex": "items: 3",
		"script": "creme-brulee hello-world", "xgboost": "accuracy=1.0", "avro": "sum: 10",
	} {
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(page, "`"+prints+"`") {
				t.Errorf("the page does not show %q", prints)
			}
			testenv.Build(t, testenv.Example(t, name), "spark4").MustBeGreen().MustSubmit(testenv.Image(t, "spark4"), testenv.LocalCluster, prints)
		})
	}
}

func TestLightGBMIsRedUntilTheImageHasTheLibraryThatItsJarNeeds(t *testing.T) {
	dir := testenv.Example(t, "lightgbm")
	testenv.Build(t, dir, "spark35").MustBeRed(1, "lib_lightgbm", "libgomp.so.1", "executor image")

	recipe := testenv.ImageRecipe(t, "spark35")
	library := testenv.ReadFile(t, testenv.Conda(t, "libgomp"), "lib/libgomp.so.1.0.0")
	recipe.Layers = append(recipe.Layers, testenv.FilesLayer(t, map[string]string{"usr/lib/x86_64-linux-gnu/libgomp.so.1": library}))
	image := recipe.Write(t, t.TempDir())
	testenv.Command(t, dir, nil, "build", "--image", image, "--runtime", "builtin").MustBeGreen().MustSubmit(image, testenv.LocalCluster, "accuracy=1.0")
}

func TestAPEXIsExtractedOncePerExecutorWithNoWritableHome(t *testing.T) {
	// Spark starts the PEX anew for each set of variables.
	// HOME leads to a private folder by then, so the node's own home is asked for.
	const app = `import os
import pwd
import humanize
from pyspark import SparkContext

def look(_):
    return os.access(pwd.getpwuid(os.getuid()).pw_dir, os.W_OK), os.getppid(), os.stat(humanize.__file__).st_ino

spark, seen = SparkContext(), []
for start in range(3):
    spark.environment["START"] = str(start)
    seen += spark.parallelize([0], 1).map(look).collect()
homes, starts, copies = map(set, zip(*seen))
print("writable home:", any(homes), "starts:", len(starts), "copies:", len(copies))
`
	run := testenv.Build(t, testenv.Files(t, map[string]string{"app.py": app, "requirements.txt": "humanize\n"}), "spark4", "--format", "pex").MustBeGreen()
	run.MustSubmit(testenv.Image(t, "spark4"), testenv.LocalCluster, "writable home: False starts: 3 copies: 1")
}

func TestPackArchivesAnExistingEnvironmentAndLeavesItAlone(t *testing.T) {
	prefix := testenv.Conda(t, "python=3.11", "humanize")
	state := func() string { return testenv.Exec(t, prefix, "find", ".", "-printf", "%p %s %T@ %m\n") }
	before := state()
	run := testenv.Command(t, t.TempDir(), nil, "pack", prefix, "--name", "mine").MustBeGreen()
	if run.Manifest.Verified() || state() != before {
		t.Errorf("verified: %v; the prefix is unchanged: %v", run.Manifest.Verified(), state() == before)
	}
	job := testenv.Files(t, map[string]string{"app.py": testenv.Job("import humanize", "humanize.intcomma(1000)")})
	result := testenv.RunIn(t, testenv.Image(t, "spark4"), map[string]string{"out": run.OutDir(), "job": job},
		"/sparkpack/out/submit.sh --master '"+testenv.LocalCluster+"' "+testenv.QuickSpark+" /sparkpack/job/app.py")
	if !strings.Contains(result.Stdout, "result: 1,000") {
		t.Error(result)
	}
}

func TestPackRefusesAnEditableInstallByName(t *testing.T) {
	dir := testenv.Files(t, map[string]string{"lib/pyproject.toml": "[project]\nname = 'in-progress'\nversion = '1'\n", "lib/in_progress.py": ""})
	testenv.Exec(t, dir, "python3", "-m", "venv", "env")
	testenv.Exec(t, dir, "env/bin/pip", "install", "--editable", "lib")
	testenv.Command(t, dir, nil, "pack", "env").MustBeRed(2, "editable", "in-progress")
}

func TestTheMainJobNeedsNoImageAndSaysSo(t *testing.T) {
	run := testenv.Command(t, testenv.Example(t, "pandas-udf"), nil, "build").MustBeGreen()
	firstLine, _, _ := strings.Cut(testenv.ReadFile(t, run.OutDir(), manifest.ReportName), "\n")
	if run.Runtime != "host" || !strings.Contains(firstLine, "host") {
		t.Errorf("runtime %s, and the report starts: %s", run.Runtime, firstLine)
	}
}
