package archive

import (
	"io"
	"sort"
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
	view := &joined{}
	var done int64
	for _, edit := range edits {
		view.add(io.NewSectionReader(content, done, edit.Offset-done))
		view.add(edit.New)
		done = edit.Offset + edit.Length
	}
	view.add(io.NewSectionReader(content, done, content.Size()-done))
	return view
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

// joined is several contents, end to end.
type joined struct {
	parts  []Content
	starts []int64
	size   int64
}

func (j *joined) add(part Content) {
	if part.Size() > 0 {
		j.parts, j.starts = append(j.parts, part), append(j.starts, j.size)
		j.size += part.Size()
	}
}

func (j *joined) Size() int64 { return j.size }

func (j *joined) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= j.size {
		return 0, io.EOF
	}
	done := 0
	for i := sort.Search(len(j.starts), func(i int) bool { return j.starts[i] > offset }) - 1; done < len(p); i++ {
		if i == len(j.parts) {
			return done, io.EOF
		}
		within := offset + int64(done) - j.starts[i]
		want := int(min(int64(len(p)-done), j.parts[i].Size()-within))
		n, err := j.parts[i].ReadAt(p[done:done+want], within)
		if done += n; n < want {
			return done, err
		}
	}
	return done, nil
}
