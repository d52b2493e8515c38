package owncode

import (
	_ "embed"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/source/checkout"
	"github.com/sparkpack/sparkpack/internal/source/textfile"
)

// These patterns only choose what to ship. What the job really imports, the smoke test reads with Python's own parser.
var (
	importStatement = regexp.MustCompile(`(?:^|[;:])\s*(?:from\s+([\pL\pN_.]+)\s*)?\bimport\b([^;]+)`)
	importCall      = regexp.MustCompile(`(?:import_module|__import__)\(\s*["']([\pL\pN_.]+)["']`)
	identifier      = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
)

// standardNames are the modules of the standard library that every Python from 3.10 on has.
//
//go:embed stdlib.txt
var standardNames string

var standardModules = strings.Fields(standardNames)

// source is the text of a Python file, and empty for any other.
func source(file checkout.File) string {
	if path.Ext(file.Path) != ".py" {
		return ""
	}
	text, _ := textfile.Read(file.Copy)
	return text
}

// importsOf lists what the file that is shipped as name imports, each as a path such as a/b/c. A name that is
// imported from a module is listed below it, since it may be a module too.
func importsOf(name string, file checkout.File) (modules []string) {
	for _, statement := range importStatements(source(file)) {
		for _, call := range importCall.FindAllStringSubmatch(statement, -1) {
			modules = append(modules, modulePath(name, call[1]))
		}
		for _, parts := range importStatement.FindAllStringSubmatch(statement, -1) {
			from := modulePath(name, parts[1])
			for item := range strings.SplitSeq(strings.Trim(parts[2], " \t()"), ",") {
				if words := strings.Fields(item); len(words) > 0 {
					modules = append(modules, path.Join(from, modulePath(name, words[0])))
				}
			}
		}
	}
	return slices.DeleteFunc(modules, func(module string) bool { return !identifier.MatchString(topOf(module)) })
}

// importStatements gives the lines that hold the word import, each joined with those that continue it.
// A pattern would take a hundred times as long to pass over the others.
func importStatements(text string) (statements []string) {
	open := ""
	for line := range strings.Lines(text) {
		if open == "" && !strings.Contains(line, "import") {
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		line, continued := strings.CutSuffix(strings.TrimSpace(line), `\`)
		open += " " + line
		if !continued && !unclosedList.MatchString(open) {
			statements, open = append(statements, open), ""
		}
	}
	return statements
}

var unclosedList = regexp.MustCompile(`\bimport\s*\([\pL\pN_,\s]*$`)

// modulePath turns a dotted name into a path. Leading dots start from the importer's package.
func modulePath(importer, dotted string) string {
	rest := strings.TrimLeft(dotted, ".")
	base := ""
	if level := len(dotted) - len(rest); level > 0 {
		base = path.Join(importer, strings.Repeat("../", level))
	}
	return path.Join(base, strings.ReplaceAll(rest, ".", "/"))
}
