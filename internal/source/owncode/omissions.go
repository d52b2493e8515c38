package owncode

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/source/checkout"
)

var moduleFile = regexp.MustCompile(`^([^.]*?)(?:/__init__)?(?:\.py|(?:\.[\w-]+)?\.so)$`)

func (c *collector) omit(name string, omission checkout.Omission) {
	c.omitted[name] = omission
	if omission.Reason != checkout.Ignored && omission.Reason != checkout.Outside {
		return
	}
	if omission.IsDir {
		c.omittedModules[name] = append(c.omittedModules[name], name)
	} else if parts := moduleFile.FindStringSubmatch(name); parts != nil {
		c.omittedModules[parts[1]] = append(c.omittedModules[parts[1]], name)
	}
}

// restore ships the omitted files that importing the module would load, such as generated code that git ignores.
func (c *collector) restore(module string) error {
	loaded := ""
	for part := range strings.SplitSeq(module, "/") {
		// Opening a folder may add its __init__.py to the list.
		for loaded = path.Join(loaded, part); len(c.omittedModules[loaded]) > 0; {
			name := c.omittedModules[loaded][0]
			c.omittedModules[loaded] = c.omittedModules[loaded][1:]
			if err := c.restoreOne(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) restoreOne(name string) error {
	omission, ok := c.omitted[name]
	delete(c.omitted, name)
	if !ok {
		return nil
	} else if !omission.IsDir {
		return c.add(name, omission.Path)
	}
	listing, err := c.Reader.ListOmitted(omission)
	if err != nil {
		return err
	}
	return c.addListing(name, omission.Path, listing)
}

// addNamed ships a file or folder of the files option at its place, whatever would have left it out.
func (c *collector) addNamed(named string) error {
	info, err := os.Stat(named)
	if err != nil {
		return fault.Input("files: %w", err).WithFix("give its path from the working folder or, in sparkpack.toml, from that file's")
	}
	name, ok := c.nameOf(named)
	if !ok {
		return nil
	}
	for above := name; above != "."; above = path.Dir(above) {
		delete(c.omitted, above)
	}
	if !info.IsDir() {
		c.code.Named = append(c.code.Named, name)
		return c.add(name, named)
	}
	listing, err := c.Reader.List(named)
	if err != nil {
		return err
	}
	for _, file := range listing.Files {
		c.code.Named = append(c.code.Named, path.Join(name, file))
	}
	return c.addListing(name, named, listing)
}

// nameOf is the name that a path is shipped as: its place in the innermost shipped folder, or else in the project.
func (c *collector) nameOf(named string) (string, bool) {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(c.folders))) {
		if name, ok := checkout.Below(dir, named); ok {
			return path.Join(c.folders[dir], name), true
		}
	}
	if name, ok := checkout.Below(filepath.Join(c.Dir, "src"), named); ok {
		return name, true
	}
	return checkout.Below(c.Dir, named)
}

// omissions lists what is left out of the top-level folders that hold shipped files, each of which is named without prefix.
func (c *collector) omissions(prefix string, shipped []string) (omissions []checkout.Omission) {
	tops := map[string]bool{}
	for _, name := range shipped {
		tops[topOf(strings.TrimPrefix(name, prefix))] = true
	}
	for _, name := range slices.Sorted(maps.Keys(c.omitted)) {
		if tops[topOf(strings.TrimPrefix(name, prefix))] {
			omissions = append(omissions, c.omitted[name])
		}
	}
	return omissions
}
