package owncode

import (
	"fmt"
	"slices"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/source/checkout"
)

// Placement says how each part of the job's own code travels. The zip is preferred, because a change to the code
// then leaves the environment's bytes as they were.
type Placement struct {
	Zipped Code
	// Embedded is copied into the environment.
	Embedded Code
	// InstallPackage is true when the project's own package is installed in the environment.
	InstallPackage bool
	Notes          []string
}

// Place divides the code, and the unpacked wheel of the project's own package, between the zip and the environment.
func Place(code, wheel Code, hasEnvironment bool) Placement {
	var p Placement
	replaced, rest := code.split(wheel.Tops())
	named := replaced.only(code.Named) // the build backend may have left these out
	rest.Modules = slices.Concat(rest.Modules, packagesAmong(wheel.names()))
	if reason := wheel.with(named).whyNotZipped(); reason != "" && hasEnvironment {
		p.InstallPackage, p.Embedded = true, named
		p.Notes = append(p.Notes, "the project's own package is installed in the environment, because it "+reason)
	} else {
		rest = rest.with(wheel).with(named)
	}
	if p.Zipped = rest; !hasEnvironment {
		return p
	}
	var tops []string
	for _, obstacle := range rest.Obstacles() {
		tops = append(tops, obstacle.Tops...)
		p.Notes = append(p.Notes, fmt.Sprintf("%s is installed in the environment, because it %s", obstacle.Package, obstacle.Reason))
	}
	embedded, zipped := rest.split(tops)
	p.Zipped, p.Embedded = zipped, embedded.with(p.Embedded)
	return p
}

func (c Code) only(names []string) Code {
	chosen := Code{Files: map[string]checkout.File{}}
	for _, name := range names {
		if file, ok := c.Files[name]; ok {
			chosen.Files[name] = file
		}
	}
	return chosen
}

func (c Code) whyNotZipped() string {
	if obstacles := c.Obstacles(); len(obstacles) > 0 {
		return obstacles[0].Reason
	}
	if c.needsMetadata() {
		return "relies on installed metadata"
	}
	return ""
}

// Unshadowed leaves out the followed modules that Python would take from the environment: those that a path
// requirement has installed, and folders without __init__.py that are named like an installed package.
func (c Code) Unshadowed(fromPaths []string, isInstalled func(top string) bool) Code {
	shadowed := slices.DeleteFunc(slices.Clone(c.Followed), func(top string) bool {
		_, isPackage := c.Files[top+"/__init__.py"]
		_, isModule := c.Files[top+".py"]
		return !slices.Contains(fromPaths, top) && (isPackage || isModule || !isInstalled(top))
	})
	_, others := c.split(shadowed)
	return others
}

// Beside gives the code together with installed dependencies, for one zip.
func (c Code) Beside(dependencies Code) (Code, error) {
	for name, installed := range dependencies.Files {
		if own, ok := c.Files[name]; ok && c.text(name) != dependencies.text(name) {
			return c, fault.Input("%s and a dependency's %s would be shipped under one name", own.Path, installed.Path).
				WithFix("rename yours, or use format uv")
		}
	}
	return c.with(dependencies), nil
}

// OwnTops lists the top-level modules that the user named or the job imports.
func (c Code) OwnTops() []string {
	own := slices.Sorted(slices.Values(slices.Concat(c.Modules, c.Followed)))
	return slices.DeleteFunc(c.Tops(), func(top string) bool {
		_, isOwn := slices.BinarySearch(own, top)
		return !isOwn
	})
}
