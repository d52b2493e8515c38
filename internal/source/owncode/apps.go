package owncode

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/source/checkout"
)

var (
	sparkStart = regexp.MustCompile(`(?m)^[^#\n]*(SparkSession[\s\\]*\.builder|SparkSession\(|SparkContext(\(|\.getOrCreate)|import pyspark\.pandas)`)
	notAnApp   = regexp.MustCompile(`^(\..*|test_.*|.*_test|tests?|conftest|setup|noxfile|__init__)\.py$`)
)

// ReadScripts reads Python files that an option names.
func ReadScripts(reader *checkout.Reader, option string, scripts ...string) ([]checkout.File, error) {
	for _, script := range scripts {
		if info, err := os.Stat(script); errors.Is(err, fs.ErrNotExist) {
			return nil, fault.Input("%s: %s does not exist", option, script).
				WithFix("give its path from the working folder or, in sparkpack.toml, from that file's")
		} else if err != nil {
			return nil, fault.Input("%s: %w", option, err)
		} else if info.IsDir() || filepath.Ext(script) != ".py" {
			return nil, fault.Input("%s: %s is not a .py file", option, script).WithFix("name a script as you would give it to spark-submit")
		}
	}
	return reader.Files(scripts...)
}

// FindApps lists the scripts in dir that start Spark, themselves or through the modules beside them,
// and that no other script imports.
func FindApps(reader *checkout.Reader, dir, test string) (apps []checkout.File) {
	entries, _ := os.ReadDir(dir)
	var scripts []checkout.File
	imported := map[string]bool{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) != ".py" || notAnApp.MatchString(entry.Name()) || sameFile(path, test) {
			continue
		}
		if script, err := reader.File(path); err == nil {
			others := topsImportedBy(script)
			delete(others, topOf(entry.Name()))
			maps.Copy(imported, others)
			scripts = append(scripts, script)
		}
	}
	for _, script := range scripts {
		if !imported[topOf(filepath.Base(script.Path))] && reachesSpark(reader, dir, script) {
			apps = append(apps, script)
		}
	}
	return apps
}

func reachesSpark(reader *checkout.Reader, dir string, script checkout.File) bool {
	if startsSpark(script) {
		return true
	}
	code, _, _ := Collect(Request{Reader: reader, Dir: dir, Apps: []checkout.File{script}})
	return slices.ContainsFunc(slices.Collect(maps.Values(code.Files)), startsSpark)
}

func startsSpark(file checkout.File) bool {
	text := source(file)
	return strings.Contains(text, "park") && sparkStart.MatchString(text)
}
