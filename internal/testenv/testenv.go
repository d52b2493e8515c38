// Package testenv gives tests real parts: executor images, engines, Spark and the built CLI. Each
// part is made once, kept under Dir, and shared by all test processes. A part that cannot be made
// fails the test.
package testenv

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// Main is the whole of a TestMain. A daemon that the tests started stops once no test process uses it.
func Main(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

// The process's first surroundings, which a test may change later.
var (
	startDir, _  = os.Getwd()
	startEnv     = os.Environ()
	userCache, _ = os.UserCacheDir()
)

// Dir is the folder that holds the parts. Deleting it has them all made again.
func Dir() string { return filepath.Join(userCache, "sparkpack-tests") }

// Cache is the sparkpack cache that tests share, so that it is warm.
func Cache(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Dir(), "sparkpack") // the default one, when XDG_CACHE_HOME is Dir
	must(t, os.MkdirAll(dir, 0o755))
	return dir
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Part is a kept folder, which fill makes, in place, the first time that any process asks for it.
func Part(t testing.TB, name string, fill func(dir string) error) string {
	t.Helper()
	dir := filepath.Join(Dir(), "parts", unsafeInName.ReplaceAllString(name, "_"))
	if _, err := os.Stat(dir + ".done"); err == nil {
		return dir
	}
	unlock, err := lockFile(dir + ".lock")
	must(t, err)
	defer unlock()
	if _, err := os.Stat(dir + ".done"); err == nil {
		return dir
	}
	must(t, cache.RemoveAll(dir))
	must(t, os.Mkdir(dir, 0o755))
	if err := fill(dir); err != nil {
		t.Fatalf("making the test part %s: %v", name, err)
	}
	must(t, os.WriteFile(dir+".done", nil, 0o644))
	return dir
}

func lockFile(path string) (unlock func(), err error) {
	lock := flock.New(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, lock.Lock()
}

// Result is how a program ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// String shows the result in a failed test's message.
func (r Result) String() string {
	return fmt.Sprintf("status %d\n--- stdout\n%s\n--- stderr\n%s", r.Status, r.Stdout, r.Stderr)
}

// Files makes a temporary folder of the named files. Those that start with #! are executable.
func Files(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	Write(t, dir, files)
	for name, content := range files {
		if strings.HasPrefix(content, "#!") {
			must(t, os.Chmod(filepath.Join(dir, name), 0o755))
		}
	}
	return dir
}

// run runs a set-up program with the variables that the process started with.
func run(args ...string) error {
	var output bytes.Buffer
	cmd := exec.CommandContext(context.Background(), args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = startDir, startEnv, &output, &output
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, output.Bytes())
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
