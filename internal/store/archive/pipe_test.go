package archive_test

import (
	"errors"
	"io"
	"testing"

	"github.com/sparkpack/sparkpack/internal/store/archive"
)

func TestAPipeGivesTheFirstFailureAndNotWhatFollowsFromIt(t *testing.T) {
	first, consequence := errors.New("the disk is full"), errors.New("the other side went away")
	writeMuch := func(w io.Writer) error {
		if _, err := w.Write(make([]byte, 8<<20)); err != nil {
			return consequence
		}
		return nil
	}
	readAll := func(r io.Reader) error {
		if n, _ := io.Copy(io.Discard, r); n != 8<<20 {
			return consequence
		}
		return nil
	}
	for name, c := range map[string]struct {
		write func(io.Writer) error
		read  func(io.Reader) error
		want  error
	}{
		"all is read":           {writeMuch, readAll, nil},
		"the reader ends early": {writeMuch, func(io.Reader) error { return nil }, nil},
		"the reader fails":      {writeMuch, func(io.Reader) error { return first }, first},
		"the writer fails":      {func(io.Writer) error { return first }, readAll, first},
	} {
		if err := archive.Pipe(c.write, c.read); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
