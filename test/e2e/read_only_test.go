package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

const nobodyID = 65534

var outOption = regexp.MustCompile("`out`|--out\\b")

// mustRefuseReadOnly fails the test unless the command refused the folder as bad input, before it built anything.
func mustRefuseReadOnly(t *testing.T, result testenv.Result, dir string) {
	t.Helper()
	var outcome report.Outcome
	if err := json.Unmarshal([]byte(result.Stdout), &outcome); err != nil || result.Status != 2 || len(outcome.Errors) != 1 {
		t.Fatalf("expected one error and exit status 2, got %d:\n%s", result.Status, result.Stderr)
	}
	failure := outcome.Errors[0]
	if !strings.Contains(failure.Error(), filepath.Base(dir)) || failure.Fix == "" {
		t.Errorf("the error lacks the folder's name or a fix:\n%s", result)
	}
	if outcome.Command == "build" && !outOption.MatchString(failure.Fix) { // lock has no such option
		t.Errorf("the fix does not name the option out: %s", failure.Fix)
	}
	for stage := range stageSummaries(result.Stderr) {
		if stage != "read" && stage != "inspect" {
			t.Errorf("the stage %s ran first", stage)
		}
	}
}

func TestAProjectThatTheUserMayNotWriteIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	// Root ignores modes, and nobody else can enter a test's own temporary folder or the shared cache.
	top, err := os.MkdirTemp("", "read-only")
	noError(t, err)
	t.Cleanup(func() { noError(t, os.RemoveAll(top)) })
	dir, home := filepath.Join(top, "sealed-project"), filepath.Join(top, "home")
	testenv.Write(t, dir, map[string]string{"app.py": testenv.Job("", "1"), "requirements.txt": ""})
	image := testenv.ImageRecipe(t, "spark4").Write(t, filepath.Join(top, "image"))
	testenv.Exec(t, top, "cp", testenv.Binary(t, "./cmd/sparkpack"), ".")
	testenv.Exec(t, top, "chmod", "-R", "a+rX", ".")
	noError(t, os.Mkdir(home, 0o755))
	noError(t, os.Chown(home, nobodyID, nobodyID))

	for _, command := range []string{"build", "lock"} {
		t.Run(command, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), filepath.Join(top, "sparkpack"), command, "--image", image, "--runtime", "builtin", "--json")
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobodyID, Gid: nobodyID}}
			mustRefuseReadOnly(t, resultOf(t, cmd), dir)
		})
	}
}

func TestAProjectOnAReadOnlyMountBuildsOnlyWithAnotherOut(t *testing.T) {
	t.Parallel()
	p := newVenvProject(t, nil)
	p.dir = filepath.Join(p.dir, "sealed-project")
	testenv.Write(t, p.dir, map[string]string{"requirements.txt": "alpha\n"})
	// The mount is in a namespace of the command's own, so a test that is killed leaves none behind.
	run := func(command string, more ...string) testenv.Result {
		const script = `mount --bind -o ro "$0" "$0" && cd "$0" && exec "$@" --json`
		cmd := testenv.SparkpackCommand(t, p.dir, p.env, p.args(command, more...)...)
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `exec unshare --mount sh -c "$@"`, "-", script, p.dir}, cmd.Args...)
		return resultOf(t, cmd)
	}
	for _, command := range []string{"build", "lock"} {
		t.Run(command, func(t *testing.T) { mustRefuseReadOnly(t, run(command), p.dir) })
	}
	out := filepath.Join(t.TempDir(), "out")
	if result := run("build", "--out", out); result.Status != 0 {
		t.Fatal(result)
	}
	readShipment(t, out).mustHold(t, "alpha/__init__.py", "VERSION")
}

func resultOf(t *testing.T, cmd *exec.Cmd) testenv.Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return testenv.Result{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}
