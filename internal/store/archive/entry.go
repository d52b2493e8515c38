// Package archive writes reproducible .tar.gz and .zip files, and reads archives that any tool made.
package archive

import (
	"io"
	"io/fs"
)

// Entry is one member of an archive.
type Entry struct {
	Name string // slash-separated and relative, with no leading "./" or trailing "/"
	Mode fs.FileMode
	// Link is a symbolic link's target or, when Mode is regular, the earlier member that this is a hard link to.
	Link string
	Size int64
	// Content is a regular file's bytes. It is nil for a hard link, and valid only during the call that gets it.
	Content io.ReaderAt
}

// Visitor sees each member of an archive as it is written or read. It may be called from several goroutines.
type Visitor func(Entry) error
