package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// Extract unpacks a tar or zip into dir, and writes nothing outside it. It keeps links, permissions and
// file times, leaves out devices and pipes, and has Walk's limits.
func Extract(ctx context.Context, file, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	x := &extractor{root: root, buffer: make([]byte, 128<<10)}
	return read(ctx, file, func(m member) error {
		err := x.write(m)
		var known *fault.Error
		switch {
		case err == nil || errors.As(err, &known):
			return err
		case isDiskError(err):
			return fmt.Errorf("unpacking %s: %w", file, err)
		}
		return fault.Input("%s has a member that cannot be unpacked: %w", file, err).WithFix("build the archive again")
	})
}

func isDiskError(err error) bool {
	var number syscall.Errno
	errors.As(err, &number)
	return number == syscall.ENOSPC || number == syscall.EDQUOT || number == syscall.EIO || number == syscall.EROFS || number == syscall.EFBIG
}

type extractor struct {
	root   *os.Root
	buffer []byte
}

func (x *extractor) write(m member) error {
	if m.Mode.IsDir() {
		return x.root.MkdirAll(m.Name, m.Mode.Perm()|0o700)
	}
	err := x.create(m)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = x.root.MkdirAll(path.Dir(m.Name), 0o755)
	case errors.Is(err, fs.ErrExist) && m.Mode.IsRegular() && m.Link == m.Name:
		return nil // tar writes a file that it was given twice as a link to itself
	case errors.Is(err, fs.ErrExist):
		err = x.root.Remove(m.Name) // as in tar, a later member replaces an earlier one, and is never written through it
	default:
		return err
	}
	if err != nil {
		return err
	}
	return x.create(m)
}

func (x *extractor) create(m member) error {
	switch {
	case m.Mode&fs.ModeSymlink != 0:
		return x.root.Symlink(m.Link, m.Name)
	case m.Link != "":
		return x.root.Link(m.Link, m.Name)
	case m.body == nil:
		return nil
	}
	file, err := x.root.OpenFile(m.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, m.Mode.Perm()|0o400)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, m.body, x.buffer) // hides ReadFrom, which would allocate for each file
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	// Timestamp-based bytecode is valid only while its source keeps its time.
	return x.root.Chtimes(m.Name, m.modified, m.modified)
}
