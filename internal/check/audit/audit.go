// Package audit looks at every shipped file for what would break or leak on the executors.
//
// A Scanner gathers facts while the files are packed or read. What only the image can answer, such as
// whether a library loads, is then put to the image's own loader.
package audit

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// Config is what the shipped files are judged against.
type Config struct {
	Facts executor.Facts
	// BuildPaths are folders that existed only during the build.
	BuildPaths []string
	// Secrets are the credentials that the build was given.
	Secrets   []string
	Inventory *inventory.Inventory
}

// Scanner gathers facts about shipped files. Its methods may be called from several goroutines.
type Scanner struct {
	config  Config
	needles []needle

	mu        sync.Mutex
	files     int
	links     []link
	binaries  []*binary
	libraries map[member]bool // everything named like a shared library, links included
	leaks     []leak
	leftovers []member // text files that name a build path
	jars      []Jar
}

// member is a file inside a shipped file.
type member struct {
	role manifest.Role
	file string // the shipped file; "" for the environment, of which there is one
	name string
}

func (m member) String() string {
	if m.file == "" || m.file == m.name {
		return m.name
	}
	return m.name + " in " + m.file
}

func compareMembers(a, b member) int { return strings.Compare(a.String(), b.String()) }

// NewScanner starts an audit.
func NewScanner(config Config) *Scanner {
	return &Scanner{config: config, needles: needlesFor(config), libraries: map[member]bool{}}
}

// Visitor takes the members of one shipped file as they are packed.
func (s *Scanner) Visitor(role manifest.Role, file string) archive.Visitor {
	if role == manifest.RoleEnvironment {
		file = ""
	}
	return func(entry archive.Entry) error {
		m := member{role, file, entry.Name}
		if role == manifest.RoleEnvironment {
			m.name = strings.TrimPrefix(m.name, formats.ImagePrefix[1:]+"/")
		}
		if err := s.visit(m, entry); err != nil {
			return fmt.Errorf("auditing %s: %w", m, err)
		}
		return nil
	}
}

func (s *Scanner) visit(m member, entry archive.Entry) error {
	if entry.Mode.IsDir() {
		return nil
	}
	s.record(func() {
		s.files++
		if isSharedLibrary(m.name) {
			s.libraries[m] = true
		}
		if entry.Mode&fs.ModeSymlink != 0 {
			s.links = append(s.links, link{m, entry.Link})
		}
	})
	if entry.Content == nil || entry.Size == 0 {
		return nil
	}
	return s.readContent(m, entry.Content, entry.Size)
}

func (s *Scanner) record(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Scan reads a finished file of the folder dir.
func (s *Scanner) Scan(ctx context.Context, dir string, file manifest.File) error {
	source := filepath.Join(dir, file.Name)
	switch {
	case file.Role == manifest.RoleJar:
		return s.scanJar(ctx, source, file.Name)
	case file.Role == manifest.RoleApp || path.Ext(file.Name) == ".py":
		return s.scanPlain(source, member{file.Role, file.Name, file.Name})
	default:
		return archive.Walk(ctx, source, s.Visitor(file.Role, file.Name))
	}
}

var sampleFolders = []string{"test", "tests", "testing", "testdata", "test_data", "fixtures", "example", "examples", "sample", "samples", "doc", "docs", "sysroot"}

// isSample reports whether a file is there to be read by tests or people, and not to be used.
func isSample(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(folder string) bool { return slices.Contains(sampleFolders, folder) })
}
