package archive

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/pgzip"
	"github.com/mholt/archiver/v4"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// The limits on what is packed or read. An environment with torch and CUDA has about 7 GB in 30,000 entries.
const (
	MaxSize    = 50_000_000_000 // bytes, unpacked
	MaxEntries = 1_000_000
	maxPath    = 4096 // Linux's own limit
)

// Budget counts entries against the limits.
type Budget struct{ size, entries int64 }

// Spend counts one entry of what, and fails once a limit is passed.
func (b *Budget) Spend(what string, size int64) error {
	const fix = "leave out what the job does not need, or put the environment into the executors' image"
	if size < 0 || size > MaxSize-b.size {
		return fault.Input("%s holds more than the limit of %d GB", what, int64(MaxSize/1e9)).WithFix(fix)
	}
	if b.entries == MaxEntries {
		return fault.Input("%s holds more than the limit of %d entries", what, MaxEntries).WithFix(fix)
	}
	b.size += size
	b.entries++
	return nil
}

// member is an entry as it is read: a regular file's bytes are in body, not yet in Content.
type member struct {
	Entry
	modified time.Time
	body     io.Reader
}

// reader hands the members of one archive to handle, in order.
type reader struct {
	path   string
	budget Budget
	handle func(member) error
}

func read(ctx context.Context, file string, handle func(member) error) error {
	src, err := open(ctx, file)
	if err != nil {
		return err
	}
	defer src.file.Close()
	r := &reader{path: file, handle: handle}
	if src.kind == kindZip {
		// A zip lists its sizes, so one that is too large is refused before anything is unpacked.
		var listed Budget
		count := func(_ context.Context, info archiver.FileInfo) error { return listed.Spend(file, info.Size()) }
		if err := r.each(ctx, archiver.Zip{}, src.fromStart(), count); err != nil {
			return err
		}
		return r.each(ctx, archiver.Zip{}, src.fromStart(), r.next)
	}
	if src.compression == nil {
		return r.each(ctx, archiver.Tar{}, src.fromStart(), r.next)
	}
	plain, err := src.compression.OpenReader(src.fromStart())
	if err != nil {
		return r.damaged(err)
	}
	defer plain.Close()
	stream := io.LimitReader(&checkedReader{plain, ctx.Err}, MaxSize+MaxEntries*maxPath)
	if err := r.each(ctx, archiver.Tar{}, stream, r.next); err != nil {
		return err
	}
	// The checksum comes after the tar's end. After that there may be padding, which gzip accepts.
	if _, err := io.Copy(io.Discard, stream); err != nil && !errors.Is(err, pgzip.ErrHeader) && ctx.Err() == nil {
		return r.damaged(err)
	}
	return ctx.Err()
}

// each runs archiver's loop, and tells the handler's own errors from the archive's.
func (r *reader) each(ctx context.Context, format archiver.Extractor, stream io.Reader, handle archiver.FileHandler) error {
	var stopped error
	err := format.Extract(ctx, stream, func(ctx context.Context, info archiver.FileInfo) error {
		if stopped = handle(ctx, info); stopped != nil {
			return fs.SkipAll
		}
		return nil
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return r.damaged(err)
	}
	return stopped
}

func (r *reader) next(ctx context.Context, info archiver.FileInfo) error {
	if err := r.budget.Spend(r.path, info.Size()); err != nil {
		return err
	}
	name, err := r.localName(info.NameInArchive)
	if err != nil || name == "." {
		return err
	}
	m := member{Entry: Entry{Name: name, Mode: info.Mode()}, modified: info.ModTime()}
	header, inTar := info.Header.(*tar.Header)
	switch {
	case inTar && header.Typeflag == tar.TypeLink:
		m.Mode = m.Mode.Perm()
		if m.Link, err = r.localName(header.Linkname); err != nil {
			return err
		}
		return r.handle(m)
	case inTar && header.Typeflag == tar.TypeSymlink:
		m.Mode, m.Link = fs.ModeSymlink|m.Mode.Perm(), header.Linkname
		return r.handle(m)
	case m.Mode.Type()&^fs.ModeSymlink != 0:
		return r.handle(m)
	}
	file, err := info.Open()
	if err != nil {
		return r.damaged(err)
	}
	defer file.Close()
	body := &checkedReader{blamedReader{file, r}, ctx.Err}
	if m.Mode.IsRegular() {
		m.Size, m.body = info.Size(), body
		return r.handle(m)
	}
	target, err := io.ReadAll(io.LimitReader(body, maxPath)) // a zip holds a link's target as its content
	if err != nil {
		return err
	}
	m.Link = string(target)
	return r.handle(m)
}

// localName cleans a name as tar does, and refuses one that could lead out of the folder.
func (r *reader) localName(name string) (string, error) {
	if len(name) > maxPath {
		return "", fault.Input("%s has a member whose name is longer than %d bytes", r.path, maxPath)
	}
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", fault.Input("%s has a member that leads out of the archive: %q", r.path, name).
			WithFix("make the archive from inside the environment's folder")
	}
	return path.Clean(strings.TrimLeft(name, "/")), nil
}

func (r *reader) damaged(err error) error {
	return fault.Input("%s is damaged: %w", r.path, err).WithFix("download or build it again")
}

// blamedReader marks read errors as the archive's, so that a copy's other errors are the disk's.
type blamedReader struct {
	r       io.Reader
	archive *reader
}

func (b blamedReader) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.archive.damaged(err)
	}
	return n, err
}

// checkedReader ends a long copy as soon as check fails.
type checkedReader struct {
	r     io.Reader
	check func() error
}

func (c *checkedReader) Read(p []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
