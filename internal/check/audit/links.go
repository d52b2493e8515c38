package audit

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// link is a symbolic link.
type link struct {
	member
	target string
}

func (l link) leavesArchive() bool {
	return path.IsAbs(l.target) || !filepath.IsLocal(path.Join(path.Dir(l.name), l.target))
}

func (l link) isInterpreter() bool { return strings.HasPrefix(l.name, "bin/python") }

func (s *Scanner) judgeLinks(ctx context.Context, site Site, report *Report) error {
	if site.Environment == "" {
		return nil
	}
	links := slices.DeleteFunc(slices.Clone(s.links), func(l link) bool { return l.file != "" })
	// The link that leaves the archive comes first: the others of its chain only follow it.
	slices.SortFunc(links, func(a, b link) int { return compareMembers(a.member, b.member) })
	slices.SortStableFunc(links, func(a, b link) int { return rank(!a.leavesArchive()) - rank(!b.leavesArchive()) })
	paths := make([]string, len(links))
	for i, l := range links {
		paths[i] = site.path(l.member)
	}
	dangling, err := site.ask(ctx, []string{"links"}, paths)
	if err != nil {
		return err
	}

	var interpreters, broken, harmless []link
	for i, l := range links {
		_, dangles := dangling[i]
		intoBuild := slices.ContainsFunc(s.config.BuildPaths, func(folder string) bool { return strings.HasPrefix(l.target, folder+"/") })
		switch {
		case !dangles && !intoBuild:
		case l.isInterpreter():
			interpreters = append(interpreters, l)
		case intoBuild || s.owner(l.member) == "":
			broken = append(broken, l)
		default: // its package was published so
			harmless = append(harmless, l)
		}
	}
	describe := func(group []link) string {
		text := s.subject(group[0].member) + others(len(group)) + " is a link to " + group[0].target
		if group[0].leavesArchive() {
			return text + ", which is outside the archive and not in the image"
		}
		return text + ", which is not in the archive"
	}
	var failures []manifest.Check
	if len(interpreters) > 0 {
		failures = append(failures, manifest.Check{
			Detail: describe(interpreters),
			Fix:    "build in the executors' image, or in a format that carries its own Python (uv or conda)",
		})
	}
	for _, group := range byOwner(broken, func(l link) string { return s.owner(l.member) }) {
		failures = append(failures, manifest.Check{Detail: describe(group), Fix: "ship the file itself, or exclude the link", Package: s.owner(group[0].member)})
	}
	if len(harmless) > 0 {
		report.warn(s.owner(harmless[0].member), "%s", describe(harmless))
	}
	report.conclude("links", failures, "%s to files in the archive or the image", english.Plural(len(links)-len(harmless), "link", ""))
	return nil
}
