//go:build slow

package pinning_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

const otherUser = 4321

func TestAnotherUserInAnotherFolderWithAnEmptyCacheGetsTheSameBytes(t *testing.T) {
	testenv.Docker(t)
	public, err := os.MkdirTemp("", "sparkpack-other-user-")
	must(t, err)
	t.Cleanup(func() { testenv.Exec(t, "/", "rm", "-rf", public) })
	binary, image := filepath.Join(public, "sparkpack"), filepath.Join(public, "image")
	testenv.Exec(t, public, "cp", testenv.Binary(t, "./cmd/sparkpack"), binary)
	testenv.Exec(t, public, "cp", "-RL", strings.TrimPrefix(testenv.Image(t, "spark4"), "oci:"), image)
	testenv.Exec(t, public, "chmod", "-R", "a+rX", ".")
	home := filepath.Join(public, "home")

	for _, format := range []string{"uv", "conda", "venv", "pex", "py-files"} {
		t.Run(format, func(t *testing.T) {
			files := map[string]string{"requirements.txt": "PyYAML\nhumanize\ntqdm\ndocopt\n", "helper.py": "", "app.py": testenv.Job("import helper", "0")}
			switch format {
			case "py-files":
				files["requirements.txt"] = "humanize\ntqdm\ndocopt\n"
			case "conda":
				delete(files, "requirements.txt")
				files["environment.yml"] = "channels: [conda-forge]\ndependencies: [pyyaml, tqdm, {pip: [humanize]}]\n"
			}
			args := []string{"build", "--image", "oci:" + image, "--format", format, "--name", "job"}
			first := testenv.Command(t, testenv.Files(t, files), nil, append(args, "--runtime", "docker")...).MustBeGreen()

			dir := filepath.Join(home, "a much longer path", format)
			files[manifest.LockName] = testenv.ReadFile(t, first.OutDir(), manifest.LockName)
			testenv.Write(t, dir, files)
			// Only the unpacked image and the tools stay from one format to the next: no package and no bytecode.
			testenv.Exec(t, home, "rm", "-rf", ".cache/sparkpack/stores", ".cache/sparkpack/environments", ".cache/sparkpack/verdicts")
			testenv.Exec(t, public, "chown", "4321:4321", home, filepath.Dir(dir))
			testenv.Exec(t, public, "chown", "-R", "4321:4321", dir)
			second := exec.Command("sh", append([]string{"-c", `umask 077; exec "$@"`, "sh", binary}, append(args, "--runtime", "builtin", "--json")...)...)
			second.Dir, second.Env = dir, append(os.Environ(), "HOME="+home, "XDG_CACHE_HOME=", "PATH=/usr/bin:/bin", "TZ=Asia/Tokyo", "GOMAXPROCS=1")
			second.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: otherUser, Gid: otherUser}}
			printed, err := second.Output()
			var again report.Outcome
			if err != nil || json.Unmarshal(printed, &again) != nil {
				t.Fatalf("%v\n%s", err, printed)
			}
			if !reflect.DeepEqual(again.Manifest.Files, first.Manifest.Files) || again.Reused {
				t.Errorf("the files differ:\n%v\n%v\n%s", first.Manifest.Files, again.Manifest.Files, differences(t, first.OutDir(), filepath.Join(dir, again.Out)))
			}
			if foreign := testenv.Exec(t, dir, "find", again.Out, "!", "-uid", "4321"); foreign != "" {
				t.Errorf("not the caller's: %s", foreign)
			}
		})
	}
}

// differences names the members that differ between two builds.
func differences(t *testing.T, a, b string) string {
	t.Helper()
	const script = `for side in 1 2; do mkdir $side; for file in "${!side}"/*-amd64-*; do
		tar -xzf "$file" -C $side 2>/dev/null || python3 -m zipfile -e "$file" $side; done; done; diff -rq --no-dereference 1 2 | head -20`
	return testenv.Exec(t, t.TempDir(), "bash", "-c", script, "bash", a, b)
}
