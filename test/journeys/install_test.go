//go:build slow

package journeys_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

const nobody = 65534

// newcomer is a user without privileges, whose home is empty, on a machine that has Spark.
type newcomer struct {
	t *testing.T
	// machine is a folder that the user can read.
	machine, home string
}

func newNewcomer(t *testing.T) newcomer {
	machine, err := os.MkdirTemp("", "newcomer")
	must(t, err)
	t.Cleanup(func() { must(t, cache.RemoveAll(machine)) })
	n := newcomer{t, machine, filepath.Join(machine, "home")}
	must(t, os.Chmod(machine, 0o755))
	must(t, os.Mkdir(n.home, 0o700))
	must(t, os.Chown(n.home, nobody, nobody))
	testenv.Exec(t, machine, "cp", "-r", testenv.SparkHome(t, "4.1.2"), "spark")
	return n
}

// run runs a script in the user's home, with only those of this machine's variables that lead to its package indexes.
func (n newcomer) run(script string, capabilities ...uintptr) string {
	n.t.Helper()
	cmd := exec.CommandContext(n.t.Context(), "bash", "-ec", script)
	cmd.Dir = n.home
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		return !strings.HasSuffix(name, "_PROXY") && !slices.Contains([]string{"SSL_CERT_FILE", "PIP_CERT", "PIP_INDEX_URL", "CONDA_CHANNEL_ALIAS"}, name)
	})
	cmd.Env = append(cmd.Env, "HOME="+n.home, "PATH="+n.home+"/go/bin:"+n.home+":/usr/bin:/bin", "SPARK_HOME="+n.machine+"/spark", "SPARK_LOCAL_IP=127.0.0.1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}, AmbientCaps: capabilities}
	output, err := cmd.CombinedOutput()
	if err != nil {
		n.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (n newcomer) mustRunTheExample(example, options string) {
	n.t.Helper()
	mustHold(n.t, n.run("sparkpack build "+example+" "+options), "pandas-udf: imports work")
	mustHold(n.t, n.run("sparkpack-out/submit.sh --master 'local[2]' "+testenv.QuickSpark+" "+example+"/app.py"), "id=1 mean=1.5", "id=2 mean=6.0")
}

// fromReadme is the command, which the README must give.
func fromReadme(t *testing.T, command string) string {
	t.Helper()
	mustHold(t, testenv.ReadFile(t, testenv.Root(), "README.md"), command)
	return command
}

func TestInstallingARelease(t *testing.T) {
	n := newNewcomer(t)
	testenv.Exec(t, testenv.Root(), "env", "PLATFORMS=linux/amd64", "DIST="+n.home, ".github/release.sh")
	n.run(fromReadme(t, "tar -xzf sparkpack-*-linux-amd64.tar.gz sparkpack"))
	testenv.Exec(t, n.machine, "cp", "-r", filepath.Join(testenv.Root(), "examples", "pandas-udf"), ".")
	image := testenv.ImageRecipe(t, "spark4").Write(t, filepath.Join(n.machine, "image"))
	n.mustRunTheExample("../pandas-udf", "--runtime builtin --image "+image)
}

// This installs the last commit, and not the working tree.
func TestInstallingFromGit(t *testing.T) {
	n := newNewcomer(t)
	testenv.Exec(t, n.machine, "git", "clone", "--quiet", "--bare", "--no-hardlinks", testenv.Root(), "sparkpack.git")
	testenv.Exec(t, n.machine, "chown", "-R", "nobody", "sparkpack.git")
	n.run("git clone file://" + n.machine + "/sparkpack.git clone")

	// For this one command the user may read root's Go caches, which saves minutes of compiling.
	goEnv := strings.Fields(testenv.Exec(t, testenv.Root(), "go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"))
	n.run("export PATH="+goEnv[0]+"/bin:$PATH GOMODCACHE="+goEnv[1]+" GOCACHE="+goEnv[2]+" GOFLAGS=-trimpath CGO_ENABLED=0; cd clone; "+
		fromReadme(t, "go install ./cmd/sparkpack"), unix.CAP_DAC_READ_SEARCH)
	n.mustRunTheExample("clone/examples/pandas-udf", "")
}
