package testenv

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// Root is the top folder of the repository under test.
func Root() string {
	dir := startDir
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

var binaries sync.Map

// Binary builds a main package, such as ./cmd/sparkpack, once in each test process.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	build, _ := binaries.LoadOrStore(pkg, sync.OnceValues(func() (string, error) {
		// One path for each checkout lets go skip the link when nothing has changed.
		path := filepath.Join(Dir(), "bin", unsafeInName.ReplaceAllString(Root(), "_"), filepath.Base(pkg))
		unlock, err := lockFile(filepath.Dir(path) + ".lock")
		if err != nil {
			return "", err
		}
		defer unlock()
		return path, run("env", "CGO_ENABLED=0", "go", "build", "-C", Root(), "-buildvcs=false", "-o", path, pkg)
	}))
	path, err := build.(func() (string, error))()
	must(t, err)
	return path
}

// Sparkpack runs the CLI in dir, with env added to this process's variables. Unless the arguments
// or env name a cache, it uses the shared one.
func Sparkpack(t testing.TB, dir string, env []string, args ...string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := SparkpackCommand(t, dir, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// SparkpackCommand is Sparkpack for a test that starts and signals the process itself.
func SparkpackCommand(t testing.TB, dir string, env []string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Binary(t, "./cmd/sparkpack"), args...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(cmd.Environ(), []string{"XDG_CACHE_HOME=" + Dir()}, env)
	return cmd
}

// Executor opens an image, or "host", with the shared cache, until the test ends.
func Executor(t testing.TB, image, runtime string) *executor.Executor {
	t.Helper()
	store, err := cache.Open(Cache(t))
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	opened, err := executor.Open(t.Context(), executor.Request{Ref: image, Runtime: runtime, Cache: store})
	must(t, err)
	return opened
}

// RunIn runs a bash script in a new container of the image, as a user that is not root, with no
// network and no home. Each mount is read-only at /sparkpack/NAME. Spark's programs are on PATH,
// and $SPARK_HOME/work can be written, as a local-cluster master needs.
func RunIn(t testing.TB, image string, mounts map[string]string, script string) Result {
	t.Helper()
	opened := Executor(t, image, "builtin")
	spec := sandbox.Spec{AsExecutor: true}
	for _, name := range slices.Sorted(maps.Keys(mounts)) {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Name: name, Source: mounts[name]})
	}
	container, err := opened.Sandbox.Start(t.Context(), spec)
	must(t, err)
	defer func() { must(t, container.Close()) }()

	env := []string{"SPARK_LOCAL_IP=127.0.0.1", "AWS_EC2_METADATA_DISABLED=true"}
	if opened.SparkHome != "" {
		const home = "/tmp/spark"
		env = append(env, "SPARK_HOME="+home, "SPARK_SCALA_VERSION="+opened.ScalaVersion, "PATH="+opened.Path+":"+home+"/bin")
		script = fmt.Sprintf("mkdir %[1]s && ln -s %[2]s/* %[1]s && rm -f %[1]s/work && mkdir %[1]s/work\n%[3]s", home, opened.SparkHome, script)
	}
	var stdout, stderr strings.Builder
	err = container.Run(t.Context(), sandbox.Command{Args: []string{"bash", "-c", script}, Env: env, Stdout: &stdout, Stderr: &stderr})
	result := Result{Stdout: stdout.String(), Stderr: stderr.String()}
	if exit, failed := errors.AsType[*sandbox.ExitError](err); failed {
		result.Status, err = exit.Status, nil
	}
	must(t, err)
	return result
}
