package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"

	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// AsOwnFiles hands extract a copy of a tar stream that a user without privileges can unpack, read
// and delete. Reading the stream and extracting it run side by side.
func AsOwnFiles(stream io.Reader, extract func(io.Reader) error) error {
	return asOwnFiles(stream, func(*tar.Header) error { return nil }, extract)
}

// asOwnFiles shows inspect the original header of each entry that it keeps.
func asOwnFiles(stream io.Reader, inspect func(*tar.Header) error, extract func(io.Reader) error) error {
	return archive.Pipe(func(w io.Writer) error { return copyAsOwn(tar.NewWriter(w), tar.NewReader(stream), inspect) }, extract)
}

func copyAsOwn(out *tar.Writer, in *tar.Reader, inspect func(*tar.Header) error) error {
	buffer := make([]byte, 128<<10)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return out.Close()
		}
		if err != nil {
			return err
		}
		own := tar.Header{
			Typeflag: header.Typeflag, Name: header.Name, Linkname: header.Linkname,
			Mode: header.Mode&0o1777 | 0o400, ModTime: header.ModTime, Format: tar.FormatPAX,
		}
		switch header.Typeflag {
		case tar.TypeDir:
			own.Mode |= 0o700
		case tar.TypeReg, tar.TypeGNUSparse:
			own.Typeflag, own.Size = tar.TypeReg, header.Size
		case tar.TypeLink, tar.TypeSymlink:
		default:
			continue
		}
		if err := inspect(header); err != nil {
			return err
		}
		if err := out.WriteHeader(&own); err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
		if _, err := io.CopyBuffer(out, io.LimitReader(in, own.Size), buffer); err != nil {
			return err
		}
	}
}
