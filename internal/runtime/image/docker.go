package image

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/moby/go-archive/compression"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

const (
	archiveKind = "image-archives"
	archiveName = "image.tar"
)

// fromArchive reads docker-archive:FILE or docker-archive:FILE:TAG.
func fromArchive(ctx context.Context, location string, req Request) (*Image, error) {
	path, tagName := splitTag(location)
	unreadable := func(err error) error {
		return fault.Input("%s is not a readable Docker archive: %w", path, err).
			WithFix("Name a file that `docker save` wrote. If it holds several images, add one's tag: docker-archive:FILE:NAME:TAG.")
	}
	var tag *name.Tag
	if tagName != "" {
		parsed, err := name.NewTag(tagName)
		if err != nil {
			return nil, unreadable(err)
		}
		tag = &parsed
	}
	plain, err := decompressed(ctx, req.Cache, path)
	if err != nil {
		return nil, unreadable(err)
	}
	content, err := tarball.ImageFromPath(plain, tag)
	if err != nil {
		return nil, unreadable(err)
	}
	raw, err := content.RawConfigFile()
	if err != nil {
		return nil, unreadable(err)
	}
	config, err := content.ConfigFile()
	if err != nil {
		return nil, unreadable(err)
	}
	return &Image{Digest: digestOf(raw).String(), Config: config, archived: true, fetch: at(content)}, nil
}

// decompressed gives a plain copy of `docker save | gzip`, since an archive is read many times over.
func decompressed(ctx context.Context, store *cache.Cache, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	source := bufio.NewReader(file)
	if head, _ := source.Peek(16); compression.Detect(head) == compression.None {
		return path, nil
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	dir, err := store.Folder(ctx, archiveKind, fmt.Sprint(absolute, info.Size(), info.ModTime()), func(dir string) error {
		plain, err := compression.DecompressStream(source)
		if err != nil {
			return err
		}
		defer plain.Close()
		_, _, err = writeFile(ctx, filepath.Join(dir, archiveName), plain)
		return err
	})
	return filepath.Join(dir, archiveName), err
}

// fromDaemon reads docker-daemon:REF. The image is copied out only if its layers are needed.
func fromDaemon(ctx context.Context, ref string, req Request) (*Image, error) {
	var found []struct {
		ID           string `json:"Id"`
		OS           string `json:"Os"`
		Architecture string
		Config       v1.Config
		RootFS       struct{ Layers []v1.Hash }
	}
	answer, err := docker(ctx, "image", "inspect", "--", cmp.Or(req.Digest, ref))
	if err != nil && req.Digest != "" {
		answer, err = docker(ctx, "image", "inspect", "--", ref)
	}
	switch {
	case err != nil && strings.Contains(strings.ToLower(err.Error()), "no such image"):
		return nil, fault.Input("the Docker daemon has no image %s", ref).WithFix("Build or pull it first; `docker images` lists what is there.")
	case err != nil:
		return nil, fault.Outside("cannot ask the Docker daemon for %s: %w", ref, err).WithFix("Start Docker, or name the image in a registry.")
	}
	if err := json.Unmarshal(answer, &found); err != nil || len(found) != 1 {
		return nil, fault.Outside("cannot understand what `docker image inspect %s` printed", ref)
	}
	held := found[0]
	config := &v1.ConfigFile{OS: held.OS, Architecture: held.Architecture, Config: held.Config, RootFS: v1.RootFS{DiffIDs: held.RootFS.Layers}}
	save := func(ctx context.Context, stage progress.Stage) (v1.Image, error) {
		dir, err := req.Cache.Folder(ctx, archiveKind, held.ID, func(dir string) error {
			stage.Status("copying %s out of Docker", ref)
			_, err := docker(ctx, "save", "--output", filepath.Join(dir, archiveName), held.ID)
			return err
		})
		if err != nil {
			return nil, fault.Outside("cannot copy %s out of the Docker daemon: %w", ref, err)
		}
		saved, err := tarball.ImageFromPath(filepath.Join(dir, archiveName), nil)
		if err != nil {
			return nil, fault.Outside("cannot read Docker's copy of %s: %w", ref, err)
		}
		return saved, nil
	}
	return &Image{Digest: held.ID, Config: config, InDocker: true, archived: true, fetch: save}, nil
}

func docker(ctx context.Context, args ...string) ([]byte, error) {
	output, err := exec.CommandContext(ctx, "docker", args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s (%w)", bytes.TrimSpace(failed.Stderr), err)
	}
	return output, err
}
