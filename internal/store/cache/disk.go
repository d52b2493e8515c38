package cache

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// RemoveAll is os.RemoveAll for trees that may hold read-only folders.
func RemoveAll(dir string) error {
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	return removeIn(parent, filepath.Base(dir))
}

func removeIn(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	// Whatever cannot be opened up, the second attempt reports.
	_ = fs.WalkDir(root.FS(), name, func(path string, found fs.DirEntry, err error) error {
		if err == nil && found.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	return root.RemoveAll(name)
}

// measure adds up the bytes under dir, counting hard-linked files once, and shows visit each path.
func measure(dir string, visit func(path string, info fs.FileInfo)) (size int64) {
	counted := map[uint64]bool{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return nil // another process may be changing a store
		}
		visit(path, info)
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink > 1 && info.Mode().IsRegular() {
			if counted[stat.Ino] {
				return nil
			}
			counted[stat.Ino] = true
		}
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size
}

func diskFree(dir string) int64 {
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil {
		return 0
	}
	return int64(stat.Bfree * uint64(stat.Bsize))
}

// CopyFile copies one file with plain modes, making dest's folder. It replaces dest rather than writing
// through it, because installed files are hard links into caches.
func CopyFile(source, dest string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(dest), 0o755), os.RemoveAll(dest)); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	out, err := os.Create(dest)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(mode), out.Close())
}
