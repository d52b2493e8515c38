package sweep

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// Copy copies a file, or what Folder lists of a folder, to dest. Files get plain modes.
func Copy(source, dest string) error {
	if info, err := os.Stat(source); err != nil {
		return fault.Input("%w", err)
	} else if !info.IsDir() {
		return CopyFile(source, dest)
	}
	found, err := Folder(source)
	if err != nil {
		return err
	}
	for _, name := range found.Files {
		if err := CopyFile(filepath.Join(source, name), filepath.Join(dest, name)); err != nil {
			return err
		}
	}
	return os.MkdirAll(dest, 0o755)
}

// CopyFile copies one file, making dest's folder. It replaces dest rather than writing through it,
// because installed files are hard links into caches.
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
