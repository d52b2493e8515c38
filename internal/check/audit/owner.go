package audit

import (
	"fmt"
	"path"
	"regexp"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

var pexWheel = regexp.MustCompile(`^\.deps/([^/-]+)-[^/]+\.whl/`)

// owner names the package that installed m, or gives "".
func (s *Scanner) owner(m member) string {
	if m.role == manifest.RoleJar {
		return m.file
	}
	if wheel := pexWheel.FindStringSubmatch(m.name); wheel != nil {
		return manifest.Normalize(wheel[1])
	}
	inv := s.config.Inventory
	if owners := inv.Owners(m.name); len(owners) > 0 {
		return owners[0]
	}
	if inv != nil && m.role == manifest.RolePyFiles {
		if owners := inv.Owners(path.Join(inv.SitePackages, m.name)); len(owners) > 0 {
			return owners[0]
		}
	}
	return ""
}

// byOwner groups items by package, in order, so that one fault in many files is reported once.
func byOwner[T any](items []T, owner func(T) string) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		i, seen := index[owner(item)]
		if !seen {
			i, index[owner(item)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// others is the tail of a sentence that has named the first of n files.
func others(n int) string {
	if n < 2 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", n-1)
}

// subject starts a sentence about a file of a package.
func (s *Scanner) subject(m member) string {
	if owner := s.owner(m); owner != "" && m.role != manifest.RoleJar {
		return owner + ": " + m.String()
	}
	return m.String()
}
