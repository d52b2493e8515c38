package owncode

import (
	"archive/zip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/source/checkout"
)

// Request says which code to collect.
type Request struct {
	Reader *checkout.Reader
	// Dir is the project folder.
	Dir  string
	Apps []checkout.File
	// PyFiles and Files are the options of those names.
	PyFiles, Files []string
}

// Collect gathers what the options name, and the modules in the project that those and the apps import.
// It also gives what was left out of the shipped folders.
func Collect(req Request) (Code, []checkout.Omission, error) {
	c := newCollector(req)
	for _, entry := range req.PyFiles {
		if err := c.addPyFile(filepath.Clean(entry)); err != nil {
			return Code{}, nil, err
		}
	}
	if err := c.followImports(c.addFromProject); err != nil {
		return Code{}, nil, err
	}
	for _, named := range req.Files {
		if err := c.addNamed(named); err != nil {
			return Code{}, nil, err
		}
	}
	// A named file may import more.
	err := c.followImports(c.addFromProject)
	return c.code, c.omissions("", c.code.names()), err
}

// collector fills in a Code.
type collector struct {
	Request
	code    Code
	tops    map[string]bool
	folders map[string]string            // each shipped folder's name, by its path
	omitted map[string]checkout.Omission // by the name that it would be shipped as
	// omittedModules are the names of omitted files that Python could import, by their module's path.
	omittedModules map[string][]string
	// wanted are the imports that have not been followed yet.
	wanted []string
}

func newCollector(req Request) *collector {
	c := &collector{
		Request: req, code: Code{Files: map[string]checkout.File{}}, tops: map[string]bool{},
		folders: map[string]string{}, omitted: map[string]checkout.Omission{}, omittedModules: map[string][]string{},
	}
	for _, app := range req.Apps {
		c.wanted = append(c.wanted, importsOf("", app)...)
	}
	return c
}

func (c *collector) add(name, source string) error {
	file, err := c.Reader.File(source)
	if err != nil {
		return err
	}
	if other, taken := c.code.Files[name]; taken && other.SHA256 != file.SHA256 {
		return fault.Input("%s and %s would both be shipped as %s", other.Path, source, name).
			WithFix("rename one, or leave it out of py-files")
	}
	c.code.Files[name], c.tops[topOf(name)] = file, true
	c.wanted = append(c.wanted, importsOf(name, file)...)
	return nil
}

// addListing adds what dir holds, below the name under.
func (c *collector) addListing(under, dir string, listing checkout.Listing) error {
	for _, omission := range listing.Omissions {
		c.omit(path.Join(under, omission.Name), omission)
	}
	for _, name := range listing.Files {
		if err := c.add(path.Join(under, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) addModules(names ...string) {
	for _, name := range names {
		if identifier.MatchString(name) && !slices.Contains(c.code.Modules, name) {
			c.code.Modules, c.tops[name] = append(c.code.Modules, name), true
		}
	}
}

func (c *collector) addPyFile(entry string) error {
	info, err := os.Stat(entry)
	if err != nil {
		return fault.Input("py-files: %w", err).WithFix("name a module, a package, a source folder, a zip or an egg")
	}
	absolute, _ := filepath.Abs(entry)
	name := filepath.Base(absolute)
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case info.IsDir():
		return c.addFolder(entry, name)
	case extension == ".py":
		if !slices.ContainsFunc(c.Apps, func(app checkout.File) bool { return sameFile(app.Path, entry) }) {
			c.addModules(strings.TrimSuffix(name, ".py"))
		}
		return c.add(name, entry)
	case extension == ".zip", extension == ".egg", extension == ".whl":
		return c.addBundle(entry)
	}
	return fault.Input("py-files: %s is not Python code", entry).WithFix("name it with the files option")
}

// addFolder adds a package under its own name, or else a source root's contents at the top.
func (c *collector) addFolder(dir, name string) error {
	listing, err := c.Reader.List(dir)
	if err != nil {
		return err
	}
	tops, hasInit := topLevel(listing.Files), slices.Contains(listing.Files, "__init__.py")
	if len(tops) == 0 && !hasInit {
		return fault.Input("py-files: %s holds no Python code that can be shipped", dir).
			WithFix("name a folder with .py files that git does not ignore, or name each file")
	}
	imported, err := c.importedBy(dir, listing.Files)
	if err != nil {
		return err
	}
	looksLikeRoot := name == "src" || !hasInit && (name == "lib" || name == "python" || sameFile(dir, c.Dir) ||
		slices.ContainsFunc(tops, func(top string) bool { return imported[top] }))
	if identifier.MatchString(name) && (!looksLikeRoot || imported[name] && !slices.Contains(tops, name)) {
		c.folders[dir] = name
		c.addModules(name)
		return c.addListing(name, dir, listing)
	}
	listing.Files = slices.DeleteFunc(listing.Files, func(file string) bool {
		_, isCode := slices.BinarySearch(tops, topOf(file))
		return !isCode
	})
	c.folders[dir] = ""
	c.addModules(packagesAmong(listing.Files)...)
	return c.addListing("", dir, listing)
}

// importedBy gives the top-level modules that the apps, or the Python files of a folder, import.
func (c *collector) importedBy(dir string, names []string) (map[string]bool, error) {
	files := slices.Clone(c.Apps)
	for _, name := range names {
		if path.Ext(name) == ".py" {
			file, err := c.Reader.File(filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return topsImportedBy(files...), nil
}

func topsImportedBy(files ...checkout.File) map[string]bool {
	imported := map[string]bool{}
	for _, file := range files {
		for _, module := range importsOf("../..", file) { // from there, a relative import names no module
			imported[topOf(module)] = true
		}
	}
	return imported
}

func (c *collector) addBundle(bundle string) error {
	file, err := c.Reader.File(bundle)
	if err != nil {
		return err
	}
	contents, err := zip.OpenReader(file.Copy)
	if err != nil {
		return fault.Input("py-files: %s is not a whole zip: %w", bundle, err).WithFix("make or download it again")
	}
	defer contents.Close()
	var names []string
	for _, member := range contents.File {
		if names = append(names, path.Clean(member.Name)); isNative(member.Name) {
			return fault.Environment("%s holds native code (%s), which Python cannot load from a zip", bundle, member.Name).
				For(topOf(member.Name)).WithFix("list that package in the dependency file instead, with format uv or conda")
		}
	}
	slices.Sort(names)
	c.code.Bundles = append(c.code.Bundles, file)
	c.addModules(packagesAmong(names)...)
	return nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
