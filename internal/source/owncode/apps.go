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
	"github.com/sparkpack/sparkpack/internal/source/textfile"
)

// These patterns only choose what to ship. What the job really imports, the smoke test reads with Python's own parser.
var (
	importLine  = regexp.MustCompile(`(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\pL\pN_]+)[\pL\pN_.]*[ \t]+import\b|import[ \t]+([^#;\n]+))`)
	startsSpark = regexp.MustCompile(`(?m)^[^#\n]*(SparkSession[\s\\]*\.builder|SparkSession\(|SparkContext(\(|\.getOrCreate)|import pyspark\.pandas)`)
	notAnApp    = regexp.MustCompile(`^(test_.*|.*_test|tests?|conftest|setup|noxfile|__init__)\.py$`)
)

func source(file string) string {
	if filepath.Ext(file) != ".py" {
		return ""
	}
	text, _ := textfile.Read(file)
	return text
}

// linesWith keeps the lines of text that hold one of the words. A pattern takes a hundred times as long to pass over the others.
func linesWith(text string, words ...string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) }) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// importsOf gives the top-level modules that the Python files among these import.
func importsOf(files ...string) map[string]bool {
	imported := map[string]bool{}
	for _, file := range files {
		for _, parts := range importLine.FindAllStringSubmatch(linesWith(source(file), "import"), -1) {
			for name := range strings.SplitSeq(parts[1]+parts[2], ",") {
				if words := strings.Fields(name); len(words) > 0 {
					imported[strings.Split(words[0], ".")[0]] = true
				}
			}
		}
	}
	return imported
}

// CheckScripts fails unless each is a Python file. The option is named in the message.
func CheckScripts(option string, scripts ...string) error {
	for _, script := range scripts {
		if info, err := os.Stat(script); errors.Is(err, fs.ErrNotExist) {
			return fault.Input("%s: %s does not exist", option, script).WithFix("give its path from the working folder or, in sparkpack.toml, from that file's")
		} else if err != nil {
			return fault.Input("%s: %w", option, err)
		} else if info.IsDir() || filepath.Ext(script) != ".py" {
			return fault.Input("%s: %s is not a .py file", option, script).WithFix("name a script as you would give it to spark-submit")
		}
	}
	return nil
}

// FindApps lists the scripts in dir that start Spark, themselves or through the modules beside them,
// and that no other script imports.
func FindApps(dir, test string) []string {
	entries, _ := os.ReadDir(dir)
	var scripts, apps []string
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if filepath.Ext(file) == ".py" && !notAnApp.MatchString(entry.Name()) && !strings.HasPrefix(entry.Name(), ".") && !sameFile(file, test) {
			scripts = append(scripts, file)
		}
	}
	imported := map[string]bool{}
	for _, script := range scripts {
		names := importsOf(script)
		delete(names, topOf(filepath.Base(script)))
		maps.Copy(imported, names)
	}
	for _, script := range scripts {
		if imported[topOf(filepath.Base(script))] {
			continue
		}
		reached := &Code{Files: map[string]string{}}
		if startsSpark.MatchString(source(script)) || reached.follow(dir, []string{script}) == nil &&
			slices.ContainsFunc(slices.Collect(maps.Values(reached.Files)), func(file string) bool { return startsSpark.MatchString(source(file)) }) {
			apps = append(apps, script)
		}
	}
	return apps
}

// follow adds the modules that the apps and the collected code import, where those lie beside an app
// or in the project's src folder. A laptop finds them there, and an executor would not.
func (c *Code) follow(projectDir string, apps []string) error {
	var roots []string
	for _, app := range apps {
		roots = append(roots, filepath.Dir(app))
	}
	roots = append(roots, projectDir, filepath.Join(projectDir, "src"))
	seen := map[string]bool{}
	for _, top := range slices.Concat(c.Tops(), c.Modules) {
		seen[top] = true
	}
	for queue := slices.Concat(apps, slices.Sorted(maps.Values(c.Files))); len(queue) > 0; queue = queue[1:] {
		for _, name := range slices.Sorted(maps.Keys(importsOf(queue[0]))) {
			if seen[name] || !identifier.MatchString(name) {
				continue
			}
			seen[name] = true
			added, err := c.addFromRoots(name, roots)
			if err != nil {
				return err
			}
			if len(added) > 0 {
				c.Followed, queue = append(c.Followed, name), append(queue, added...)
			}
		}
	}
	return nil
}

func (c *Code) addFromRoots(name string, roots []string) ([]string, error) {
	for _, root := range roots {
		dir := filepath.Join(root, name)
		has := func(file string) bool { _, err := os.Stat(filepath.Join(dir, file)); return err == nil }
		if _, err := os.Stat(dir + ".py"); err == nil && !has("__init__.py") {
			return []string{dir + ".py"}, c.add(name+".py", dir+".py")
		}
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || has("pyproject.toml") || has("setup.py") {
			continue
		}
		found, err := c.sweep(dir)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(found, func(file string) bool { return filepath.Ext(file) == ".py" }) {
			var files []string
			for _, file := range found {
				files = append(files, filepath.Join(dir, file))
			}
			return files, c.addAll(name, dir, found)
		}
	}
	return nil, nil
}
