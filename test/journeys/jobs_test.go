//go:build slow

// Package journeys_test does what a new user does: installs sparkpack, follows the docs, and takes a job
// from a pull request to a cluster.
package journeys_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustHold(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is not in:\n%s", word, text)
		}
	}
}

// pullRequest runs the action's program on a pull request, and gives the comment that it wrote.
func pullRequest(t *testing.T, dir string, status int, with map[string]string, env ...string) string {
	t.Helper()
	comments := make(chan string, 1)
	api := http.NewServeMux()
	api.HandleFunc("GET /repos/team/jobs/issues/7/comments", func(http.ResponseWriter, *http.Request) {})
	api.HandleFunc("POST /repos/team/jobs/issues/7/comments", func(_ http.ResponseWriter, r *http.Request) {
		var comment struct{ Body string }
		_ = json.NewDecoder(r.Body).Decode(&comment)
		comments <- comment.Body
	})
	github := httptest.NewServer(api)
	defer github.Close()

	inputs := map[string]string{"image": testenv.Image(t, "spark4"), "runtime": "builtin", "cache-dir": testenv.Cache(t), "comment": "true", "github-token": "workflow-token"}
	maps.Copy(inputs, with)
	encoded, err := json.Marshal(inputs)
	must(t, err)
	temp := testenv.Files(t, map[string]string{
		"event.json": `{"pull_request": {"number": 7, "base": {"sha": "1111111", "ref": "main"}, "head": {"sha": "2222222"}}}`,
	})
	cmd := exec.CommandContext(t.Context(), testenv.Binary(t, "./cmd/action"), "run")
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), env...), "SPARKPACK_INPUTS="+string(encoded),
		"GITHUB_API_URL="+github.URL, "GITHUB_SERVER_URL="+github.URL, "GITHUB_REPOSITORY=team/jobs", "GITHUB_WORKSPACE="+dir,
		"GITHUB_EVENT_NAME=pull_request", "GITHUB_EVENT_PATH="+temp+"/event.json",
		"RUNNER_TEMP="+temp, "GITHUB_OUTPUT="+temp+"/outputs", "GITHUB_STEP_SUMMARY="+temp+"/summary")
	log, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || len(comments) == 0 {
		t.Fatalf("expected the exit status %d and a comment: %v\n%s", status, err, log)
	}
	comment := <-comments
	t.Log(comment)
	return comment
}

// releaseAndSubmit publishes the build to a folder, and submits it from there, with nothing of the project in sight.
func releaseAndSubmit(t *testing.T, dir, want string) {
	t.Helper()
	store := t.TempDir()
	release := testenv.Command(t, dir, nil, "publish", "sparkpack-out", "--to", store).MustBeGreen()
	submit := filepath.Join(filepath.Dir(strings.TrimPrefix(release.Release, "file://")), "submit.sh")
	result := testenv.RunIn(t, testenv.Image(t, "spark4"), map[string]string{"store": store},
		"mkdir -p "+filepath.Dir(store)+" && ln -s /sparkpack/store "+store+" && "+
			"bash "+submit+" --master '"+testenv.LocalCluster+"' "+testenv.QuickSpark+" "+store+"/files/*.py")
	if result.Status != 0 || !strings.Contains(result.Stdout, want) {
		t.Fatalf("the job did not print %q:\n%s", want, result)
	}
}

func TestAPoetryProjectWithAPrivateDependency(t *testing.T) {
	const password = "s3cret/of+the@index"
	index, dir := testenv.NewIndex(t, false), testenv.Project(t, "orders")
	testenv.Wheel(t, index.Dir, "acme-money", "1.0", map[string]string{"acme_money.py": "def cents(amount):\n    return round(amount * 100)\n"})
	index.RequirePassword(password)
	testenv.Write(t, dir, map[string]string{"pyproject.toml": strings.Replace(testenv.ReadFile(t, dir, "pyproject.toml"), "PRIVATE-INDEX", index.Simple(), 1)})
	testenv.Exec(t, dir, "env", "POETRY_HTTP_BASIC_ACME_USERNAME=ci", "POETRY_HTTP_BASIC_ACME_PASSWORD="+password,
		"POETRY_CACHE_DIR="+t.TempDir(), "POETRY_KEYRING_ENABLED=false", filepath.Join(testenv.Pip(t, "poetry"), "bin/poetry"), "lock")
	with := map[string]string{"app": "src/orders/main.py"}

	mustHold(t, pullRequest(t, dir, 3, with), "❌", "refused the credentials", "UV_INDEX_NAME_PASSWORD")

	comment := pullRequest(t, dir, 0, with, "UV_INDEX_ACME_USERNAME=ci", "UV_INDEX_ACME_PASSWORD="+password)
	mustHold(t, comment, "✅ orders: imports work", "`poetry.lock`")
	if manifest := testenv.ReadFile(t, dir, "sparkpack-out", "manifest.json"); strings.Contains(comment+manifest, "s3cret") || strings.Contains(manifest, "iniconfig") {
		t.Errorf("the password or a development package is in:\n%s", manifest)
	}
	releaseAndSubmit(t, dir, "revenue: [('2026-03', 1600)]")
}

func TestACondaGeospatialJob(t *testing.T) {
	dir := testenv.Project(t, "stores")
	mustHold(t, pullRequest(t, dir, 0, nil), "✅ stores: imports work", "`environment.yml`")
	releaseAndSubmit(t, dir, "distances: [('Manchester', 260)]")
}

func TestInferenceWithAJar(t *testing.T) {
	dir := testenv.Project(t, "scoring")
	mustHold(t, pullRequest(t, dir, 0, nil), "✅ scoring: imports work", "plexus-utils")
	releaseAndSubmit(t, dir, "scores: ['Stays', 'Leaves']")
}
