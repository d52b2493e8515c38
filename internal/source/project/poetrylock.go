package project

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

type poetryPackage struct {
	Name, Version  string
	PythonVersions string `toml:"python-versions"`
	Markers        any
	Files          []struct{ Hash string }
	Dependencies   map[string]any
	Source         struct {
		Type, URL, Reference, Subdirectory string
		Commit                             string `toml:"resolved_reference"`
	}
}

// readPoetryLock reads the project, and takes as pins the locked packages that its requirements can reach.
func (r *reader) readPoetryLock(path string) error {
	if err := r.readPyprojectFile(filepath.Join(r.Dir, pyprojectName)); err != nil {
		return err
	}
	var lock struct {
		Package  []poetryPackage
		Metadata struct {
			Files map[string][]struct{ Hash string } // where the oldest format keeps hashes
		}
	}
	file := &pyproject{path: path}
	var err error
	if file.text, err = r.text.toml(path, &lock); err != nil {
		return err
	}
	byName := map[string][]poetryPackage{}
	for _, pkg := range lock.Package {
		pkg.Files = append(pkg.Files, lock.Metadata.Files[pkg.Name]...)
		byName[manifest.Normalize(pkg.Name)] = append(byName[manifest.Normalize(pkg.Name)], pkg)
	}
	r.Lock = &Lock{Kind: PoetryLock, File: path}
	var queue []string
	for _, req := range r.Requirements {
		queue = append(queue, req.Name)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		versions := byName[queue[0]]
		delete(byName, queue[0])
		for _, pkg := range versions {
			pin, err := r.poetryPin(pkg, len(versions) > 1, file)
			if err != nil {
				return err
			}
			r.Lock.Pins = append(r.Lock.Pins, pin)
			for _, name := range keys(pkg.Dependencies) {
				queue = append(queue, manifest.Normalize(name))
			}
		}
	}
	return nil
}

var extraMarker = regexp.MustCompile(`extra [=!]= "[^"]*"`)

func (r *reader) poetryPin(pkg poetryPackage, oneOfSeveral bool, file *pyproject) (Requirement, error) {
	pin := Requirement{Name: manifest.Normalize(pkg.Name), Specifier: "==" + pkg.Version, Where: file.lineOf(pkg.Name)}
	marker, _ := pkg.Markers.(string)
	if byGroup, ok := pkg.Markers.(map[string]any); ok {
		marker = text(byGroup, "main")
	}
	pin.Marker = extraMarker.ReplaceAllStringFunc(marker, func(test string) string {
		chosen := slices.ContainsFunc(r.Extras, func(extra string) bool { return strings.HasSuffix(test, `"`+manifest.Normalize(extra)+`"`) })
		if chosen == strings.Contains(test, "==") {
			return `python_version >= "3"`
		}
		return `python_version < "3"`
	})
	if oneOfSeveral && pin.Marker == "" {
		pin.Marker = pythonMarker(pkg.PythonVersions)
	}
	for _, each := range pkg.Files {
		pin.Hashes = append(pin.Hashes, each.Hash)
	}
	source := map[string]any{"subdirectory": pkg.Source.Subdirectory}
	switch pkg.Source.Type {
	case "":
		return pin, nil
	case "legacy":
		pin.Index = pkg.Source.Reference
		return pin, nil
	case "git":
		source["git"], source["rev"] = pkg.Source.URL, pkg.Source.Commit
	default:
		source["url"] = pkg.Source.URL
	}
	return pin, r.setLocation(&pin, sourceLocation(source), r.Dir)
}
