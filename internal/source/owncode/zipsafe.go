package owncode

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Obstacle is why a package cannot run from a zip.
type Obstacle struct {
	Top    string // the top-level file or folder
	File   string // the file that shows it
	Reason string
	// Certain is false for a package that has data files and looks beside __file__, but was not seen to do so for them.
	Certain bool
}

// Package is the name by which the obstacle is imported.
func (o Obstacle) Package() string { return strings.Split(o.Top, ".")[0] }

var (
	nativeName   = regexp.MustCompile(`\.(so(\.\d+)*|pyd|dylib|dll)$`)
	notData      = regexp.MustCompile(`(?i)(\.(pyi?|pyx|pxd|typed|md|rst|c|h)|/(licen[sc]e|copying|notice|readme|authors)[^/]*|/\.[^/]*)$`)
	besideItself = regexp.MustCompile(`(?m)^[^#\n]*((dirname|Path|abspath|realpath|split|join)\(\s*[\w.]*__file__|__path__\[)`)
	readsOwnInfo = regexp.MustCompile(`(?m)^\s*(from|import) (importlib[._]metadata|importlib import metadata|pkg_resources)`)
	pluginGroup  = regexp.MustCompile(`(?m)^\[([^\]]+)\]`)
)

func isNative(name string) bool { return nativeName.MatchString(name) }

// Obstacles lists the packages that need real files: native code, or data that is opened by path.
func (c *Code) Obstacles() []Obstacle {
	byTop := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		byTop[topOf(name)] = append(byTop[topOf(name)], name)
	}
	var obstacles []Obstacle
	for _, top := range slices.Sorted(maps.Keys(byTop)) {
		if i := slices.IndexFunc(byTop[top], isNative); i >= 0 {
			obstacles = append(obstacles, Obstacle{top, byTop[top][i], fmt.Sprintf("holds native code (%s)", byTop[top][i]), true})
		} else if obstacle, found := c.opensDataByPath(top, byTop[top]); found {
			obstacles = append(obstacles, obstacle)
		}
	}
	return obstacles
}

func (c *Code) opensDataByPath(top string, names []string) (obstacle Obstacle, found bool) {
	isTest := func(name string) bool { return strings.Contains(name, "/tests/") || strings.Contains(name, "/test/") }
	dataNames := map[string]bool{}
	for _, name := range names {
		if !notData.MatchString(name) && !isTest(name) {
			for ; strings.Contains(name, "/") && c.Files[name+"/__init__.py"] == ""; name = path.Dir(name) {
				dataNames[path.Base(name)] = true
			}
		}
	}
	for _, name := range names {
		if len(dataNames) == 0 || isTest(name) {
			continue
		}
		text := source(c.Files[name])
		if linesWith(text, "__file__", "__path__") == "" || !besideItself.MatchString(text) {
			continue
		}
		obstacle, found = Obstacle{Top: top, File: name, Reason: fmt.Sprintf("opens files beside __file__ (%s)", name)}, true
		for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r == '"' || r == '\'' || r == '/' }) {
			obstacle.Certain = obstacle.Certain || dataNames[word]
		}
		if obstacle.Certain {
			break
		}
	}
	return obstacle, found
}

// NeedsMetadata reports whether a built package reads installed metadata, or offers plug-ins through it.
func (c *Code) NeedsMetadata() bool {
	for name, file := range c.Files {
		if strings.HasSuffix(name, ".dist-info/entry_points.txt") {
			text, _ := os.ReadFile(file)
			if slices.ContainsFunc(pluginGroup.FindAllSubmatch(text, -1), func(group [][]byte) bool { return !strings.HasSuffix(string(group[1]), "_scripts") }) {
				return true
			}
		}
		if readsOwnInfo.MatchString(linesWith(source(file), "import")) {
			return true
		}
	}
	return false
}

// MayNeedInstall judges a package by its source folder, before any wheel of it is built.
func MayNeedInstall(dir string) (bool, error) {
	c := &Code{Files: map[string]string{}}
	found, err := c.sweep(dir)
	if err != nil {
		return false, err
	}
	compiled := slices.ContainsFunc(found, func(file string) bool {
		return slices.Contains([]string{".c", ".cc", ".cpp", ".pyx", ".rs", ".f90"}, path.Ext(file))
	})
	config, _ := os.ReadFile(path.Join(dir, "pyproject.toml"))
	plugins := strings.Contains(string(config), "entry-points") || strings.Contains(string(config), "poetry.plugins")
	err = c.addAll("", dir, found)
	return compiled || plugins || c.NeedsMetadata() || len(c.Obstacles()) > 0, err
}
