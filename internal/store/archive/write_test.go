package archive_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/store/archive"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func regular(name, text string) archive.Entry {
	return archive.Entry{Name: name, Mode: 0o644, Size: int64(len(text)), Content: strings.NewReader(text)}
}

func writeTarGz(w io.Writer, entries ...archive.Entry) (err error) {
	out := archive.NewTarGz(w, archive.Balanced)
	for _, entry := range entries {
		if err = out.Add(entry); err != nil {
			break
		}
	}
	return errors.Join(err, out.Close())
}

// prose is text that compresses about as well as source code.
func prose(size int) string {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("import def return self None class for in if else lambda yield with as try except 0 1 ( ) :")
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(words[random.IntN(len(words))] + string(rune('a'+random.IntN(26))))
	}
	return text.String()
}

func TestTarGzIsOneMemberWithTheSameBytesOnAnyNumberOfCores(t *testing.T) {
	entries := []archive.Entry{regular("a/large", prose(9<<20)), regular("b", "small")}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var one, many bytes.Buffer
	must(t, writeTarGz(&one, entries...))
	runtime.GOMAXPROCS(8)
	must(t, writeTarGz(&many, entries...))
	if !bytes.Equal(one.Bytes(), many.Bytes()) {
		t.Error("the bytes depend on the number of cores")
	}
	first, err := gzip.NewReader(&one)
	must(t, err)
	first.Multistream(false)
	if size, err := io.Copy(io.Discard, first); err != nil || size < 9<<20 || one.Len() > 0 {
		t.Errorf("the first member holds %d bytes and leaves %d: %v", size, one.Len(), err)
	}
}

// smallDisk takes so many bytes, and is then full.
type smallDisk struct{ free int }

func (d *smallDisk) Write(p []byte) (int, error) {
	if d.free -= len(p); d.free < 0 {
		return 0, syscall.ENOSPC
	}
	return len(p), nil
}

func TestAFullDiskIsAnErrorWhereverItFills(t *testing.T) {
	text := prose(3 << 20)
	source := filepath.Join(t.TempDir(), "source")
	must(t, os.WriteFile(source, []byte(text), 0o644))
	for kind, write := range map[string]func(io.Writer) error{
		"tar.gz": func(w io.Writer) error { return writeTarGz(w, regular("file", text)) },
		"zip":    func(w io.Writer) error { return archive.WriteZip(t.Context(), w, map[string]string{"file": source}) },
	} {
		var whole bytes.Buffer
		must(t, write(&whole))
		for _, free := range []int{0, whole.Len() / 2, whole.Len() - 1} {
			if err := write(&smallDisk{free}); !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("%s with room for %d of %d bytes: %v", kind, free, whole.Len(), err)
			}
		}
	}
}

func TestAFileThatShrankIsAnError(t *testing.T) {
	entry := regular("file", "short")
	entry.Size = 100
	if err := writeTarGz(io.Discard, entry); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestZipIsReproducibleAndPythonImportsANamespacePackageFromIt(t *testing.T) {
	dir := t.TempDir()
	module, link := filepath.Join(dir, "module.py"), filepath.Join(dir, "link.py")
	must(t, os.WriteFile(module, []byte("print('loaded')"), 0o600))
	must(t, os.Symlink(module, link))
	files := map[string]string{"space/inner/module.py": module, "linked.py": link}
	var first, second bytes.Buffer
	must(t, archive.WriteZip(t.Context(), &first, files))
	must(t, errors.Join(os.Chmod(module, 0o664), os.Chtimes(module, time.Unix(1, 0), time.Unix(1, 0))))
	must(t, archive.WriteZip(t.Context(), &second, files))
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("the bytes depend on modes or times")
	}

	listed, err := zip.NewReader(bytes.NewReader(first.Bytes()), int64(first.Len()))
	must(t, err)
	var names []string
	for _, file := range listed.File {
		names = append(names, file.Name)
		if file.Mode()&fs.ModeSymlink != 0 {
			t.Errorf("%s is a link", file.Name)
		}
	}
	if want := []string{"linked.py", "space/", "space/inner/", "space/inner/module.py"}; !slices.Equal(names, want) {
		t.Errorf("holds %q", names)
	}

	written := filepath.Join(dir, "code.zip")
	must(t, os.WriteFile(written, first.Bytes(), 0o644))
	python := exec.Command("python3", "-c", "import space.inner.module, linked")
	python.Env = append(os.Environ(), "PYTHONPATH="+written)
	if out, err := python.CombinedOutput(); string(out) != "loaded\nloaded\n" {
		t.Errorf("%v: %s", err, out)
	}
}

func TestACompressedPEXKeepsItsShebangModesAndContents(t *testing.T) {
	const shebang = "#!/usr/bin/env python3\n"
	program := "import sys, zipfile\nprint(zipfile.ZipFile(sys.argv[0]).getinfo('bin/tool').external_attr >> 16 & 0o777)\n" + strings.Repeat("# filler\n", 1000)
	stored := bytes.NewBufferString(shebang)
	writer := zip.NewWriter(stored)
	writer.SetOffset(int64(len(shebang)))
	for name, mode := range map[string]fs.FileMode{"__main__.py": 0o644, "bin/": fs.ModeDir | 0o755, "bin/tool": 0o755} {
		header := &zip.FileHeader{Name: name}
		header.SetMode(mode)
		member, err := writer.CreateHeader(header)
		must(t, err)
		if mode.IsRegular() {
			_, err = member.Write([]byte(program))
			must(t, err)
		}
	}
	path := filepath.Join(t.TempDir(), "job.pex")
	must(t, writer.Close())
	must(t, os.WriteFile(path, stored.Bytes(), 0o755))

	var compressed bytes.Buffer
	must(t, archive.CompressPEX(t.Context(), &compressed, path))
	must(t, os.WriteFile(path, compressed.Bytes(), 0o755))
	if out, err := exec.Command(path).CombinedOutput(); string(out) != "493\n" || compressed.Len() > stored.Len()/10 {
		t.Errorf("%d of %d bytes: %v: %s", compressed.Len(), stored.Len(), err, out)
	}
}

func FuzzEditedReadsLikeACopyWithTheEditsMade(f *testing.F) {
	f.Add([]byte("0123456789"), []byte("new"), uint8(2), uint8(3), uint8(1), uint8(4))
	f.Add([]byte("0123456789"), []byte{}, uint8(0), uint8(10), uint8(0), uint8(1))
	f.Fuzz(func(t *testing.T, old, added []byte, offset, length, from, count uint8) {
		start := min(int(offset), len(old))
		end := min(start+int(length), len(old))
		want := slices.Concat(old[:start], added, old[end:], make([]byte, 3))
		view := archive.Edited(bytes.NewReader(old), []archive.Edit{
			{Offset: int64(start), Length: int64(end - start), New: bytes.NewReader(added)},
			{Offset: int64(len(old)), New: archive.Zeros(3)},
		})
		got := make([]byte, count)
		n, err := view.ReadAt(got, int64(from))
		part := want[min(int(from), len(want)):min(int(from)+int(count), len(want))]
		if view.Size() != int64(len(want)) || !bytes.Equal(got[:n], part) || n < len(got) && err == nil {
			t.Errorf("read %q (%v), want %q", got[:n], err, part)
		}
	})
}
