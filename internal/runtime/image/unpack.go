package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/go-archive"

	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// Unpack applies the layers, oldest first, to the empty folder dir, whose path is absolute and clean.
// Every file belongs to the calling user; devices, set-ID bits and extended attributes are left out.
func (img *Image) Unpack(ctx context.Context, dir string, stage progress.Stage) (Restrictions, error) {
	return img.apply(ctx, dir, 0, stage)
}

// UnpackOver is a quicker Unpack, given a folder that holds all layers but the last. It shares that
// folder's files by hard links, and never changes them. The result is to be laid over that folder's.
func (img *Image) UnpackOver(ctx context.Context, lower, dir string, stage progress.Stage) (Restrictions, error) {
	if cloneTree(ctx, lower, dir) == nil {
		if restrictions, err := img.apply(ctx, dir, len(img.Config.RootFS.DiffIDs)-1, stage); err == nil {
			return restrictions, nil
		}
	}
	if err := errors.Join(ctx.Err(), cache.RemoveAll(dir)); err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	return img.Unpack(ctx, dir, stage)
}

func (img *Image) apply(ctx context.Context, dir string, first int, stage progress.Stage) (Restrictions, error) {
	_, layers, err := img.content(ctx, stage)
	if err != nil {
		return nil, err
	}
	restrictions := Restrictions{}
	for i := first; i < len(layers); i++ {
		if err := img.readLayer(ctx, layers, i, stage, func(layer io.Reader) error {
			return unpackLayer(layer, dir, first > 0, restrictions)
		}); err != nil {
			return nil, err
		}
	}
	return restrictions, nil
}

// unpackLayer refuses, in a folder that shares its files, a hard link to a file that the layer does
// not hold, since extracting the link would set that file's mode and time.
func unpackLayer(layer io.Reader, dir string, shared bool, restrictions Restrictions) error {
	var restricted []*tar.Header
	held := map[string]bool{}
	inspect := func(header *tar.Header) error {
		if shared {
			if header.Typeflag == tar.TypeLink && !held[header.Linkname] {
				return fmt.Errorf("%s links to a lower layer", header.Name)
			}
			held[header.Name] = header.FileInfo().Mode().IsRegular()
		}
		if isRestricted(header) {
			restricted = append(restricted, header)
		}
		return nil
	}
	if err := asOwnFiles(layer, inspect, func(plain io.Reader) error {
		_, err := archive.UnpackLayer(dir, plain, &archive.TarOptions{NoLchown: true})
		return err
	}); err != nil {
		return err
	}
	return restrictions.add(dir, restricted)
}

// cloneTree fills the empty folder to with hard links to the files under from.
func cloneTree(ctx context.Context, from, to string) error {
	return filepath.Walk(from, func(path string, info fs.FileInfo, err error) error {
		target := to + path[len(from):]
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case info.IsDir():
			if err := os.MkdirAll(target, 0o700); err != nil {
				return err
			}
			return os.Chmod(target, info.Mode())
		}
		return os.Link(path, target)
	})
}
