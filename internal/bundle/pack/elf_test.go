package pack

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/store/archive"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// extension is a real extension module with debug sections, and the prefix whose Python can load it.
func extension(t testing.TB) (data []byte, prefix string) {
	prefix = testenv.Conda(t, "python=3.10", "patchelf")
	found, err := filepath.Glob(filepath.Join(prefix, "lib/python3.10/lib-dynload/_statistics.*.so"))
	check(t, err)
	data, err = os.ReadFile(found[0])
	check(t, err)
	return data, prefix
}

func stripped(t testing.TB, data []byte, drops func(string) bool) []byte {
	view, _ := stripELF(bytes.NewReader(data), drops)
	result, err := archive.ReadAll(view)
	check(t, err)
	return result
}

// sameWhenLoaded compares the segments, but for the ELF header, which the first one includes.
func sameWhenLoaded(t testing.TB, before, after []byte) {
	layout, _ := readLayout(bytes.NewReader(before))
	for _, p := range layout.segments {
		from, to := max(p.Off, elfHeaderSize), max(p.Off+p.Filesz, elfHeaderSize)
		if to > uint64(len(after)) || !bytes.Equal(before[from:to], after[from:to]) {
			t.Errorf("the segment at %d changed", p.Off)
		}
	}
}

func TestAStrippedLibraryStillLoadsAlsoAfterPatchelf(t *testing.T) {
	plain, prefix := extension(t)
	file := filepath.Join(t.TempDir(), "_statistics.so")
	check(t, os.WriteFile(file, plain, 0o755))
	check(t, exec.Command(filepath.Join(prefix, "bin/patchelf"), "--set-rpath", strings.Repeat("/long", 400), file).Run())
	patched, err := os.ReadFile(file)
	check(t, err)

	for _, original := range [][]byte{plain, patched} {
		for slim, keepsSymbols := range map[string]bool{"safe": true, "max": false} {
			result := stripped(t, original, levels[slim].dropsSection)
			sameWhenLoaded(t, original, result)
			parsed, err := elf.NewFile(bytes.NewReader(result))
			check(t, err)
			symbols, _ := parsed.Symbols()
			if parsed.Section(".debug_info") != nil || (len(symbols) > 0) != keepsSymbols || bytes.Contains(result, []byte("GNU C")) {
				t.Errorf("slim %s left debug information, or %d symbols", slim, len(symbols))
			}
			check(t, os.WriteFile(file, result, 0o755))
			python := exec.Command(filepath.Join(prefix, "bin/python"), "-B", "-c", "import _statistics as s; print(s.__file__, s._normal_dist_inv_cdf(.5, 7, 1))")
			python.Dir = filepath.Dir(file)
			if out, err := python.CombinedOutput(); string(out) != file+" 7.0\n" {
				t.Errorf("slim %s: %v: %s", slim, err, out)
			}
		}
	}
	if result := stripped(t, plain, isDebugSection); len(result) >= len(plain) {
		t.Error("the file did not shrink")
	}
}

func TestABinaryInDoubtIsLeftAsItIs(t *testing.T) {
	plain, _ := extension(t)
	forGPU := slices.Clone(plain)
	forGPU[18] = byte(elf.EM_CUDA)
	for doubt, data := range map[string][]byte{
		"trailing data":      append(slices.Clone(plain), "signature"...),
		"an unknown section": bytes.Replace(plain, []byte(".comment\x00"), []byte(".payload\x00"), 1),
		"code for a GPU":     forGPU,
		"cut short":          plain[:len(plain)-1],
	} {
		if !bytes.Equal(stripped(t, data, isDebugSection), data) {
			t.Errorf("changed a file with %s", doubt)
		}
	}
}

func TestASignedLibraryIsShippedWhole(t *testing.T) {
	plain, _ := extension(t)
	prefix := testenv.Files(t, map[string]string{
		"pyvenv.cfg": "", "bin/python": "", "lib/python3.10/site-packages/a.txt": "",
		"lib/libplain.so": string(plain), "lib/libhmac.so.1": string(plain), "lib/.libhmac.so.1.hmac": "", "lib/libnss.so": string(plain), "lib/libnss.chk": "",
	})
	_, err := Environment(t.Context(), Request{Prefix: prefix, Visit: func(entry archive.Entry) error {
		if entry.Size > 10_000 && strings.HasPrefix(entry.Name, "lib/lib") && (entry.Size < int64(len(plain))) != (entry.Name == "lib/libplain.so") {
			return errors.New(entry.Name + " has the wrong size")
		}
		return nil
	}}, io.Discard)
	check(t, err)
}

func FuzzStrippingNeverChangesALoadedByte(f *testing.F) {
	plain, _ := extension(f)
	f.Add(uint16(40), []byte{0})
	f.Add(uint16(60_000), []byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint16, damage []byte) {
		// The tables lie at the two ends of the file, so the position wraps round.
		data := slices.Clone(plain)
		copy(data[(len(data)+int(int16(at))%4096)%len(data):], damage)
		if result := stripped(t, data, isDebugOrSymbols); !bytes.Equal(result, data) {
			sameWhenLoaded(t, data, result)
		}
	})
}
