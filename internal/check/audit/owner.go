package audit

import (
	"fmt"
	"path"
	"regexp"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

var pexWheel = regexp.MustCompile(`^\.deps/([^/-]+)-[^/]+\.whl/`)

// owner names the package that installed m, or gives "".
func (f Findings) owner(m Member) string {
	if m.Role == manifest.RoleJar {
		return m.File
	}
	if wheel := pexWheel.FindStringSubmatch(m.Name); wheel != nil {
		return manifest.Normalize(wheel[1])
	}
	inv := f.Inventory
	if owners := inv.Owners(m.Name); len(owners) > 0 {
		return owners[0]
	}
	if inv != nil && m.Role == manifest.RolePyFiles {
		if owners := inv.Owners(path.Join(inv.SitePackages, m.Name)); len(owners) > 0 {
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
func (f Findings) subject(m Member) string {
	if owner := f.owner(m); owner != "" && m.Role != manifest.RoleJar {
		return owner + ": " + m.String()
	}
	return m.String()
}
