package archive

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/klauspost/pgzip"
)

// Compression is a deflate level.
type Compression int

// The levels worth having. docs/slimming.md says why.
const (
	Balanced Compression = 5
	Smaller  Compression = 8
)

const (
	// blockSize is the unit of parallel work. The bytes depend on it, and not on the number of cores.
	blockSize = 1 << 20
	// maxBlocks bounds the blocks in flight, and so the memory, on a machine with many cores.
	maxBlocks = 16
)

// memberTime is the time of every member. It is not zero, because zip refuses dates before 1980.
var memberTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// TarGz writes a .tar.gz whose bytes depend only on the entries' order, names, contents and owner's execute bit.
type TarGz struct {
	gzip    *pgzip.Writer
	tar     *tar.Writer
	folders map[string]bool
	buffer  []byte
}

// NewTarGz starts an archive, which the caller must Close, also after an error.
func NewTarGz(w io.Writer, level Compression) *TarGz {
	gzip, _ := pgzip.NewWriterLevel(w, int(level)) // these two fail only for values out of range
	_ = gzip.SetConcurrency(blockSize, min(4*runtime.GOMAXPROCS(0), maxBlocks))
	return &TarGz{gzip: gzip, tar: tar.NewWriter(gzip), folders: map[string]bool{".": true}, buffer: make([]byte, 128<<10)}
}

// Add writes an entry, after any of its parent folders that the archive still lacks.
func (t *TarGz) Add(entry Entry) error {
	if t.folders[entry.Name] {
		return nil
	}
	if err := t.Add(Entry{Name: path.Dir(entry.Name), Mode: fs.ModeDir}); err != nil {
		return err
	}
	// GNU headers hold names as plain bytes; tar would convert a pax name to the node's locale.
	header := &tar.Header{Name: entry.Name, Linkname: entry.Link, Mode: int64(PlainMode(entry.Mode).Perm()), ModTime: memberTime, Format: tar.FormatGNU}
	switch {
	case entry.Mode.IsDir():
		t.folders[entry.Name] = true
		header.Typeflag, header.Name = tar.TypeDir, entry.Name+"/"
	case entry.Mode&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
	case entry.Link != "":
		header.Typeflag = tar.TypeLink
	default:
		header.Typeflag, header.Size = tar.TypeReg, entry.Size
	}
	if err := t.tar.WriteHeader(header); err != nil {
		return fmt.Errorf("archiving %s: %w", entry.Name, err)
	}
	if header.Size > 0 {
		copied, err := io.CopyBuffer(t.tar, io.NewSectionReader(entry.Content, 0, entry.Size), t.buffer)
		if err == nil && copied < entry.Size {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("archiving %s: %w", entry.Name, err)
		}
	}
	return nil
}

// Close finishes the archive. Nothing is written after it returns.
func (t *TarGz) Close() error {
	err := t.tar.Close()
	return cmp.Or(t.gzip.Close(), err)
}

// PlainMode is the mode that a member is written with: open to every reader, whatever the umask was.
func PlainMode(mode fs.FileMode) fs.FileMode {
	switch {
	case mode&fs.ModeSymlink != 0:
		return fs.ModeSymlink | 0o777
	case mode.IsDir() || mode&0o100 != 0:
		return mode.Type() | 0o755
	}
	return 0o644
}

// sink keeps the first write error for whoever asks: archiver drops the errors of Close, and blocks are
// written by a goroutine of their own.
type sink struct {
	w   io.Writer
	err atomic.Pointer[error]
}

func (s *sink) Write(p []byte) (int, error) {
	if s.failure() == nil {
		if _, err := s.w.Write(p); err != nil {
			s.err.Store(&err)
		}
	}
	return len(p), nil
}

func (s *sink) failure() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}
