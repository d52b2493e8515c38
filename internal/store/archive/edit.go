package archive

import (
	"io"
	"slices"

	"go4.org/readerutil"
)

// Edit replaces Length bytes at Offset with New.
type Edit struct {
	Offset, Length int64
	New            Content
}

// Content is bytes of a known size that may be read in any order, like a bytes.Reader or an io.SectionReader.
type Content interface {
	io.ReaderAt
	Size() int64
}

// Edited is a view of content with the edits made, so that a large file is changed without being
// copied or held. The edits are in order and do not overlap.
func Edited(content Content, edits []Edit) Content {
	if len(edits) == 0 {
		return content
	}
	var parts []readerutil.SizeReaderAt
	var done int64
	for _, edit := range edits {
		parts = append(parts, io.NewSectionReader(content, done, edit.Offset-done), edit.New)
		done = edit.Offset + edit.Length
	}
	parts = append(parts, io.NewSectionReader(content, done, content.Size()-done))
	// The library takes an empty part for the end, and reports the real end as unexpected.
	parts = slices.DeleteFunc(parts, func(part readerutil.SizeReaderAt) bool { return part.Size() <= 0 })
	view := readerutil.NewMultiReaderAt(parts...)
	return io.NewSectionReader(view, 0, view.Size())
}

// Zeros is a run of zero bytes.
type Zeros int64

// Size implements Content.
func (z Zeros) Size() int64 { return int64(z) }

// ReadAt implements Content.
func (z Zeros) ReadAt(p []byte, offset int64) (int, error) {
	n := int(max(0, min(int64(len(p)), int64(z)-offset)))
	clear(p[:n])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// ReadAll gives all of content.
func ReadAll(content Content) ([]byte, error) {
	data := make([]byte, content.Size())
	_, err := io.ReadFull(io.NewSectionReader(content, 0, content.Size()), data)
	return data, err
}
