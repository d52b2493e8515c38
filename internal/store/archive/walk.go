package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxHeld is the size of the largest member that Walk holds in memory.
const maxHeld = 16 << 20

// Walk shows visit each member of a tar or zip, in order. It fails with an input error for an archive
// that is damaged or passes MaxSize or MaxEntries.
func Walk(ctx context.Context, path string, visit Visitor) error {
	var held bytes.Buffer
	return read(ctx, path, func(m member) error {
		if m.Size > maxHeld {
			return visitSpooled(m, visit)
		}
		if m.body != nil {
			held.Reset()
			if _, err := held.ReadFrom(m.body); err != nil {
				return err
			}
			m.Content = bytes.NewReader(held.Bytes())
		}
		return visit(m.Entry)
	})
}

func visitSpooled(m member, visit Visitor) error {
	spool, err := os.CreateTemp("", "sparkpack-member-")
	if err != nil {
		return fmt.Errorf("reading %s: %w", m.Name, err)
	}
	defer spool.Close()
	// Unlinked at once, it cannot outlive the process.
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	if _, err := io.Copy(spool, m.body); err != nil {
		return fmt.Errorf("reading %s: %w", m.Name, err)
	}
	m.Content = spool
	return visit(m.Entry)
}

// WalkFolder shows visit an unpacked folder as the archive that it came from. It follows no link.
func WalkFolder(ctx context.Context, root string, visit Visitor) error {
	return filepath.WalkDir(root, func(path string, found fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil || path == root {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		entry := Entry{Name: filepath.ToSlash(path[len(root)+1:]), Mode: info.Mode()}
		switch {
		case info.Mode()&fs.ModeSymlink != 0:
			if entry.Link, err = os.Readlink(path); err != nil {
				return err
			}
		case info.Mode().IsRegular():
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			entry.Content, entry.Size = file, info.Size()
		}
		return visit(entry)
	})
}
