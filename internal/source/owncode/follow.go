package owncode

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/cluster"
)

// followImports gives find each module that the code imports, and those that the files which it adds import in turn.
func (c *collector) followImports(find func(module string) error) error {
	for seen := map[string]bool{}; len(c.wanted) > 0; c.wanted = c.wanted[1:] {
		if module := c.wanted[0]; !seen[module] {
			seen[module] = true
			if err := find(module); err != nil {
				return err
			}
		}
	}
	return nil
}

// addFromProject adds a module that lies beside an app, in the project folder or in its src folder.
// A laptop finds it there, and an executor would not.
func (c *collector) addFromProject(module string) error {
	if top := topOf(module); !c.tops[top] {
		if err := c.addTop(top, c.locate(module)); err != nil {
			return err
		}
	}
	return c.restore(module)
}

// locate gives the top-level file or folder that Python would import the module from, or "".
func (c *collector) locate(module string) string {
	top := topOf(module)
	var roots []string
	for _, app := range c.Apps {
		roots = append(roots, filepath.Dir(app.Path))
	}
	// Only a script's own folder comes before the standard library.
	builtIn := slices.Contains(standardModules, top) || cluster.AlwaysProvides(top)
	if !builtIn {
		roots = append(roots, c.Dir, filepath.Join(c.Dir, "src"))
	}
	roots = slices.DeleteFunc(roots, func(root string) bool { // a project of its own is installed, not imported
		return exists(root, top, "pyproject.toml") || exists(root, top, "setup.py")
	})
	for _, root := range roots {
		if exists(root, top, "__init__.py") {
			return filepath.Join(root, top)
		} else if exists(root, top+".py") {
			return filepath.Join(root, top+".py")
		}
	}
	// A folder without __init__.py comes last, and counts only if it holds the module that is imported.
	for _, root := range roots {
		for inner := module; !builtIn && inner != top; inner = filepath.Dir(inner) {
			if exists(root, inner+".py") || exists(root, inner, "__init__.py") {
				return filepath.Join(root, top)
			}
		}
	}
	return ""
}

func (c *collector) addTop(top, place string) error {
	if place == "" {
		return nil
	}
	c.code.Followed, c.tops[top] = append(c.code.Followed, top), true
	if strings.HasSuffix(place, ".py") {
		return c.add(top+".py", place)
	}
	c.folders[place] = top
	listing, err := c.Reader.ListEntry(filepath.Dir(place), top)
	if err != nil {
		return err
	}
	return c.addListing("", filepath.Dir(place), listing)
}

func exists(elem ...string) bool {
	_, err := os.Stat(filepath.Join(elem...))
	return err == nil
}
