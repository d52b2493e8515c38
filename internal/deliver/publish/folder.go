package publish

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

// folder is this machine's file system, which executors may share as a mount.
type folder struct{}

func openFolder(context.Context, location) (store, error) { return folder{}, nil }

func (folder) open(_ context.Context, name string) (io.ReadCloser, error) { return os.Open(name) }

func (folder) create(ctx context.Context, name string, content io.Reader) error {
	if err := os.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	partial := partialName(name)
	out, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode(name))
	if err != nil {
		return err
	}
	defer os.Remove(partial) //nolint:errcheck // gone already, if it was renamed
	defer context.AfterFunc(ctx, func() { _ = out.Close() })()
	_, err = io.Copy(out, content)
	if err := errors.Join(err, out.Sync(), out.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link refuses to replace a file.
	if err := os.Link(partial, name); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Some network and FUSE mounts have no links.
	if _, err := os.Lstat(name); err == nil {
		return fs.ErrExist
	}
	return os.Rename(partial, name)
}

func (folder) sparkRoot() string { return "file://" }

func (folder) Close() error { return nil }

// partialName is where a file is written before it gets its name.
func partialName(name string) string {
	return path.Join(path.Dir(name), ".partial-"+rand.Text())
}

func fileMode(name string) fs.FileMode {
	if extension := path.Ext(name); extension == ".sh" || extension == ".pex" {
		return 0o755
	}
	return 0o644
}
