package inventory

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// distribution is a Python distribution, known by its .dist-info or .egg-info.
type distribution struct {
	Package
	record   string // the .dist-info or .egg-info, relative to the prefix
	editable bool
}

var leadingName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]*`)

func isDistRecord(name string) bool {
	return strings.HasSuffix(name, ".dist-info") || strings.HasSuffix(name, ".egg-info")
}

func distOfRecord(record string) string {
	name, _, _ := strings.Cut(strings.TrimSuffix(path.Base(record), path.Ext(record)), "-")
	return manifest.Normalize(name)
}

func readDistributions(tree fs.FS, site string) ([]distribution, error) {
	entries, err := fs.ReadDir(tree, site)
	if err != nil {
		return nil, err
	}
	var dists []distribution
	for _, entry := range entries {
		if !isDistRecord(entry.Name()) {
			continue
		}
		record := path.Join(site, entry.Name())
		metadata := record // an .egg-info may be a single file
		if strings.HasSuffix(record, ".dist-info") {
			metadata = path.Join(record, "METADATA")
		} else if entry.IsDir() {
			metadata = path.Join(record, "PKG-INFO")
		}
		data, err := fs.ReadFile(tree, metadata)
		if errors.Is(err, fs.ErrNotExist) {
			continue // what an uninstaller left behind
		} else if err != nil {
			return nil, err
		}
		dists = append(dists, describeDistribution(tree, record, parseFields(data)))
	}
	return dists, nil
}

func describeDistribution(tree fs.FS, record string, metadata fields) distribution {
	// All but the metadata is optional.
	optional := func(name string) []byte {
		data, _ := fs.ReadFile(tree, path.Join(record, name))
		return data
	}
	dist := distribution{record: record}
	dist.Name = cmp.Or(metadata.first("name"), distOfRecord(record))
	dist.Dist = manifest.Normalize(dist.Name)
	dist.Version = metadata.first("version")
	dist.Source = manifest.SourcePyPI
	dist.License = metadata.license()
	dist.Tags = parseFields(optional("WHEEL"))["tag"]
	dist.Requested = optional("REQUESTED") != nil
	dist.RequiresDist = metadata["requires-dist"]
	for _, requirement := range dist.RequiresDist {
		name := manifest.Normalize(leadingName.FindString(requirement))
		if _, marker, _ := strings.Cut(requirement, ";"); strings.Contains(marker, "extra") {
			dist.Extras = append(dist.Extras, name)
		} else {
			dist.Requires = append(dist.Requires, name)
		}
	}
	var origin struct {
		DirInfo struct{ Editable bool } `json:"dir_info"`
	}
	dist.editable = json.Unmarshal(optional("direct_url.json"), &origin) == nil && origin.DirInfo.Editable
	return dist
}

// installed lists the distribution's files that exist, and adds up their size.
func (d distribution) installed(tree fs.FS, prefix string) (files []string, size int64) {
	base, list := path.Dir(d.record), "RECORD"
	if strings.HasSuffix(d.record, ".egg-info") {
		base, list = d.record, "installed-files.txt"
	}
	data, _ := fs.ReadFile(tree, path.Join(d.record, list)) // a system package may have none
	reader := csv.NewReader(bytes.NewReader(data))
	reader.FieldsPerRecord, reader.LazyQuotes = -1, true
	rows, _ := reader.ReadAll() // with these settings, any bytes parse
	seen := map[string]bool{}
	for _, row := range rows {
		file := path.Join(base, row[0])
		if seen[file] || !filepath.IsLocal(file) {
			continue
		}
		seen[file] = true
		// One system call a file, where going through tree costs one for each folder on the way.
		if info, err := os.Lstat(filepath.Join(prefix, file)); err == nil && !info.IsDir() {
			files = append(files, file)
			size += info.Size()
		}
	}
	return files, size
}

// fields holds the first line of each header of a metadata file, by lower-case name.
// Published metadata breaks the rules that net/mail enforces.
type fields map[string][]string

func parseFields(data []byte) fields {
	parsed := fields{}
	for line := range bytes.Lines(data) {
		text := strings.TrimRight(string(line), "\r\n")
		if text == "" {
			break
		}
		if name, value, found := strings.Cut(text, ":"); found && text[0] != ' ' && text[0] != '\t' {
			name = strings.ToLower(name)
			parsed[name] = append(parsed[name], strings.TrimSpace(value))
		}
	}
	return parsed
}

func (f fields) first(name string) string {
	if len(f[name]) == 0 {
		return ""
	}
	return f[name][0]
}

// license prefers the SPDX expression. The free-text field often holds a whole licence.
func (f fields) license() string {
	if expression := f.first("license-expression"); expression != "" {
		return expression
	}
	text := f.first("license")
	if text != "" && text != "UNKNOWN" && len(text) <= 40 && !strings.HasPrefix(text, "Copyright") {
		return text
	}
	for _, classifier := range f["classifier"] {
		if strings.HasPrefix(classifier, "License ::") {
			return classifier[strings.LastIndex(classifier, ":: ")+3:]
		}
	}
	return ""
}
