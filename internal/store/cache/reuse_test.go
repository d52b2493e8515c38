package cache_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// counted is a step that writes its input to a file, and gives how often it has run.
func counted(keep bool) cache.Step[string, int] {
	runs := 0
	return cache.Step[string, int]{Kind: "things", Keep: func(int) bool { return keep }, Make: func(in, dir string) (int, error) {
		if runs++; in == "fail" {
			return runs, errors.New("failed")
		}
		return runs, holding(in)(dir)
	}}
}

func mustRun(t *testing.T, store *cache.Cache, step cache.Step[string, int], in string, want int, wantReused bool) string {
	t.Helper()
	dir := must(store.Scratch(t.Context()))
	got, reused, err := step.Run(t.Context(), store, in, dir)
	if err != nil || got != want || reused != wantReused || content(dir) != in {
		t.Fatalf("%s gave %d and %q, reused: %v, %v", in, got, content(dir), reused, err)
	}
	return dir
}

func TestAStepRunsOnceForEachInput(t *testing.T) {
	store, step := open(t, t.TempDir()), counted(true)
	mustRun(t, store, step, "a", 1, false)
	mustRun(t, store, step, "b", 2, false)
	check(t, store.Close())
	mustRun(t, store, step, "a", 1, true)
}

func TestAResultThatFailedOrMayNotBeKeptIsMadeAgain(t *testing.T) {
	store, step := open(t, t.TempDir()), counted(false)
	mustRun(t, store, step, "a", 1, false)
	mustRun(t, store, step, "a", 2, false)
	step = counted(true)
	for want := 1; want <= 2; want++ {
		if runs, _, err := step.Run(t.Context(), store, "fail", t.TempDir()); err == nil || runs != want {
			t.Errorf("run %d: %v", runs, err)
		}
	}
}

func TestADamagedResultIsNeverUsedAndIsReplaced(t *testing.T) {
	// Each keeps the file's size and time, which are all that an entry's record holds.
	overwrite := func(file string) error {
		info, data := must(os.Stat(file)), must(os.ReadFile(file))
		data[len(data)/2]++
		return errors.Join(os.WriteFile(file, data, 0o644), os.Chtimes(file, info.ModTime(), info.ModTime()))
	}
	for name, damage := range map[string]func(output, entry string) error{
		"the user's linked copy": func(output, _ string) error { return overwrite(filepath.Join(output, "file")) },
		"its mode":               func(output, _ string) error { return os.Chmod(filepath.Join(output, "file"), 0o600) },
		"the value":              func(_, entry string) error { return overwrite(filepath.Join(entry, "result.gob")) },
		"an added file":          func(_, entry string) error { return os.WriteFile(filepath.Join(entry, "files", "more"), nil, 0o644) },
	} {
		t.Run(name, func(t *testing.T) {
			store, step := open(t, t.TempDir()), counted(true)
			output := mustRun(t, store, step, "abc", 1, false)
			check(t, damage(output, filepath.Dir(must(filepath.Glob(filepath.Join(store.Dir, "things/*/files")))[0])))
			if exists(filepath.Join(mustRun(t, store, step, "abc", 2, false), "more")) {
				t.Error("the added file came along")
			}
			mustRun(t, store, step, "abc", 2, true)
		})
	}
}

func TestOpeningRemovesWhatAKilledRunLeftAndNothingInUse(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	dir := t.TempDir()
	scratch := must(open(t, dir).Scratch(t.Context()))
	private, remove, err := cache.Private()
	check(t, err, holding("password")(private))
	left := []string{filepath.Join(os.TempDir(), "sparkpack-private-1"), filepath.Join(dir, "stores/scratch/work/07")}
	for _, folder := range left {
		check(t, os.MkdirAll(folder, 0o700), holding("password")(folder))
	}
	open(t, dir)
	if exists(left[0]) || exists(left[1]) || !exists(private) || !exists(scratch) {
		t.Errorf("left: %v and %v; in use: %v and %v", exists(left[0]), exists(left[1]), exists(private), exists(scratch))
	}
	if check(t, remove()); exists(private) {
		t.Error("the private folder stayed")
	}
}
