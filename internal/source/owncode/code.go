// Package owncode finds the job's own scripts and modules, and says whether they can run from a zip.
package owncode

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/source/checkout"
)

// Code is Python to ship.
type Code struct {
	// Files are by the name that Python's import system sees.
	Files map[string]checkout.File
	// Bundles are ready zips, eggs and wheels, which travel as they are.
	Bundles []checkout.File
	// Modules are the ones that the user named, to be imported on the executor.
	Modules []string
	// Followed are the top-level modules that are here only because the job imports them.
	Followed []string
	// Named are the files that the files option names.
	Named []string
}

// Installed is the code in a folder that an installer filled, without its scripts.
func Installed(dir string) (Code, error) {
	code := Code{Files: map[string]checkout.File{}}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.Contains([]string{"bin", ".lock"}, topOf(name)) &&
			path.Ext(name) != ".pyc" && entry.Name() != "RECORD" { // RECORD hashes scripts that name the build folder
			code.Files[name] = checkout.File{Path: name, Copy: filepath.Join(dir, name)}
		}
		return err
	})
	return code, err
}

// Tops lists the top-level modules and packages.
func (c Code) Tops() []string { return topLevel(c.names()) }

func (c Code) names() []string { return slices.Sorted(maps.Keys(c.Files)) }

// Copies gives the path of each file's bytes, by its name.
func (c Code) Copies() map[string]string {
	copies := map[string]string{}
	for name, file := range c.Files {
		copies[name] = file.Copy
	}
	return copies
}

// split gives the files below the top-level names, and the others.
func (c Code) split(tops []string) (below, others Code) {
	chosen := map[string]bool{}
	for _, top := range tops {
		chosen[top] = true
	}
	below, others = Code{Files: map[string]checkout.File{}}, c
	others.Files, others.Followed = map[string]checkout.File{}, nil
	for name, file := range c.Files {
		if chosen[topOf(name)] {
			below.Files[name] = file
		} else {
			others.Files[name] = file
		}
	}
	for _, top := range c.Followed {
		if chosen[top] {
			below.Followed = append(below.Followed, top)
		} else {
			others.Followed = append(others.Followed, top)
		}
	}
	return below, others
}

// with lays other's files over c's.
func (c Code) with(other Code) Code {
	files := map[string]checkout.File{}
	maps.Copy(files, c.Files)
	maps.Copy(files, other.Files)
	c.Files = files
	return c
}

// topOf is the top-level module that a file belongs to.
func topOf(file string) string {
	top, _, nested := strings.Cut(file, "/")
	if nested {
		return top
	}
	return strings.TrimSuffix(top, ".py")
}

func topLevel(files []string) (tops []string) {
	for _, file := range files {
		if top := topOf(file); path.Ext(file) == ".py" && identifier.MatchString(top) && top != "__init__" {
			tops = append(tops, top)
		}
	}
	slices.Sort(tops)
	return slices.Compact(tops)
}

var notTheJob = []string{"test", "tests", "docs", "examples"}

// packagesAmong lists the top-level packages. Loose modules are left to the job's own imports: some are scripts.
func packagesAmong(files []string) (packages []string) {
	for _, file := range files {
		if top := topOf(file); file == top+"/__init__.py" && !slices.Contains(notTheJob, top) {
			packages = append(packages, top)
		}
	}
	return packages
}
