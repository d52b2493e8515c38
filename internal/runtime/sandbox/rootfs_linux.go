package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/moby/sys/user"

	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/image"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

const rootfsKind = "images"

// rootfsLayout changes whenever unpackRoot writes something else, so that no older tree is used.
const rootfsLayout = 2

// rootfsKey names the tree that the image's first layers make.
func rootfsKey(img *image.Image, layers int) string {
	return fmt.Sprint(rootfsLayout, " ", img.Config.Config.User, img.Config.RootFS.DiffIDs[:layers])
}

// unpackRoot gives the image's files as a folder in the cache. An image that adds one layer to a
// cached one, as a built image does, shares that one's files.
func unpackRoot(ctx context.Context, img *image.Image, store *cache.Cache, stage progress.Stage) (string, error) {
	layers := len(img.Config.RootFS.DiffIDs)
	return store.Folder(ctx, rootfsKind, rootfsKey(img, layers), func(dir string) error {
		var added image.Restrictions
		var err error
		restrictions := image.Restrictions{}
		lower, found := store.Lookup(rootfsKind, rootfsKey(img, max(layers-1, 0)))
		if found && readNote(lower, restrictionsNote, &restrictions) == nil {
			added, err = img.UnpackOver(ctx, lower, dir, stage)
		} else {
			added, err = img.Unpack(ctx, dir, stage)
		}
		if err != nil {
			return err
		}
		maps.Copy(restrictions, added)
		if err := prepareRoot(dir, img.Config.Config.User, restrictions); err != nil {
			return fmt.Errorf("preparing the image's files: %w", err)
		}
		return nil
	})
}

// prepareRoot adds the mount points, the notes, and the user's entry without which Hadoop does not start.
func prepareRoot(dir, userSpec string, restrictions image.Restrictions) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	errs := []error{root.RemoveAll(mountRoot[1:])}
	for _, name := range []string{"proc", "sys", "dev", "tmp", "etc", mountRoot[1:]} {
		if info, err := root.Lstat(name); err != nil || !info.IsDir() {
			errs = append(errs, root.RemoveAll(name), root.Mkdir(name, 0o755))
		}
	}
	passwd, _ := root.ReadFile("etc/passwd") // an image may have none
	id := imageUser(root, userSpec)
	listed, _ := user.ParsePasswdFilter(bytes.NewReader(passwd), func(entry user.User) bool { return entry.Uid == id.UID })
	if len(listed) == 0 {
		passwd = append(bytes.TrimSpace(passwd), "\n"+id.passwdEntry()...)
	}
	for name, content := range map[string][]byte{"etc/passwd": passwd, "etc/hosts": nil, "etc/resolv.conf": nil} {
		errs = append(errs, root.RemoveAll(name), root.WriteFile(name, content, 0o644))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	masks, err := findMasks(dir, restrictions, id)
	if err != nil {
		return err
	}
	return errors.Join(writeNote(dir, restrictionsNote, restrictions), writeNote(dir, masksNote, masks))
}

// Notes about a tree lie under its mount point, where no command sees them.
const (
	restrictionsNote = "restrictions"
	masksNote        = "masks"
)

func writeNote(tree, name string, value any) error {
	file, err := os.Create(filepath.Join(tree, mountRoot, name))
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(file).Encode(value), file.Close())
}

func readNote(tree, name string, value any) error {
	file, err := os.Open(filepath.Join(tree, mountRoot, name))
	if err != nil {
		return err
	}
	defer file.Close()
	return gob.NewDecoder(file).Decode(value)
}
