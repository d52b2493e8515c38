package audit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
)

const (
	chunkSize = 256 << 10
	// minSecret is the length from which a secret is looked for alone. A shorter one, such as "password", is also a word.
	minSecret = 12
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// needle is a text that no shipped file should hold.
type needle struct {
	text   []byte
	secret bool // or else a build path
}

func needlesFor(given, buildPaths []string) []needle {
	var secrets []string
	for _, secret := range given {
		_, escaped, _ := strings.Cut(url.UserPassword("", secret).String(), ":")
		if len(secret) >= minSecret {
			secrets = append(secrets, secret, escaped)
		} else if secret != "" {
			secrets = append(secrets, ":"+escaped+"@")
		}
	}
	slices.Sort(secrets)
	var needles []needle
	for _, secret := range slices.Compact(secrets) {
		needles = append(needles, needle{[]byte(secret[:min(len(secret), chunkSize/2)]), true})
	}
	for _, folder := range buildPaths {
		if len(folder) > 1 {
			needles = append(needles, needle{[]byte(folder), false})
		}
	}
	return needles
}

func (s *Scanner) scanPlain(source string, m Member) error {
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	s.record(func() { s.found.Files++ })
	return s.readContent(m, bytes.NewReader(data), int64(len(data)))
}

// readContent is on the packer's hot path. It reads past a file's first chunk only when there is something to look for.
func (s *Scanner) readContent(m Member, content io.ReaderAt, size int64) error {
	buffer := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(buffer)
	read := func(offset int64) ([]byte, error) {
		n, err := content.ReadAt(buffer[:min(chunkSize, size-offset)], offset)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return buffer[:n], err
	}
	chunk, err := read(0)
	if err != nil {
		return err
	}
	isText := bytes.IndexByte(chunk[:min(len(chunk), 512)], 0) < 0
	if !isText {
		if found := readBinary(m, chunk, io.NewSectionReader(content, 0, size)); found != nil {
			s.record(func() { s.found.Binaries = append(s.found.Binaries, found) })
		}
	} else if what := s.credentialIn(m, chunk); what != "" {
		s.record(func() { s.found.Leaks = append(s.found.Leaks, Leak{m, what}) })
	}

	// A compiler leaves source paths in binaries, where they do no harm; the loader judges their search paths.
	wanted := slices.DeleteFunc(slices.Clone(s.needles), func(n needle) bool { return !n.secret && !isText })
	for offset := int64(0); ; {
		wanted = slices.DeleteFunc(wanted, func(n needle) bool { return s.lookFor(n, m, chunk) })
		if len(wanted) == 0 || offset+chunkSize >= size {
			return nil
		}
		longest := slices.MaxFunc(wanted, func(a, b needle) int { return len(a.text) - len(b.text) })
		offset += int64(chunkSize - len(longest.text))
		if chunk, err = read(offset); err != nil {
			return err
		}
	}
}

func (s *Scanner) lookFor(n needle, m Member, chunk []byte) bool {
	if !bytes.Contains(chunk, n.text) {
		return false
	}
	s.record(func() {
		if n.secret {
			s.found.Leaks = append(s.found.Leaks, Leak{m, "a credential that the build was given"})
		} else if !isInstallRecord(m.Name) {
			s.found.Leftovers = append(s.found.Leftovers, m)
		}
	})
	return true
}

// isInstallRecord reports whether an installer wrote the file to say where a package came from.
func isInstallRecord(name string) bool {
	return strings.HasPrefix(name, "conda-meta/") || path.Base(name) == "direct_url.json" || name == "PEX-INFO"
}

func (j *judge) judgeLeftovers(_ context.Context, _ Site, report *Report) error {
	if len(j.Leftovers) > 0 {
		first := j.Leftovers[0]
		report.warn(j.owner(first), "%s%s names a folder that existed only during the build", j.subject(first), others(len(j.Leftovers)))
	}
	return nil
}
