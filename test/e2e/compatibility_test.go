package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// What testdata/schema-1 holds.
const (
	storedEnvironment = "billing-amd64-883f0799d5f6.tar.gz"
	storedRelease     = "store/releases/5673cbc19e1b4fd8"
	storedJobPrints   = "result: ('1.0', '1.0', 20)"
)

var storedPins = map[string]string{"alpha": "1.0", "beta": "1.0"}

// storedFiles is a copy of what sparkpack 0.1.0 wrote, with the test image where sparkpack.toml looks for it, and
// the release's URLs leading to the copy.
func storedFiles(t *testing.T) string {
	t.Helper()
	dir := testenv.Project(t, "schema-1")
	noError(t, os.Symlink(strings.TrimPrefix(testenv.Image(t, "spark4"), "oci:"), filepath.Join(dir, "image")))
	for path := range strings.Lines(filesHolding(t, "/srv/releases", filepath.Join(dir, "store"))) {
		path = strings.TrimSpace(path)
		moved := strings.ReplaceAll(testenv.ReadFile(t, path), "/srv/releases", filepath.Join(dir, "store"))
		noError(t, os.WriteFile(path, []byte(moved), 0o644))
	}
	return dir
}

func storedReleaseURL(dir string) string {
	return "file://" + filepath.Join(dir, storedRelease, manifest.FileName)
}

func TestAStoredLockAndOptionsFileStillBuild(t *testing.T) {
	t.Parallel()
	dir, index := storedFiles(t), testenv.NewIndex(t, false)
	noError(t, os.CopyFS(index.Dir, os.DirFS(filepath.Join(dir, "wheels"))))
	index.Add(t, "alpha", "2.0", "beta")
	index.Add(t, "beta", "2.0")
	project, env := filepath.Join(dir, "project"), []string{"PIP_EXTRA_INDEX_URL=" + index.Simple()}
	// Each machine makes its own test image.
	digest := testenv.Executor(t, testenv.Image(t, "spark4"), "builtin").Digest
	lock := regexp.MustCompile(`digest = ".*"`).ReplaceAllString(testenv.ReadFile(t, project, manifest.LockName), `digest = "`+digest+`"`)
	testenv.Write(t, project, map[string]string{manifest.LockName: lock})

	run := testenv.Command(t, project, env, "build", "--baseline", storedReleaseURL(dir)).MustBeGreen().MustShip(storedPins)
	m := run.Manifest
	if m.Name != "billing" || m.Format != "venv" || m.Target != "yarn-cluster" || !slices.Contains(m.Imports, "beta") {
		t.Errorf("sparkpack.toml was not obeyed:\n%s", run.Stdout)
	}
	if run.Diff == nil || len(run.Diff.Packages) > 0 {
		t.Errorf("against the stored release, the difference is %+v", run.Diff)
	}
	if testenv.ReadFile(t, project, manifest.LockName) != lock {
		t.Error("the build changed the lock")
	}
	shipped := readShipment(t, run.OutDir())
	shipped.mustHold(t, "rates/__init__.py", "TAX = 20")
	if _, found := shipped["alpha/notes.draft"]; found {
		t.Error("a file that exclude names is shipped")
	}

	testenv.Command(t, project, env, "lock").MustBeGreen().MustShip(storedPins)
	testenv.Command(t, project, env, "lock", "--upgrade", "beta").MustBeGreen().MustShip(map[string]string{"alpha": "1.0", "beta": "2.0"})
	for _, old := range []string{"output/" + manifest.LockName, "output", storedReleaseURL(dir)} {
		changes := testenv.Command(t, dir, nil, "diff", old, "project/"+manifest.LockName).MustBeGreen().Diff.Packages
		if len(changes) != 1 || changes[0].Name != "beta" || changes[0].Old != "1.0" || changes[0].New != "2.0" {
			t.Errorf("since %s, the changes are %+v", old, changes)
		}
	}
}

func TestAStoredOutputFolderStillVerifies(t *testing.T) {
	t.Parallel()
	dir := storedFiles(t)
	args := []string{"verify", "output", "--image", testenv.Image(t, "spark4"), "--runtime", "builtin"}
	if run := testenv.Command(t, dir, nil, args...).MustBeGreen().MustShip(storedPins); !run.Manifest.Verified() {
		t.Errorf("Spark did not run:\n%s", run.Stdout)
	}
	testenv.Write(t, dir, map[string]string{"output/" + storedEnvironment: "other bytes"})
	testenv.Command(t, dir, nil, args...).MustBeRed(1, storedEnvironment)
}

func TestStoredBuildsStillGiveSnippets(t *testing.T) {
	t.Parallel()
	dir := storedFiles(t)
	for source, environment := range map[string]string{
		"output":              "output/" + storedEnvironment,
		storedReleaseURL(dir): "file://" + filepath.Join(dir, "store/files", storedEnvironment),
	} {
		text := testenv.Command(t, dir, nil, "snippet", source, "--target", "properties").MustBeGreen().Snippet.Text
		for _, words := range []string{"spark.archives=" + environment + "#environment", "billing-code-631c2669127c.zip", "./environment/bin/python"} {
			if !strings.Contains(text, words) {
				t.Errorf("the snippet for %s lacks %q:\n%s", source, words, text)
			}
		}
	}
}

func TestAStoredOutputFolderStillPublishesBesideAStoredRelease(t *testing.T) {
	t.Parallel()
	dir := storedFiles(t)
	sums := testenv.Exec(t, dir, "find", "store", "-type", "f", "-exec", "sha256sum", "{}", "+")
	run := testenv.Command(t, dir, nil, "publish", "output", "--to", "file://"+filepath.Join(dir, "store")).MustBeGreen()
	if diff := testenv.Command(t, dir, nil, "diff", storedReleaseURL(dir), run.Release).MustBeGreen().Diff; diff.Changed {
		t.Errorf("the two releases differ: %+v", diff)
	}
	testenv.Write(t, dir, map[string]string{"before.sha256": sums})
	testenv.Exec(t, dir, "sha256sum", "--check", "before.sha256") // running jobs depend on those files
}

func TestAStoredReleaseIsStillPromotedAndThenRuns(t *testing.T) {
	t.Parallel()
	dir, store := storedFiles(t), t.TempDir()
	run := testenv.Command(t, dir, nil, "publish", storedReleaseURL(dir), "--to", "file://"+store).MustBeGreen().MustShip(storedPins)
	submit := filepath.Join(filepath.Dir(strings.TrimPrefix(run.Release, "file://")), manifest.SubmitName)
	result := testenv.RunIn(t, testenv.Image(t, "spark4"), map[string]string{"store": store},
		"mkdir -p "+filepath.Dir(store)+" && ln -s /sparkpack/store "+store+" && "+
			"bash "+submit+" --master '"+testenv.LocalCluster+"' "+testenv.QuickSpark+" "+store+"/files/job-*.py")
	if result.Status != 0 || !strings.Contains(result.Stdout, storedJobPrints) {
		t.Error(result)
	}
}
