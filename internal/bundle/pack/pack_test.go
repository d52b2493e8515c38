package pack_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/bundle/pack"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

func randomName(random *rand.Rand) string {
	pieces := []string{"a", "Z", " ", "\n", "\t", "-", ".", "*", "\\", "'", "\"", "$", "é", "日本", "\xff", "\xc3", "\x01", strings.Repeat("long", 15)}
	name := fmt.Sprint(random.Uint32())
	for range random.IntN(4) {
		name = pieces[random.IntN(len(pieces))] + name
	}
	return name
}

func randomTree(t *testing.T, random *rand.Rand, top string) {
	must(t, os.Mkdir(top, 0o755))
	folders, files := []string{top}, []string{}
	for range 80 {
		name := filepath.Join(folders[random.IntN(len(folders))], randomName(random))
		switch kind := random.IntN(10); {
		case kind < 3:
			folders = append(folders, name)
			must(t, os.Mkdir(name, 0o700))
		case kind == 3:
			must(t, os.Symlink(randomName(random)+"/"+randomName(random), name))
		case kind == 4 && len(files) > 0:
			must(t, os.Link(files[random.IntN(len(files))], name))
		default:
			// Few sizes and seeds, so that some files are equal; and sizes around those of tar's blocks and our buffers.
			text := make([]byte, []int{0, 1, 511, 512, 513, 70_000, 1<<20 + 1}[min(random.IntN(7), random.IntN(9))])
			_, _ = rand.NewChaCha8([32]byte{byte(random.IntN(2))}).Read(text)
			files = append(files, name)
			must(t, os.WriteFile(name, text, []os.FileMode{0o600, 0o444, 0o700, 0o775}[random.IntN(4)]))
		}
	}
}

func TestAnyFileTreeComesBackTheSameThroughTheSystemsGzipAndTar(t *testing.T) {
	for seed := range uint64(15) {
		prefix := skeleton(t, nil)
		randomTree(t, rand.New(rand.NewPCG(seed, 0)), filepath.Join(prefix, "data"))
		before := snapshot(t, prefix)
		dir, _ := moved(t, pack.Request{Prefix: prefix})
		if !maps.Equal(snapshot(t, filepath.Join(prefix, "data")), snapshot(t, filepath.Join(dir, "data"))) {
			t.Errorf("seed %d: the tree changed", seed)
		}
		if !maps.Equal(before, snapshot(t, prefix)) {
			t.Errorf("seed %d: packing changed the prefix", seed)
		}
	}
}

func TestBytesDoNotDependOnThePrefixTimesModesOrInstallerRecords(t *testing.T) {
	install := func(prefix, shebang string, mode os.FileMode) []byte {
		script := shebang + "import tool\n"
		dir := skeleton(t, map[string]string{
			"pyvenv.cfg":                              "home = /usr/bin\nprompt = " + path.Base(prefix) + "\ncommand = python -m venv " + prefix + "\n",
			"bin/tool":                                script,
			"bin/absolute":                            "-> " + prefix + "/bin/tool",
			"bin/activate.fish":                       "set VIRTUAL_ENV " + prefix,
			"etc/tool.conf":                           "data=" + prefix + "/share",
			"lib/libtool.so":                          "\x00\x00" + prefix + "/share" + strings.Repeat("\x00", 255-len(prefix)+1) + "next",
			site + "tool-1.dist-info/RECORD":          fmt.Sprintf("../../../bin/tool,sha256=%x,%d\ntool-1.dist-info/uv_cache.json,sha256=%[1]x,%[2]d\n", prefix, len(script)),
			site + "tool-1.dist-info/uv_cache.json":   time.Now().String(),
			site + "tool-1.dist-info/direct_url.json": `{"url": "file://` + prefix + `/../wheels/tool.whl"}`,
		})
		must(t, os.Chmod(filepath.Join(dir, "etc/tool.conf"), mode))
		must(t, os.Chtimes(filepath.Join(dir, "etc/tool.conf"), time.Time{}, time.Unix(int64(mode), 0)))
		data, _ := packed(t, pack.Request{Prefix: dir, BuiltAt: prefix})
		return data
	}
	long := "/" + strings.Repeat("long/", 40) + "env"
	first := install("/e", "#!/e/bin/python\n", 0o600)
	for _, shebang := range []string{
		"#!/bin/sh\n'''exec' " + long + "/bin/python \"$0\" \"$@\"\n' '''\n",
		"#!/bin/sh\n'''exec' '" + long + "/bin/python' \"$0\" \"$@\"\n' '''\n",
		"#!/bin/sh\n'''exec' \"" + long + "/bin/python\" \"$0\" \"$@\" #'''\n",
		"#!/usr/bin/env python\n",
	} {
		if second := install(long, shebang, 0o664); !bytes.Equal(first, second) {
			t.Errorf("%q:\n%q\n%q", shebang, snapshot(t, unpacked(t, first)), snapshot(t, unpacked(t, second)))
		}
	}
}

func TestADownloadedFileThatHappensToNameThePrefixIsNotChanged(t *testing.T) {
	text := `default = "/venv/bin"`
	record := fmt.Sprintf("%%s.py,sha256=x,%d\n", len(text))
	dir, _ := moved(t, pack.Request{BuiltAt: "/venv", Prefix: skeleton(t, map[string]string{
		site + "downloaded.py": text, site + "downloaded-1.dist-info/RECORD": fmt.Sprintf(record, "downloaded"),
		site + "built.py": text, site + "built-1.dist-info/RECORD": fmt.Sprintf(record, "built"),
		site + "built-1.dist-info/WHEEL": "Tag: cp311-cp311-linux_x86_64",
	})})
	if got := snapshot(t, dir); got[site+"downloaded.py"] != text || got[site+"built.py"] != `default = "/proc/self/fd/97/bin"` {
		t.Errorf("shipped %q and %q", got[site+"downloaded.py"], got[site+"built.py"])
	}
}

func TestWhatCannotBeRelocatedIsNamed(t *testing.T) {
	prefix := skeleton(t, map[string]string{
		"pyvenv.cfg":        "home = /home/me/.pyenv/versions/3.11.9/bin\ninclude-system-site-packages = true\n",
		"share/index.db":    "\x00\x00/env/share\x00checksum",
		"share/elsewhere":   "-> /data/models",
		site + "source.pth": "/home/me/project\n",
	})
	must(t, syscall.Mkfifo(filepath.Join(prefix, "pipe"), 0o644))
	dir, result := moved(t, pack.Request{Prefix: prefix, BuiltAt: "/env", Exclude: []string{"typo"}})
	for _, text := range []string{".pyenv/versions/3.11.9/bin", "packages of the Python", "share/index.db", "share/elsewhere", "source.pth", "not shipped: pipe", `"typo" matches nothing`} {
		if !mentions(result.Warnings, text) {
			t.Errorf("no warning says %q: %q", text, result.Warnings)
		}
	}
	if got := snapshot(t, dir)["share/index.db"]; got != "\x00\x00/env/share\x00checksum" {
		t.Errorf("the database became %q", got)
	}
}

func TestEachSlimLevelLeavesOutWhatItSays(t *testing.T) {
	lastKeptAt := map[string]string{
		"share/man/man1/tool.1":                  "off",
		"share/doc/tool/guide.html":              "off",
		"share/guide":                            "off",
		"include/arrow/api.h":                    "safe",
		"lib/libtool.a":                          "safe",
		"bin/x86_64-conda-linux-gnu-ld":          "safe",
		site + "setuptools/cli.exe":              "safe",
		"lib/libtk8.6.so":                        "safe",
		site + "numpy/tests/test_core.py":        "safe",
		site + "numpy/tests/data/table.csv":      "safe",
		site + "numpy/core.pyi":                  "safe",
		"share/doc/tool/COPYING":                 "max",
		"include/python3.11/Python.h":            "max",
		site + "numpy/tests/_helpers.py":         "max",
		site + "skimage/__init__.pyi":            "max",
		site + "django/test/client.py":           "max",
		site + "botocore/docs/docstring.py":      "max",
		site + "a-1.dist-info/licenses/header.h": "max",
	}
	files := map[string]string{}
	for name := range lastKeptAt {
		files[name] = name + strings.Repeat(" ", 100_000)
	}
	files["share/guide"] = "-> doc/tool/guide.html"
	prefix := skeleton(t, files)
	levels := []string{"off", "safe", "max"}
	for rank, slim := range levels {
		dir, result := moved(t, pack.Request{Prefix: prefix, Slim: slim})
		shipped := snapshot(t, dir)
		for name, last := range lastKeptAt {
			if _, kept := shipped[name]; kept != (rank <= slices.Index(levels, last)) {
				t.Errorf("slim %s: %s kept: %t", slim, name, kept)
			}
		}
		if mentions(result.Notes, "manuals (200 kB)") != (slim != "off") || mentions(result.Notes, "tests (200 kB)") != (slim == "max") {
			t.Errorf("slim %s says %q", slim, result.Notes)
		}
	}
}

func TestExcludeMatchesNamesPathsAndPathsInSitePackages(t *testing.T) {
	kept := []string{site + "pkg/code.py", site + "other/data/x", "etc/share/big"}
	dropped := []string{site + "pkg/notes.md", site + "pkg/data/deep/x", "share/big/x", site + "pkg/a/b/fixture.bin"}
	files := map[string]string{}
	for _, name := range slices.Concat(kept, dropped) {
		files[name] = name
	}
	dir, result := moved(t, pack.Request{Prefix: skeleton(t, files), Exclude: []string{"*.md", "pkg/data/", "./share/big", "pkg/**/*.bin"}})
	shipped := snapshot(t, dir)
	for name := range files {
		if _, ok := shipped[name]; ok != slices.Contains(kept, name) {
			t.Errorf("%s shipped: %t", name, ok)
		}
	}
	if len(result.Warnings) > 0 {
		t.Errorf("warns %q", result.Warnings)
	}
}

func TestEqualFilesBecomeHardLinksUnlessThatCouldShow(t *testing.T) {
	large := strings.Repeat("large", 1<<19)
	dir, _ := moved(t, pack.Request{Prefix: skeleton(t, map[string]string{
		"a/small": "same", "b/small": "same", "a/large": large, "b/large": large, "c/large": large[1:] + "!",
		"a/lib.so": "\x7fELF", "a/lib.so.1": "\x7fELF", "b/lib.so": "\x7fELF", "a/empty": "", "b/empty": "",
	})})
	for pair, want := range map[[2]string]bool{
		{"a/small", "b/small"}: true, {"a/large", "b/large"}: true, {"a/lib.so", "a/lib.so.1"}: true,
		{"a/large", "c/large"}: false, {"a/lib.so", "b/lib.so"}: false, {"a/empty", "b/empty"}: false,
	} {
		one, err := os.Stat(filepath.Join(dir, pair[0]))
		other, otherErr := os.Stat(filepath.Join(dir, pair[1]))
		must(t, errors.Join(err, otherErr))
		if os.SameFile(one, other) != want {
			t.Errorf("%q linked: %t", pair, !want)
		}
	}
}

func TestTheVisitorSeesWhatIsShippedAndRootHoldsIt(t *testing.T) {
	var seen sync.Map
	prefix := skeleton(t, map[string]string{"etc/conf": "/built/at/etc", "etc/same": "/built/at/etc", "share/man/page": "dropped"})
	dir, _ := moved(t, pack.Request{Prefix: prefix, BuiltAt: "/built/at", Root: "opt/env", Visit: func(entry archive.Entry) error {
		text, err := io.ReadAll(io.NewSectionReader(entry.Content, 0, entry.Size))
		if entry.Mode.IsRegular() {
			seen.Store(entry.Name, string(text))
		}
		return err
	}})
	for name, text := range snapshot(t, filepath.Join(dir, "opt/env")) {
		if visited, _ := seen.LoadAndDelete(name); visited != text && text != "folder" && !strings.HasPrefix(text, "-> ") {
			t.Errorf("%s: visited %q, shipped %q", name, visited, text)
		}
	}
	for name := range seen.Range {
		t.Errorf("%s was visited and not shipped", name)
	}
}

func TestBadRequestsNameTheCause(t *testing.T) {
	for cause, req := range map[string]pack.Request{
		"not a conda environment or a venv": {Prefix: t.TempDir()},
		"is malformed":                      {Prefix: skeleton(t, nil), Exclude: []string{"[a"}},
		"leaves out bin/python":             {Prefix: skeleton(t, nil), Exclude: []string{"bin"}},
		"conda's record":                    {Prefix: skeleton(t, map[string]string{"conda-meta/a-1-0.json": "{"})},
	} {
		_, err := pack.Environment(t.Context(), req, io.Discard)
		if fault.ExitStatus(err) != int(fault.KindInput) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

// sparse makes a prefix with a file of that size, which takes no disk.
func sparse(t *testing.T, size int64) string {
	prefix := skeleton(t, map[string]string{"lib/weights": ""})
	must(t, os.Truncate(filepath.Join(prefix, "lib/weights"), size))
	return prefix
}

func TestAFullDiskCancellationAndTheSizeLimitEndPackingEarly(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	defer full.Close()
	if _, err := pack.Environment(t.Context(), pack.Request{Prefix: sparse(t, 50<<20)}, full); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("on a full disk: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := pack.Environment(ctx, pack.Request{Prefix: sparse(t, 40e9)}, io.Discard); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("when cancelled: %v", err)
	}
	if _, err := pack.Environment(t.Context(), pack.Request{Prefix: sparse(t, archive.MaxSize+1)}, io.Discard); fault.ExitStatus(err) != int(fault.KindInput) {
		t.Errorf("past the limit: %v", err)
	}
}

// heapWatcher notes the largest heap that it sees while an archive is written.
type heapWatcher struct{ peak uint64 }

func (h *heapWatcher) Write(p []byte) (int, error) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	h.peak = max(h.peak, stats.HeapAlloc)
	return len(p), nil
}

func TestALargeFileIsStreamed(t *testing.T) {
	runtime.GC()
	var watcher heapWatcher
	_, err := pack.Environment(t.Context(), pack.Request{Prefix: sparse(t, 600<<20)}, &watcher)
	must(t, err)
	if watcher.peak > 200<<20 {
		t.Errorf("the heap reached %d MiB", watcher.peak>>20)
	}
}
