// Package output puts a finished build in the output folder, whole or not at all, and deletes only what sparkpack wrote.
package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// LogName is the full log in the folder of a red run.
const LogName = "build.log"

// Check refuses a folder that holds anything but an earlier build of the same name.
func Check(dir, name string) error {
	const elsewhere = "choose another folder with `out`, or move those files away"
	if err := CheckWritable(filepath.Dir(resolve(dir))); err != nil {
		return fault.Input("the output folder %s cannot be made: %w", dir, err).WithFix("name one in a writable place with `out`")
	}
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

// CheckWritable fails unless files can be made in dir or, if it is not there yet, in the nearest folder above it.
func CheckWritable(dir string) error {
	dir = resolve(dir)
	err := unix.Access(dir, unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		return CheckWritable(filepath.Dir(dir))
	} else if err != nil {
		return fmt.Errorf("%s is not writable: %w", dir, err)
	}
	return nil
}

// Lock keeps other runs of sparkpack out of the folder until unlock is called.
func Lock(ctx context.Context, dir string) (unlock func() error, err error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, 20*time.Millisecond) // a file system without locks still gets its files
	return lock.Close, ctx.Err()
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
	unlock, err := Lock(ctx, parent)
	defer unlock()
	if err != nil {
		return err
	}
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
