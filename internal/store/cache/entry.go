package cache

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

type entry struct{ kind, dir, lock string }

// summary opens a record, so that Prune need not read the list of files after it.
type summary struct {
	Size     int64
	Measured time.Time
	DiskFree int64 // when it was measured
}

// stamp is what shows that a file is as fill left it.
type stamp struct {
	Path     string
	Type     fs.FileMode
	Size     int64
	Modified time.Time
}

func (e entry) recordPath() string { return e.dir + recordSuffix }

// fill starts with an empty record: that is never whole, yet lets Prune find a killed run's remains.
func (e entry) fill(fill func(dir string) error) error {
	err := os.MkdirAll(filepath.Dir(e.dir), 0o755)
	if err == nil {
		err = errors.Join(os.WriteFile(e.recordPath(), nil, 0o644), RemoveAll(e.dir))
	}
	if err == nil {
		err = os.Mkdir(e.dir, 0o755)
	}
	if err != nil {
		return fmt.Errorf("making a cache folder: %w", err)
	}
	if err := fill(e.dir); err != nil {
		return err
	}
	var stamps []stamp
	size := measure(e.dir, func(path string, info fs.FileInfo) {
		// Python rewrites its bytecode as it sees fit.
		if name := path[len(e.dir):]; !strings.Contains(name, "/__pycache__") {
			stamps = append(stamps, stamp{name, info.Mode().Type(), info.Size(), info.ModTime()})
		}
	})
	return e.writeRecord(summary{Size: size}, stamps)
}

// writeRecord need not be atomic: a part of a record does not decode.
func (e entry) writeRecord(head summary, stamps []stamp) error {
	var record bytes.Buffer
	encoder := gob.NewEncoder(&record)
	err := errors.Join(encoder.Encode(head), encoder.Encode(stamps))
	if err == nil {
		err = os.WriteFile(e.recordPath(), record.Bytes(), 0o644)
	}
	if err != nil {
		return fmt.Errorf("recording a cache folder: %w", err)
	}
	return nil
}

// readRecord decodes the record's leading parts, and reports whether it could.
func (e entry) readRecord(parts ...any) bool {
	file, err := os.Open(e.recordPath())
	if err != nil {
		return false
	}
	defer file.Close()
	decoder := gob.NewDecoder(file)
	for _, part := range parts {
		if decoder.Decode(part) != nil {
			return false
		}
	}
	return true
}

// whole reports whether fill finished and all that it wrote is unchanged.
func (e entry) whole() bool {
	var stamps []stamp
	if !e.readRecord(new(summary), &stamps) {
		return false
	}
	for _, want := range stamps {
		info, err := os.Lstat(e.dir + want.Path)
		if err != nil || !want.matches(info) {
			return false
		}
	}
	return true
}

func (s stamp) matches(info fs.FileInfo) bool {
	if info.Mode().Type() != s.Type {
		return false
	}
	// A cache that CI restored from a tar file may have lost the fractions of its seconds.
	sameTime := info.ModTime().Equal(s.Modified) || info.ModTime().Equal(s.Modified.Truncate(time.Second))
	return !s.Type.IsRegular() || info.Size() == s.Size && sameTime
}

// remove empties the record first and deletes it last, so that being killed midway is harmless.
func (e entry) remove() error {
	_ = os.Truncate(e.recordPath(), 0) // there may be none
	if err := RemoveAll(e.dir); err != nil {
		return err
	}
	return os.RemoveAll(e.recordPath())
}
