package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// condaRecord is one file of conda-meta/.
type condaRecord struct {
	Name          string   `json:"name"`
	Version       string   `json:"version"`
	Build         string   `json:"build"`
	Channel       string   `json:"channel"`
	Subdir        string   `json:"subdir"`
	License       string   `json:"license"`
	SHA256        string   `json:"sha256"`
	RequestedSpec string   `json:"requested_spec"`
	Depends       []string `json:"depends"`
	Files         []string `json:"files"`
	PathsData     struct {
		Paths []struct {
			Path   string `json:"_path"`
			Type   string `json:"path_type"`
			SHA256 string `json:"sha256"`
			Size   int64  `json:"size_in_bytes"`
		} `json:"paths"`
	} `json:"paths_data"`
}

func readCondaRecords(tree fs.FS) ([]condaRecord, error) {
	names, err := fs.Glob(tree, "conda-meta/*.json")
	if err != nil {
		return nil, err
	}
	records := make([]condaRecord, len(names))
	for i, name := range names {
		data, err := fs.ReadFile(tree, name)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &records[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return slices.DeleteFunc(records, func(r condaRecord) bool { return r.Name == "" }), nil
}

// CondaDependencies lists the match specs that the conda packages in prefix depend on.
func CondaDependencies(prefix string) (specs []string, err error) {
	records, err := readCondaRecords(os.DirFS(prefix))
	for _, record := range records {
		specs = append(specs, record.Depends...)
	}
	return specs, err
}

// reconcile gives the conda packages that are still installed, and the distributions that conda did not install.
// A wheel installer removes a conda package's files but leaves its record.
func reconcile(tree fs.FS, records []condaRecord, dists []distribution) (conda []Package, wheels []distribution) {
	byRecord := map[string]distribution{}
	for _, dist := range dists {
		byRecord[dist.record] = dist
	}
	fromConda := map[string]bool{}
	for _, record := range records {
		for _, name := range record.distRecords() {
			fromConda[name] = fromConda[name] || !record.reinstalled(tree, name)
		}
	}
	fromWheel := map[string]bool{}
	for _, dist := range dists {
		if !fromConda[dist.record] {
			wheels = append(wheels, dist)
			fromWheel[dist.Dist] = true
		}
	}
	for _, record := range records {
		pkg := record.describe()
		names := record.distRecords()
		for _, name := range names {
			if dist := distOfRecord(name); pkg.Dist == "" || dist == manifest.Normalize(pkg.Name) {
				pkg.Dist = dist
			}
			pkg.Requires = append(pkg.Requires, byRecord[name].Requires...)
		}
		removed := len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return byRecord[name].record != "" })
		if !fromWheel[pkg.Dist] && (!removed || record.hasFilesLeft(tree)) {
			conda = append(conda, pkg)
		}
	}
	return conda, wheels
}

// distRecords lists the .dist-info and .egg-info entries that the package put directly in site-packages.
func (r condaRecord) distRecords() []string {
	var names []string
	for _, file := range r.Files {
		before, after, found := strings.Cut(file, "/site-packages/")
		first, _, _ := strings.Cut(after, "/")
		if name := before + "/site-packages/" + first; found && isDistRecord(first) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// reinstalled reports whether a wheel of the same version has taken the place of the package's distribution.
// What INSTALLER says is no guide, since some conda packages keep the "pip" that built them.
func (r condaRecord) reinstalled(tree fs.FS, distRecord string) bool {
	name := path.Join(distRecord, "INSTALLER")
	data, err := fs.ReadFile(tree, name)
	if err != nil {
		return false
	}
	sum := sha256.Sum256(data)
	for _, file := range r.PathsData.Paths {
		if strings.HasSuffix(file.Path, path.Base(distRecord)+"/INSTALLER") && file.SHA256 != "" {
			return file.SHA256 != hex.EncodeToString(sum[:])
		}
	}
	return false
}

func (r condaRecord) hasFilesLeft(tree fs.FS) bool {
	return slices.ContainsFunc(r.Files, func(file string) bool {
		_, err := fs.Stat(tree, file)
		return err == nil && !strings.HasSuffix(file, ".pyc")
	})
}

func (r condaRecord) describe() Package {
	pkg := Package{
		Package: manifest.Package{
			Name: r.Name, Version: r.Version, Source: manifest.SourceConda, Build: r.Build, License: r.License, SHA256: r.SHA256,
			// Some installers record the channel as an address, which may hold a token.
			Channel: channelName(r.Channel, r.Subdir),
		},
		Files:     r.Files,
		Requested: r.RequestedSpec != "" && r.RequestedSpec != "None",
	}
	for _, file := range r.PathsData.Paths {
		if file.Type != "softlink" { // conda gives a link its target's size
			pkg.Size += file.Size
		}
	}
	for _, spec := range r.Depends {
		pkg.Requires = append(pkg.Requires, manifest.Normalize(leadingName.FindString(spec)))
	}
	return pkg
}

func channelName(channel, subdir string) string {
	if !strings.Contains(channel, "://") {
		return channel
	}
	name := path.Base(strings.TrimSuffix(strings.TrimSuffix(channel, "/"), "/"+subdir))
	return name[strings.LastIndex(name, "@")+1:]
}
