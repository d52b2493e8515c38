package image

import (
	"archive/tar"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/moby/sys/symlink"
)

// Restrictions holds the owners and modes that unpacking loses, for the files and folders that
// some user cannot read, search or run. Paths start at the image's root, with a slash, and pass
// through no link. A later layer may have removed or replaced what an entry describes.
type Restrictions map[string]Restriction

// Restriction is a file's owner and mode in its layer.
type Restriction struct {
	UID, GID int
	Mode     fs.FileMode
}

// Denied gives those of the bits 4 (read) and 1 (search or run) that root has for the unpacked
// file, and that a user with these groups lacks.
func (r Restriction) Denied(unpacked fs.FileMode, uid int, groups []int) fs.FileMode {
	const keptByUnpacking = fs.ModeType | 0o077
	granted := r.Mode
	switch {
	case unpacked&keptByUnpacking != r.Mode&keptByUnpacking:
		return 0 // another file has taken its place
	case r.UID == uid:
		granted >>= 6
	case slices.Contains(groups, r.GID):
		granted >>= 3
	}
	return rootsAccess(r.Mode) &^ granted
}

func rootsAccess(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() || mode&0o111 != 0 {
		return 0o5
	}
	return 0o4
}

func isRestricted(header *tar.Header) bool {
	mode := header.FileInfo().Mode()
	forAll := rootsAccess(mode) * 0o111
	return (mode.IsDir() || mode.IsRegular()) && mode&forAll != forAll
}

// add records a layer's restricted entries, once it is unpacked in dir: a layer may name
// usr/lib/x as lib/x.
func (r Restrictions) add(dir string, headers []*tar.Header) error {
	parents := map[string]string{}
	for _, header := range headers {
		parent, name := path.Split(path.Join("/", header.Name))
		if _, known := parents[parent]; !known {
			resolved, err := symlink.FollowSymlinkInScope(filepath.Join(dir, parent), dir)
			if err != nil {
				return err
			}
			parents[parent] = resolved[len(dir):]
		}
		r[parents[parent]+"/"+name] = Restriction{header.Uid, header.Gid, header.FileInfo().Mode()}
	}
	return nil
}
