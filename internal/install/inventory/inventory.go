// Package inventory lists what is really installed in an environment, from the installers' own records.
package inventory

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// Inventory is the content of a prefix, or of a plain site-packages folder. Its methods accept a nil receiver.
type Inventory struct {
	Packages     []Package
	SitePackages string   // relative to the prefix; "." for a plain folder
	Python       string   // as much of the version as the records give
	Editable     []string // packages that only point at a source folder
	// Distributions are the Python distributions by normalised name, whichever installer put them there.
	Distributions map[string]Package

	// FileOwners names the packages that installed each file.
	FileOwners map[string][]string
}

// Package is one installed package.
type Package struct {
	manifest.Package
	Dist  string   // its normalised Python distribution name, if it has one
	Tags  []string // of its wheel
	Files []string // relative to the prefix
	// Requested is true when the installer recorded that someone asked for it by name.
	Requested bool
	// Requires and Extras hold the normalised names of what it depends on: always, and for its extras.
	Requires, Extras []string
	RequiresDist     []string // a distribution's requirements, as its metadata writes them
}

// Read lists the packages in prefix.
func Read(prefix string) (*Inventory, error) {
	root, err := os.OpenRoot(prefix)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	tree := root.FS()

	inv := &Inventory{SitePackages: findSitePackages(tree), FileOwners: map[string][]string{}}
	records, err := readCondaRecords(tree)
	if err != nil {
		return nil, fmt.Errorf("listing the packages in %s: %w", prefix, err)
	}
	dists, err := readDistributions(tree, inv.SitePackages)
	if err != nil {
		return nil, fmt.Errorf("listing the packages in %s: %w", prefix, err)
	}
	inv.Distributions = map[string]Package{}
	for _, dist := range dists {
		inv.Distributions[dist.Dist] = dist.Package
	}
	inv.Packages, dists = reconcile(tree, records, dists)
	for _, dist := range dists {
		pkg := dist.Package
		pkg.Files, pkg.Size = dist.installed(tree, prefix)
		inv.Packages = append(inv.Packages, pkg)
		if dist.editable {
			inv.Editable = append(inv.Editable, pkg.Name)
		}
	}
	links, _ := fs.Glob(tree, path.Join(inv.SitePackages, "*.egg-link")) // the pattern is well formed
	for _, link := range links {
		inv.Editable = append(inv.Editable, strings.TrimSuffix(path.Base(link), ".egg-link"))
	}

	slices.SortFunc(inv.Packages, func(a, b Package) int {
		return cmp.Or(cmp.Compare(manifest.Normalize(a.Name), manifest.Normalize(b.Name)), cmp.Compare(a.Source, b.Source))
	})
	for i := range inv.Packages {
		pkg := &inv.Packages[i]
		pkg.Modules = mainModules(cmp.Or(pkg.Dist, manifest.Normalize(pkg.Name)), importable(tree, inv.SitePackages, pkg.Files))
		for _, file := range pkg.Files {
			inv.FileOwners[file] = append(inv.FileOwners[file], pkg.Name)
		}
	}
	inv.resolveMetapackages()
	inv.Python = inv.pythonVersion(tree)
	return inv, nil
}

func findSitePackages(tree fs.FS) string {
	matches, _ := fs.Glob(tree, "lib*/python3*/site-packages") // the pattern is well formed
	for _, match := range matches {
		// conda links lib/python3.1 to lib/python3.1N.
		if info, err := fs.Lstat(tree, path.Dir(match)); err == nil && info.IsDir() {
			return match
		}
	}
	return "."
}

var (
	venvVersion   = regexp.MustCompile(`(?m)^version(?:_info)?\s*=\s*(\d+(?:\.\d+){1,2})`)
	folderVersion = regexp.MustCompile(`python(3\.\d+)`)
)

func (inv *Inventory) pythonVersion(tree fs.FS) string {
	if python := inv.Find("python"); python != nil && python.Source == manifest.SourceConda {
		return python.Version
	}
	config, _ := fs.ReadFile(tree, "pyvenv.cfg") // only a venv has one
	if match := venvVersion.FindSubmatch(config); match != nil {
		return string(match[1])
	}
	if match := folderVersion.FindStringSubmatch(inv.SitePackages); match != nil {
		return match[1]
	}
	return ""
}
