package cache_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/store/cache"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *cache.Cache {
	store := must(cache.Open(dir))
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func holding(content string) func(string) error {
	return func(dir string) error { return os.WriteFile(filepath.Join(dir, "file"), []byte(content), 0o644) }
}

func content(dir string) string { return string(must(os.ReadFile(filepath.Join(dir, "file")))) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestAFolderIsFilledOnceAndAFailedFillLeavesNothing(t *testing.T) {
	store, key := open(t, t.TempDir()), "any/../key: at all"
	broken := errors.New("broken")
	if _, err := store.Folder(t.Context(), "tools", key, func(dir string) error { return errors.Join(holding("half")(dir), broken) }); !errors.Is(err, broken) {
		t.Fatal(err)
	}
	if _, found := store.Lookup("tools", key); found || len(must(os.ReadDir(store.Dir+"/tools"))) > 0 {
		t.Fatal("a failed fill left something")
	}
	first := must(store.Folder(t.Context(), "tools", key, holding("first")))
	second := must(store.Folder(t.Context(), "tools", key, holding("second")))
	if looked, _ := store.Lookup("tools", key); first != second || looked != first || content(first) != "first" {
		t.Fatal(first, second, looked)
	}
}

func TestDamageHeals(t *testing.T) {
	for name, damage := range map[string]func(dir string) error{
		"deleted file":   func(dir string) error { return os.Remove(dir + "/file") },
		"cut file":       func(dir string) error { return os.Truncate(dir+"/file", 1) },
		"rewritten file": func(dir string) error { time.Sleep(20 * time.Millisecond); return holding("evil")(dir) },
		"deleted folder": os.RemoveAll,
		"folder as file": func(dir string) error { return errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o644)) },
		"garbled record": func(dir string) error { return os.WriteFile(dir+".sparkpack", []byte("\x05junk\xff\xff"), 0o644) },
		"deleted record": func(dir string) error { return os.Remove(dir + ".sparkpack") },
	} {
		t.Run(name, func(t *testing.T) {
			store := open(t, t.TempDir())
			check(t, damage(must(store.Folder(t.Context(), "tools", "uv", holding("good")))))
			if _, found := store.Lookup("tools", "uv"); found {
				t.Error("Lookup gave out a damaged folder")
			}
			if got := content(must(store.Folder(t.Context(), "tools", "uv", holding("healed")))); got != "healed" {
				t.Error(got)
			}
		})
	}
}

func TestACacheSurvivesBeingSavedWithTar(t *testing.T) {
	saved, restored := open(t, t.TempDir()), t.TempDir()
	must(saved.Folder(t.Context(), "tools", "uv", holding("kept")))
	check(t, exec.CommandContext(t.Context(), "sh", "-c", `tar -C "$1" --format=gnu -cf - tools | tar -C "$2" -xf -`, "-", saved.Dir, restored).Run())
	if _, found := open(t, restored).Lookup("tools", "uv"); !found {
		t.Fatal("the restored entry is not used")
	}
}

// worker is this test program as another user of the cache. It lives until its input is closed.
func worker(t *testing.T, dir, job string) (said func() string, process *exec.Cmd) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), "CACHE_WORKER="+job, "CACHE_DIR="+dir), os.Stderr
	input, output := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
	return func() string { return strings.TrimSpace(must(output.ReadString('\n'))) }, cmd
}

func TestMain(m *testing.M) {
	job := os.Getenv("CACHE_WORKER")
	if job == "" {
		os.Exit(m.Run())
	}
	ctx, store := context.Background(), must(cache.Open(os.Getenv("CACHE_DIR")))
	wait := func() { _, _ = os.Stdin.Read(make([]byte, 1)) }
	slot := must(store.Slot(ctx, must(store.Store(ctx, "builds"))))
	_ = holding("scratch")(slot)
	dir := must(store.Folder(ctx, "tools", "uv", func(dir string) error {
		err := holding(fmt.Sprint(os.Getpid()))(dir)
		if job == "stall" {
			fmt.Println(slot)
			wait()
		}
		time.Sleep(200 * time.Millisecond)
		return err
	}))
	must(store.Prune(ctx, 0))
	fmt.Println(content(dir), filepath.Base(slot))
	wait()
}

func TestEightProcessesShareOneFillAndGetASlotEach(t *testing.T) {
	dir := t.TempDir()
	var workers []func() string
	for range 8 {
		said, _ := worker(t, dir, "work")
		workers = append(workers, said)
	}
	var fillers, slots []string
	for _, said := range workers {
		filler, slot, _ := strings.Cut(said(), " ")
		fillers, slots = append(fillers, filler), append(slots, slot)
	}
	if slices.Sort(slots); len(slices.Compact(fillers)) != 1 || strings.Join(slots, " ") != "00 01 02 03 04 05 06 07" {
		t.Fatal(fillers, slots)
	}
}

func TestAKilledProcessHoldsNothing(t *testing.T) {
	store := open(t, t.TempDir())
	said, process := worker(t, store.Dir, "stall")
	slot := said()
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := store.Folder(impatient, "tools", "uv", holding("early")); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("while another process fills it: %v", err)
	}
	check(t, process.Process.Kill())
	if got := content(must(store.Folder(t.Context(), "tools", "uv", holding("whole")))); got != "whole" {
		t.Error(got)
	}
	_, _ = process.Process.Wait()
	if again := must(store.Slot(t.Context(), must(store.Store(t.Context(), "builds")))); again != slot || exists(slot+"/file") {
		t.Errorf("got %s after %s", again, slot)
	}
	if check(t, store.Close()); exists(slot) {
		t.Error("Close left the slot")
	}
}

func TestASlotNeverWipesThroughALink(t *testing.T) {
	store, outside := open(t, t.TempDir()), t.TempDir()
	parent := must(store.Store(t.Context(), "builds"))
	check(t, os.Mkdir(outside+"/00", 0o755), holding("precious")(outside+"/00"), os.Symlink(outside, parent+"/work"))
	must(store.Slot(t.Context(), parent))
	if check(t, store.Close()); content(outside+"/00") != "precious" {
		t.Fatal("the file outside was changed")
	}
}

func TestPruneRemovesTheLeastRecentlyUsedThatNobodyHolds(t *testing.T) {
	store := open(t, t.TempDir())
	check(t, holding("the user's")(store.Dir))
	dirs := map[string]string{}
	holder := open(t, store.Dir)
	for _, key := range []string{"held", "reused", "old", "new", "reused"} {
		user := map[bool]*cache.Cache{true: holder, false: store}[key == "held"]
		dirs[key] = must(user.Folder(t.Context(), "images", key, holding(strings.Repeat("x", 1000))))
		time.Sleep(20 * time.Millisecond)
	}
	check(t, store.Close())
	if freed := must(store.Prune(t.Context(), 4000)); freed != 0 {
		t.Fatalf("freed %d bytes within the bound", freed)
	}
	if freed := must(store.Prune(t.Context(), 3000)); freed != 1000 || exists(dirs["old"]) {
		t.Fatalf("freed %d bytes", freed)
	}
	must(store.Prune(t.Context(), 0))
	if usage := must(store.Usage()); !slices.Equal(usage, []cache.Use{{Kind: "images", Entries: 1, Size: 1000}}) || !exists(dirs["held"]) || !exists(store.Dir+"/file") {
		t.Fatal(usage)
	}
}

func TestAStoreCountsLinkedFilesOnceAndIsPrunedWhenItOutgrowsTheBound(t *testing.T) {
	store := open(t, t.TempDir())
	dir := must(store.Store(t.Context(), "uv"))
	check(t, holding(strings.Repeat("x", 1000))(dir), os.Link(dir+"/file", dir+"/link"), os.Mkdir(dir+"/sealed", 0o500), store.Close())
	if freed := must(store.Prune(t.Context(), 1500)); freed != 0 {
		t.Fatalf("freed %d bytes within the bound", freed)
	}
	if freed := must(store.Prune(t.Context(), 999)); freed != 1000 || exists(dir) {
		t.Fatalf("freed %d bytes", freed)
	}
}
