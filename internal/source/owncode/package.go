package owncode

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/source/checkout"
)

// versionPlugIns take a package's version from git's tags.
var versionPlugIns = []string{"setuptools_scm", "setuptools-scm", "use_scm_version", "hatch-vcs"}

// PackageSource gathers the folder of a local package, req.Dir, for its build backend. req.Apps are all of the job's
// files that may import from it. It also gives what was left out of the packages in it.
func PackageSource(req Request) (Code, []checkout.Omission, error) {
	c := newCollector(req)
	c.folders[req.Dir] = ""
	listing, err := c.Reader.List(req.Dir)
	if err != nil {
		return Code{}, nil, err
	}
	if err := c.addListing("", req.Dir, listing); err != nil {
		return Code{}, nil, err
	}
	for _, named := range req.Files {
		if err := c.addNamed(named); err != nil {
			return Code{}, nil, err
		}
	}
	if err := c.followImports(c.restoreInPackage); err != nil {
		return Code{}, nil, err
	}
	// Which folders the wheel will hold is not known yet, so those that look like packages count.
	likely := slices.DeleteFunc(c.code.names(), func(name string) bool {
		return !strings.HasPrefix(name, "src/") && (path.Base(name) != "__init__.py" || slices.Contains(notTheJob, topOf(name)))
	})
	return c.code, c.omissions("src/", likely), c.addVersion()
}

func (c *collector) restoreInPackage(module string) error {
	if err := c.restore(module); err != nil {
		return err
	}
	return c.restore("src/" + module)
}

// addVersion stands in for .git, as `git archive` would. The build gets no .git, which holds the workflow's token.
func (c *collector) addVersion() (err error) {
	const name = ".git_archival.txt"
	config := c.code.text("pyproject.toml") + c.code.text("setup.py") + c.code.text("setup.cfg")
	if !slices.ContainsFunc(versionPlugIns, func(plugIn string) bool { return strings.Contains(config, plugIn) }) {
		return nil
	}
	if version := checkout.Version(c.Dir); version != "" {
		c.code.Files[name], err = c.Reader.Add(filepath.Join(c.Dir, name), strings.NewReader(version), false)
	}
	return err
}

// MayNeedInstall judges a package by its source folder, before any wheel of it is built.
func (c Code) MayNeedInstall() bool {
	compiled := slices.ContainsFunc(c.names(), func(name string) bool {
		return slices.Contains([]string{".c", ".cc", ".cpp", ".pyx", ".rs", ".f90"}, path.Ext(name))
	})
	config := c.text("pyproject.toml")
	plugIns := strings.Contains(config, "entry-points") || strings.Contains(config, "poetry.plugins")
	return compiled || plugIns || c.needsMetadata() || len(c.Obstacles()) > 0
}
