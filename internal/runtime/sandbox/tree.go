package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// chownTree stays inside dir even while a command that is still running changes it.
func chownTree(dir string, owner identity) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ignoreMissing(err)
	}
	defer root.Close()
	return walk(dir, func(name string, info fs.FileInfo) error {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) == owner.UID {
			return nil
		}
		return ignoreMissing(root.Lchown(name, owner.UID, owner.GID))
	})
}

// openToAll reports whether any user can read all of dir.
func openToAll(dir string) bool {
	return walk(dir, func(_ string, info fs.FileInfo) error {
		if mode := info.Mode().Perm(); mode != readableByAll(mode) {
			return fs.ErrPermission
		}
		return nil
	}) == nil
}

func readableByAll(mode fs.FileMode) fs.FileMode {
	owner := mode >> 6 & 0o5
	return mode | owner<<3 | owner
}

// walk visits everything under dir, by relative name. Files may vanish meanwhile.
func walk(dir string, visit func(name string, info fs.FileInfo) error) error {
	return filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return ignoreMissing(err)
		}
		return visit("."+path[len(dir):], info)
	})
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
