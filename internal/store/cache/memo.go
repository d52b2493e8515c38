package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// Memo is a store for results that are too many and too small for an entry each. A key is a hex digest of all
// that a result depends on. It links to a file whose name ends in its checksum, so a damaged result is only a
// miss, and builds share the folder with no lock.
type Memo string

func (f Memo) link(key string) string { return filepath.Join(string(f), key[:2], key) }

func (f Memo) file(key string, data []byte) string {
	return fmt.Sprintf("%s-%016x", f.link(key), xxh3.Hash(data))
}

// Get gives the result for key, and the file that holds it.
func (f Memo) Get(key string) (data []byte, file string, ok bool) {
	name, err := os.Readlink(f.link(key))
	if err != nil {
		return nil, "", false
	}
	file = filepath.Join(filepath.Dir(f.link(key)), filepath.Base(name))
	data, err = os.ReadFile(file)
	return data, file, err == nil && file == f.file(key, data)
}

// Put stores a result, and gives the file that holds it.
func (f Memo) Put(key string, data []byte) (file string, err error) {
	link, file := f.link(key), f.file(key, data)
	folder := filepath.Dir(link)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	// Other builds may hold hard links to the old file, so it is replaced and not written over.
	temporary, err := os.CreateTemp(folder, "new-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(temporary.Name()) }()
	_, err = temporary.Write(data)
	if err := errors.Join(err, temporary.Chmod(0o644), temporary.Close()); err != nil {
		return "", err
	}
	if err := os.Rename(temporary.Name(), file); err != nil {
		return "", err
	}
	_ = os.Remove(link) // a damaged one, if any
	if err := os.Symlink(filepath.Base(file), link); !errors.Is(err, fs.ErrExist) {
		return file, err
	}
	return file, nil
}
