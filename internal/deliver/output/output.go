// Package output puts a finished build in the output folder, whole or not at all, and deletes only what sparkpack wrote.
package output

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// LogName is the full log in the folder of a red run.
const LogName = "build.log"

// Check refuses a folder that holds anything but an earlier build of the same name.
func Check(dir, name string) error {
	const elsewhere = "choose another folder with `out`, or move those files away"
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fault.Input("out: %w", err).WithFix(elsewhere)
	}
	if here, _ := os.Getwd(); resolve(dir) == resolve(here) {
		return fault.Input("the output folder is replaced as a whole, so it cannot be the working folder").WithFix(elsewhere)
	}
	if len(entries) == 0 {
		return nil
	}
	earlier, err := manifest.Read(dir)
	if err != nil {
		return fault.Input("%s holds %s, and is not an output folder that this sparkpack can replace", dir, entries[0].Name()).WithFix(elsewhere)
	}
	if earlier.Name != name {
		return fault.Input("%s holds the build %q, and this one is %q", dir, earlier.Name, name).
			WithFix("choose another folder with `out` to keep both, or delete that one")
	}
	written := summedNames(dir)
	for _, file := range earlier.Files {
		written = append(written, file.Name)
	}
	files, err := list(dir)
	for _, file := range files {
		if !slices.Contains(written, file) {
			return fault.Input("%s holds %s, which sparkpack did not write", dir, file).WithFix(elsewhere)
		}
	}
	return err
}

// resolve follows links, so that an output folder that is a link to another disk stays one.
func resolve(dir string) string {
	dir, _ = filepath.Abs(dir)
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}

// Swap makes the finished folder from into dir. At every moment, dir is the old build or the new one.
func Swap(ctx context.Context, from, dir, name string) error {
	dir = resolve(dir)
	parent := filepath.Dir(dir)
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	lock := flock.New(parent, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); ctx.Err() != nil { // a file system without locks still gets its build
		return err
	}
	defer lock.Close()
	beside := filepath.Join(parent, "."+filepath.Base(dir)+".sparkpack-tmp")
	if err := errors.Join(Check(dir, name), os.RemoveAll(beside)); err != nil {
		return err
	}
	defer os.RemoveAll(beside)
	if os.Rename(from, beside) != nil { // another file system
		if err := os.CopyFS(beside, os.DirFS(from)); err != nil {
			return err
		}
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return os.Rename(beside, dir)
	}
	if exchange(beside, dir) == nil {
		return nil
	}
	// NFS and some others cannot exchange, and leave a moment with no folder.
	old := filepath.Join(parent, "."+filepath.Base(dir)+".old.sparkpack-tmp")
	if err := errors.Join(os.RemoveAll(old), os.Rename(dir, old)); err != nil {
		return fault.Input("%s cannot be replaced: %w", dir, err).WithFix("if it is a mount point, set `out` to a folder inside it")
	}
	if err := os.Rename(beside, dir); err != nil {
		return errors.Join(err, os.Rename(old, dir))
	}
	return os.RemoveAll(old)
}

// Beside is the folder next to dir that has the suffix.
func Beside(dir, suffix string) string {
	if dir = filepath.Clean(dir); filepath.Base(dir) == "." || filepath.Base(dir) == ".." {
		dir, _ = filepath.Abs(dir)
	}
	return dir + suffix
}

// Failed is the folder for the report and the log of a red run.
func Failed(dir string) string { return Beside(dir, ".failed") }

// ClearFailed removes what an earlier red run wrote, and its folder if that leaves it empty.
func ClearFailed(dir string) {
	for _, name := range []string{LogName, manifest.ReportName, ""} {
		_ = os.Remove(filepath.Join(Failed(dir), name))
	}
}
