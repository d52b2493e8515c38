package output

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func finished(t *testing.T, name, content string) (string, manifest.File) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new")
	must(t, os.Mkdir(dir, 0o755))
	file, err := Ship(dir, manifest.RoleEnvironment, name, ".tar.gz", func(w io.Writer) error { _, err := io.WriteString(w, content); return err })
	must(t, err)
	m := &manifest.Manifest{Schema: 1, Name: name, Format: formats.UV, Files: []manifest.File{file}}
	record, err := m.Encode()
	must(t, err)
	must(t, WriteFile(filepath.Join(dir, manifest.FileName), record))
	must(t, WriteFile(filepath.Join(dir, "snippets", "local.sh"), nil))
	must(t, WriteSums(dir, m))
	return dir, file
}

func TestSwapReplacesOnlyAnEarlierBuildOfTheSameName(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	first, old := finished(t, "job", "1")
	must(t, Swap(t.Context(), first, out, "job"))

	other, _ := finished(t, "other", "2")
	if err := Swap(t.Context(), other, out, "other"); err == nil || !strings.Contains(err.Error(), `"job"`) {
		t.Errorf("another job's build gave %v", err)
	}
	second, file := finished(t, "job", "2")
	mine := filepath.Join(out, "snippets", "mine.sh")
	must(t, os.WriteFile(mine, nil, 0o644))
	if err := Swap(t.Context(), second, out, "job"); err == nil || !strings.Contains(err.Error(), "snippets/mine.sh") {
		t.Errorf("a user's file gave %v", err)
	}
	must(t, os.Remove(mine))
	must(t, Swap(t.Context(), second, out, "job"))
	_, oldErr := os.Stat(filepath.Join(out, old.Name))
	_, newErr := os.Stat(filepath.Join(out, file.Name))
	if beside, _ := os.ReadDir(filepath.Dir(out)); oldErr == nil || newErr != nil || len(beside) != 1 {
		t.Errorf("old: %v, new: %v, in the parent: %v", oldErr, newErr, beside)
	}
}

func TestNamesAreSafeInSparksLists(t *testing.T) {
	for stem, want := range map[string]string{"Café, #1": "Cafe-1", "../x": "x", "数据": "job", ".venv": "venv"} {
		if got := Name(stem, strings.Repeat("a", 64), ".zip"); got != want+"-aaaaaaaaaaaa.zip" {
			t.Errorf("%s gave %s", stem, got)
		}
	}
}
