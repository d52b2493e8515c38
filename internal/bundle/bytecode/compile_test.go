package bytecode_test

import (
	"bytes"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/bundle/bytecode"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pythons has one from each side of 3.11, which changed the hash and the order of sets.
func pythons(t *testing.T) []string {
	return []string{filepath.Join(testenv.Conda(t, "python=3.10", "patchelf"), "bin/python"), filepath.Join(testenv.Conda(t, "python=3.13"), "bin/python")}
}

// venv makes one with the modules, and gives it and its site-packages.
func venv(t *testing.T, python string, modules map[string]string) (prefix, site string) {
	prefix = t.TempDir()
	must(t, exec.Command(python, "-B", "-m", "venv", "--without-pip", prefix).Run())
	found, err := filepath.Glob(prefix + "/lib/*/site-packages")
	must(t, err)
	must(t, os.CopyFS(found[0], os.DirFS(testenv.Files(t, modules))))
	return prefix, found[0]
}

type counting struct {
	sandbox.Container
	runs atomic.Int32
}

func (c *counting) Run(ctx context.Context, command sandbox.Command) error {
	c.runs.Add(1)
	return c.Container.Run(ctx, command)
}

// compile says whether Python had to compile anything.
func compile(t *testing.T, prefix, cacheDir string) bool {
	host, err := testenv.Executor(t, "host", "").Sandbox.Start(t.Context(), sandbox.Spec{Network: true})
	must(t, err)
	defer host.Close()
	container := &counting{Container: host}
	must(t, bytecode.Compile(t.Context(), container, bytecode.Request{Prefix: prefix, HostPrefix: prefix, Memo: cache.Memo(cacheDir), Slim: "safe"}))
	return container.runs.Load() > 1
}

func compiled(t *testing.T, site string) map[string]string {
	all := map[string]string{}
	must(t, filepath.WalkDir(site, func(file string, _ os.DirEntry, err error) error {
		if source, _, ok := bytecode.SourceOf(file); ok {
			var data []byte
			data, err = os.ReadFile(file)
			all[strings.TrimPrefix(source, site+"/")] = string(data)
		}
		return err
	}))
	return all
}

const module = "def kind(x):\n    return x in {None, 'one', 'two', 'three', (None, 1), 4, 5}, 'é', '-'\n"

func TestBytecodeIsUsedAndDependsOnNothingButTheModule(t *testing.T) {
	for _, python := range pythons(t) {
		alone, site := venv(t, python, map[string]string{"module.py": module})
		compile(t, alone, t.TempDir())
		among, otherSite := venv(t, python, map[string]string{
			"module.py": module, "earlier.py": "é = one = two = 1", "template.py": "{% if %}", "pkg/tests/test_it.py": "", "__pycache__/old.cpython-38.pyc": "",
		})
		compile(t, among, t.TempDir())

		first, second := compiled(t, site), compiled(t, otherSite)
		if first["module.py"] != second["module.py"] {
			t.Errorf("%s: two builds differ", python)
		}
		if names := slices.Sorted(maps.Keys(second)); !slices.Equal(names, []string{"_sparkpack_hook.py", "earlier.py", "module.py"}) {
			t.Errorf("%s: compiled %q", python, names)
		}
		log, err := exec.Command(alone+"/bin/python", "-B", "-v", "-c", "import module; print(module.kind(None), module.kind(6)[0])").CombinedOutput()
		must(t, err)
		if !bytes.Contains(log, []byte(".pyc matches "+site+"/module.py")) || !bytes.Contains(log, []byte("(True, 'é', '-') False")) {
			t.Errorf("%s: the bytecode was not used, or is wrong", python)
		}
		// The packer keeps bytecode only if its own hash agrees with Python's.
		if bytecode.Portable([]byte(first["module.py"]), bytecode.Source{Shipped: []byte(module)}, nil) == nil ||
			bytecode.Portable([]byte(first["module.py"]), bytecode.Source{Shipped: []byte(module + " ")}, nil) != nil {
			t.Errorf("%s: the source's hash is not Python's", python)
		}
	}
}

func TestAWarmCacheCompilesNothingAndADamagedOneHeals(t *testing.T) {
	cacheDir, python := t.TempDir(), pythons(t)[1]
	build := func(text string, wantCompile bool) map[string]string {
		t.Helper()
		prefix, site := venv(t, python, map[string]string{"module.py": text, "template.py": "{% if %}"})
		if compile(t, prefix, cacheDir) != wantCompile {
			t.Errorf("compiled: %t", !wantCompile)
		}
		return compiled(t, site)
	}
	cold := build(module, true)
	warm := build(module, false)
	kept, err := filepath.Glob(cacheDir + "/*/*-*")
	must(t, err)
	for _, file := range kept {
		must(t, os.Truncate(file, 20))
	}
	if healed := build(module, true); !maps.Equal(cold, warm) || !maps.Equal(cold, healed) {
		t.Error("the cache changed the bytecode")
	}
	build(module, false)
	build(module+"changed = 1", true)
}

func FuzzPortableAcceptsAnyBytes(f *testing.F) {
	header := "\x6f\x0d\r\n" + strings.Repeat("\x00", 12)
	f.Add([]byte(header + "\xfa\x0d/env/lib/a.py"))
	f.Add([]byte(header + "/env/lib64/a.py"))
	f.Fuzz(func(t *testing.T, pyc []byte) {
		got := bytecode.Portable(pyc, bytecode.Source{Name: "lib/a.py", Modified: time.Unix(0, 0)}, []string{"/env"})
		if got != nil && (len(got) <= 16 || got[4] != 3) {
			t.Errorf("gave %q", got)
		}
	})
}
