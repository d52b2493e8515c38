package archive

import (
	"archive/zip"
	"context"
	"io"
	"os"

	"github.com/mholt/archiver/v4"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

const kindZip = "zip"

// compressions are tried in this order. archiver.Identify tries its formats in random order, and
// some of those have no magic number, so its answer for one file can vary. Multithreaded inflates
// ahead while the members are written.
var compressions = []archiver.Compression{archiver.Gz{Multithreaded: true}, archiver.Zstd{}, archiver.Bz2{}, archiver.Xz{}, archiver.Lz4{}}

// source is an archive that is open for reading.
type source struct {
	file        *os.File
	size        int64
	kind        string
	compression archiver.Compression // of a tar; may be nil
}

// Identify says what a file holds, whatever its name: "tar", "tar.gz", "tar.zst", "tar.bz2", "tar.xz",
// "tar.lz4" or "zip". A PEX, jar, wheel or egg is a zip.
func Identify(path string) (string, error) {
	src, err := open(context.Background(), path)
	if err != nil {
		return "", err
	}
	return src.kind, src.file.Close()
}

func open(ctx context.Context, path string) (*source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fault.Input("cannot read the archive: %w", err)
	}
	if !info.Mode().IsRegular() {
		return nil, fault.Input("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Input("cannot read the archive: %w", err)
	}
	src := &source{file: file, size: info.Size()}
	if !src.identify(ctx) {
		_ = file.Close()
		return nil, fault.Input("%s is not a tar or zip archive, or is damaged", path).WithFix("check that the whole file was downloaded")
	}
	return src, nil
}

func (s *source) fromStart() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.size) }

func (s *source) identify(ctx context.Context) bool {
	matches := func(format archiver.Format) bool {
		result, err := format.Match(ctx, "", s.fromStart())
		return err == nil && result.ByStream
	}
	if matches(archiver.Tar{}) {
		s.kind = "tar"
		return true
	}
	for _, compression := range compressions {
		format := archiver.Archive{Compression: compression, Archival: archiver.Tar{}}
		if matches(compression) && holdsTar(ctx, compression, s.fromStart()) {
			s.kind, s.compression = format.Extension()[1:], compression
			return true
		}
	}
	s.kind = kindZip
	if matches(archiver.Zip{}) {
		return true
	}
	// A PEX starts with a shebang line, so only its end shows that it is a zip.
	_, err := zip.NewReader(s.file, s.size)
	return err == nil
}

func holdsTar(ctx context.Context, compression archiver.Compression, r io.Reader) bool {
	plain, err := compression.OpenReader(r)
	if err != nil {
		return false
	}
	defer plain.Close()
	result, err := archiver.Tar{}.Match(ctx, "", plain)
	return err == nil && result.ByStream
}
