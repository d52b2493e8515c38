package relocate

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// leftovers are what installers keep for their own use, and what Added replaces. They hold times and paths of this machine.
var leftovers = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`\.lock`, `\.gitignore`, `\.messages\.txt`, `\.condarc`, `\.mambarc`, `condarc`, `condarc\.d`, `pip\.conf`, `CACHEDIR\.TAG`,
	`bin/(?:[Aa]ctivate|deactivate|pydoc)\.(?:bat|csh|fish|nu|ps1|xsh)`, `bin/activate`,
}, "|") + `)$`)

// baseFolders are where a base environment keeps downloads and other environments.
var baseFolders = []string{"pkgs", "envs", "conda-bld"}

// Omits says whether a file or folder of the prefix stays behind whatever the options are.
func (e *Environment) Omits(name string) bool {
	folder, base := path.Dir(name), path.Base(name)
	switch {
	case folder == "." || folder == "bin":
		return leftovers.MatchString(name) || e.conda && slices.Contains(baseFolders, name)
	case folder == "conda-meta":
		return e.origins.condaRecords[name] == nil
	case slices.Contains(e.sitePackages, folder):
		return base == HookFile || base == HookStarter
	case !strings.HasSuffix(folder, ".dist-info"):
		return false
	case base == "direct_url.json":
		origin, _ := os.ReadFile(filepath.Join(e.dir, name)) // packing reports a file that cannot be read
		return bytes.Contains(origin, []byte(`file://`))
	}
	return base == "uv_cache.json" || base == "uv_build.json"
}

// tidier gives the function that takes this machine out of an installer's file, or nil for any other file.
func (e *Environment) tidier(name string) func([]byte) []byte {
	folder := path.Dir(name)
	switch {
	case name == "pyvenv.cfg":
		return e.tidyVenvConfig
	case folder == "conda-meta":
		return func([]byte) []byte { return e.origins.condaRecords[name] }
	case path.Base(name) == "RECORD" && slices.Contains(e.sitePackages, path.Dir(folder)):
		return func(data []byte) []byte { return e.tidyRecord(folder, data) }
	case path.Ext(name) == ".pth" && slices.Contains(e.sitePackages, folder):
		return func(data []byte) []byte { return e.checkPaths(name, data) }
	}
	return nil
}

// tidyRecord drops the hashes that depend on the prefix, which the format allows, and the files that are never shipped.
func (e *Environment) tidyRecord(distInfo string, data []byte) []byte {
	rows := recordRows(data)
	if rows == nil {
		return data
	}
	rows = slices.DeleteFunc(rows, func(row []string) bool {
		return strings.Contains(row[0], "__pycache__/") || e.Omits(path.Join(path.Dir(distInfo), row[0]))
	})
	for _, row := range rows {
		if _, verbatim := e.origins.sizes[path.Join(path.Dir(distInfo), row[0])]; !verbatim {
			row[1], row[2] = "", ""
		}
	}
	slices.SortFunc(rows, slices.Compare)
	var tidied bytes.Buffer
	_ = csv.NewWriter(&tidied).WriteAll(rows) // a buffer takes anything
	return tidied.Bytes()
}

// tidyVenvConfig drops how the venv was made, and says what it needs of a node.
func (e *Environment) tidyVenvConfig(data []byte) []byte {
	var tidied []byte
	for line := range bytes.Lines(data) {
		key, value, _ := strings.Cut(string(line), "=")
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
		case key == "command" || key == "prompt":
			continue
		case key == "home":
			e.remarkOnBase(value)
		case key == "include-system-site-packages" && strings.EqualFold(value, "true"):
			e.remember(&e.warnings, "This venv also uses the packages of the Python that it was made from, which are not shipped.")
		}
		tidied = append(tidied, line...)
	}
	return tidied
}

// personalFolder matches where pyenv, uv and conda put a user's own Python.
var personalFolder = regexp.MustCompile(`^/(?:home|root|Users|tmp)/|/\.`)

func (e *Environment) remarkOnBase(home string) {
	text := fmt.Sprintf("A venv holds no Python of its own: every node needs the same version in %s.", home)
	if personalFolder.MatchString(home) {
		e.remember(&e.warnings, text+" Nodes seldom have that folder; sparkpack build ships the interpreter too.")
	} else {
		e.remember(&e.notes, text)
	}
}

func (e *Environment) checkPaths(name string, data []byte) []byte {
	for line := range strings.Lines(string(data)) {
		inside := func(prefix string) bool { return strings.HasPrefix(strings.TrimSpace(line)+"/", prefix+"/") }
		if path.IsAbs(line) && !inside(Anchor) && !slices.ContainsFunc(e.prefixes, inside) {
			e.remember(&e.outsidePaths, path.Base(name))
		}
	}
	return data
}
