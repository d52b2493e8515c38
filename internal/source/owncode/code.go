// Package owncode finds the job's own scripts and modules, and says whether they can run from a zip.
package owncode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/source/sweep"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// Code is Python to ship.
type Code struct {
	// Files maps a name, as Python's import system sees it, to a path on this machine.
	Files map[string]string
	// Bundles are ready zips, eggs and wheels, which travel as they are.
	Bundles []string
	// Modules are the ones that the user named, to be imported on the executor.
	Modules []string
	// Followed are the top-level modules that are here only because the job imports them.
	Followed []string
	// Keys are files that were left out because they hold a private key.
	Keys []string
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// Collect gathers the py-files option's paths, and the modules beside the apps that those import.
func Collect(ctx context.Context, projectDir string, pyFiles, apps []string) (*Code, error) {
	c := &Code{Files: map[string]string{}}
	for _, entry := range pyFiles {
		if err := c.addEntry(ctx, filepath.Clean(entry), projectDir, apps); err != nil {
			return nil, err
		}
	}
	return c, c.follow(projectDir, apps)
}

func (c *Code) addEntry(ctx context.Context, entry, projectDir string, apps []string) error {
	info, err := os.Stat(entry)
	if err != nil {
		return fault.Input("py-files: %w", err).WithFix("name a module, a package, a source folder, a zip or an egg")
	}
	absolute, _ := filepath.Abs(entry)
	name := filepath.Base(absolute)
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case info.IsDir():
		return c.addFolder(entry, name, projectDir, apps)
	case extension == ".py":
		if !slices.ContainsFunc(apps, func(app string) bool { return sameFile(app, entry) }) {
			c.addModule(strings.TrimSuffix(name, ".py"))
		}
		return c.add(name, entry)
	case extension == ".zip", extension == ".egg", extension == ".whl":
		return c.addBundle(ctx, entry)
	}
	return fault.Input("py-files: %s is not Python code", entry).WithFix("put a data file inside a package, and name that package")
}

// addFolder adds a package under its own name, or else a source root's contents at the top.
func (c *Code) addFolder(dir, name, projectDir string, apps []string) error {
	found, err := c.sweep(dir)
	if err != nil {
		return err
	}
	sources := slices.Clone(apps)
	for _, file := range found {
		sources = append(sources, filepath.Join(dir, file))
	}
	imported := importsOf(sources...)
	tops := topLevel(found)
	if len(tops) == 0 && !slices.Contains(found, "__init__.py") {
		return fault.Input("py-files: %s holds no Python code", dir)
	}
	looksLikeRoot := name == "src" || !slices.Contains(found, "__init__.py") && (name == "lib" || name == "python" ||
		sameFile(dir, projectDir) || slices.ContainsFunc(tops, func(top string) bool { return imported[top] }))
	if identifier.MatchString(name) && (!looksLikeRoot || imported[name] && !slices.Contains(tops, name)) {
		c.addModule(name)
		return c.addAll(name, dir, found)
	}
	found = slices.DeleteFunc(found, func(file string) bool { return !slices.Contains(tops, topOf(file)) })
	c.addPackagesOf(found)
	return c.addAll("", dir, found)
}

// AddInstalled adds a folder that an installer filled, leaving out its scripts.
func (c *Code) AddInstalled(dir string) error {
	var files []string
	err := filepath.WalkDir(dir, func(file string, entry os.DirEntry, err error) error {
		rel, _ := filepath.Rel(dir, file)
		if err == nil && !entry.IsDir() && !slices.Contains([]string{"bin", ".lock"}, topOf(rel)) &&
			path.Ext(rel) != ".pyc" && entry.Name() != "RECORD" { // RECORD hashes scripts that name the build folder
			files = append(files, rel)
		}
		return err
	})
	return errors.Join(err, c.addAll("", dir, files))
}

// Packages lists the top-level packages among the files.
func (c *Code) Packages() []string {
	var listed Code
	listed.addPackagesOf(slices.Sorted(maps.Keys(c.Files)))
	return listed.Modules
}

// addPackagesOf marks packages for import. Loose modules are left to the job's own imports: some are scripts.
func (c *Code) addPackagesOf(files []string) {
	for _, file := range files {
		if top := topOf(file); file == top+"/__init__.py" && !slices.Contains([]string{"test", "tests", "docs", "examples"}, top) {
			c.addModule(top)
		}
	}
}

func (c *Code) addBundle(ctx context.Context, bundle string) error {
	var names []string
	var mu sync.Mutex
	if err := archive.Walk(ctx, bundle, func(entry archive.Entry) error {
		mu.Lock()
		defer mu.Unlock()
		names = append(names, entry.Name)
		return nil
	}); err != nil {
		return err
	}
	slices.Sort(names)
	if i := slices.IndexFunc(names, isNative); i >= 0 {
		return fault.Environment("%s holds native code (%s), which Python cannot load from a zip", bundle, names[i]).For(topOf(names[i])).
			WithFix("list that package in the dependency file instead, with format uv or conda")
	}
	c.Bundles = append(c.Bundles, bundle)
	c.addPackagesOf(names)
	return nil
}

func (c *Code) sweep(dir string) ([]string, error) {
	found, err := sweep.Folder(dir)
	for _, key := range found.Keys {
		c.Keys = append(c.Keys, filepath.Join(dir, key))
	}
	return found.Files, err
}

func (c *Code) addAll(under, dir string, files []string) error {
	for _, file := range files {
		if err := c.add(path.Join(under, file), filepath.Join(dir, file)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Code) add(name, file string) error {
	if other, taken := c.Files[name]; taken && !sameBytes(other, file) {
		return fault.Input("%s and %s would both be shipped as %s", other, file, name).WithFix("rename one, or leave it out of py-files")
	}
	c.Files[name] = file
	return nil
}

func (c *Code) addModule(name string) {
	if identifier.MatchString(name) && !slices.Contains(c.Modules, name) {
		c.Modules = append(c.Modules, name)
	}
}

// Drop leaves out a top-level module that reaches the executors another way.
func (c *Code) Drop(top string) {
	maps.DeleteFunc(c.Files, func(name, _ string) bool { return topOf(name) == top })
	c.Followed = slices.DeleteFunc(c.Followed, func(name string) bool { return name == top })
}

// Tops lists the top-level modules and packages.
func (c *Code) Tops() []string { return topLevel(slices.Collect(maps.Keys(c.Files))) }

// Move takes a top-level module out, and writes it into a folder such as site-packages.
func (c *Code) Move(top, dir string) error {
	for name, file := range c.Files {
		if topOf(name) != top {
			continue
		}
		if err := sweep.CopyFile(file, filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("copying %s: %w", name, err)
		}
	}
	c.Drop(top)
	return nil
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

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func sameBytes(a, b string) bool {
	first, errA := os.ReadFile(a)
	second, errB := os.ReadFile(b)
	return errA == nil && errB == nil && slices.Equal(first, second)
}
