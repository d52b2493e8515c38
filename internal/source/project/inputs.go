package project

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// InputsHashes gives the hash that a lock records for the project and for facts such as Spark's version, and then
// another that is as good: earlier locks hashed the values of variables that did not look secret.
// Comments, order, logins and index addresses count in neither.
func (p *Project) InputsHashes(facts ...string) []string {
	var hashes []string
	for _, asWritten := range []bool{true, false} {
		lines := slices.Clone(facts)
		if !p.Locked() {
			for _, line := range p.summary(asWritten) {
				lines = append(lines, p.logins.Contract(line))
			}
		}
		slices.Sort(lines)
		hashes = append(hashes, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(slices.Compact(lines), "\n")))))
	}
	return hashes
}

// summary is what the project asks for, a line each, in words that depend on neither its folder nor its files' layout.
func (p *Project) summary(asWritten bool) []string {
	relative := func(path string) string {
		rel, _ := filepath.Rel(absolute(p.Dir), path)
		return "/" + rel
	}
	lines := append([]string{"python " + p.RequiresPython.Specifier}, p.BuildFlags...)
	for kind, list := range map[string][]Requirement{
		"require": p.Requirements, "constrain": p.Constraints, "override": p.Overrides, "indirect": p.Indirect,
	} {
		for _, r := range list {
			if asWritten && r.Written != "" {
				r.URL, r.Path = r.Written+GitRevision(r.URL), "" // another revision needs another commit
			}
			if r.hasGaps() {
				r.Specifier = strings.Join(r.Alternatives, "||")
			}
			words := append([]string{kind, r.Line(relative), r.Index}, slices.Sorted(slices.Values(r.Hashes))...)
			lines = append(lines, strings.Join(words, " "))
		}
	}
	for file, source := range p.setupFiles { // what a setup.py requires cannot be read without running it
		lines = append(lines, relative(file)+" "+source)
	}
	if p.Conda != nil {
		var names []string
		for _, channel := range p.Conda.Channels {
			names = append(names, filepath.Base(channel))
		}
		lines = append(lines, "channels "+strings.Join(names, " "))
		for _, spec := range p.Conda.Specs {
			lines = append(lines, "conda "+spec.Specifier)
		}
	}
	return lines
}
