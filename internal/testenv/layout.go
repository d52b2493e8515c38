package testenv

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Layer is a tar file on this machine.
type Layer struct {
	Path   string
	Blob   v1.Descriptor
	DiffID v1.Hash
}

// keptLayer is an uncompressed layer that write makes once, and that images share.
func keptLayer(t testing.TB, name string, write func(path string) error) Layer {
	t.Helper()
	dir := Part(t, "layer-"+name, func(dir string) error {
		path := filepath.Join(dir, "layer.tar")
		if err := write(path); err != nil {
			return err
		}
		described, err := json.Marshal(PlainLayer(t, path))
		must(t, err)
		return os.WriteFile(filepath.Join(dir, "layer.json"), described, 0o644)
	})
	var layer Layer
	must(t, json.Unmarshal([]byte(ReadFile(t, dir, "layer.json")), &layer))
	return layer
}

// PlainLayer describes an uncompressed tar file.
func PlainLayer(t testing.TB, path string) Layer {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	digest, size, err := v1.SHA256(file)
	must(t, err)
	return Layer{path, v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: digest, Size: size}, digest}
}

// FilesLayer makes a small layer. A name that ends in a slash is a folder. Content that starts with
// "-> " makes a symbolic link, with "=> " a hard link, and with "#!" an executable file.
func FilesLayer(t testing.TB, files map[string]string) Layer {
	t.Helper()
	var layer strings.Builder
	out := tar.NewWriter(&layer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := files[name]
		header := tar.Header{Name: name, Mode: 0o755, ModTime: time.Unix(1e9, 0)}
		switch {
		case strings.HasSuffix(name, "/"):
			header.Typeflag = tar.TypeDir
		case strings.HasPrefix(content, "-> "):
			header.Typeflag, header.Linkname = tar.TypeSymlink, content[3:]
		case strings.HasPrefix(content, "=> "):
			header.Typeflag, header.Linkname = tar.TypeLink, content[3:]
		case strings.HasPrefix(content, "#!"):
			header.Size = int64(len(content))
		default:
			header.Size, header.Mode = int64(len(content)), 0o644
		}
		must(t, out.WriteHeader(&header))
		_, err := out.Write([]byte(content[:header.Size]))
		must(t, err)
	}
	must(t, out.Close())
	return PlainLayer(t, filepath.Join(Files(t, map[string]string{"layer": layer.String()}), "layer"))
}

// Recipe is an image to write.
type Recipe struct {
	Platform string // linux/amd64 if empty
	Config   v1.Config
	Layers   []Layer
}

// Write makes dir an OCI layout of the image, or adds the image to it, and returns its reference.
func (r Recipe) Write(t testing.TB, dir string) string {
	t.Helper()
	platform := &v1.Platform{OS: "linux", Architecture: "amd64"}
	if r.Platform != "" {
		platform.OS, platform.Architecture, _ = strings.Cut(r.Platform, "/")
	}
	blobs := filepath.Join(dir, "blobs", "sha256")
	must(t, os.MkdirAll(blobs, 0o755))
	document := func(mediaType types.MediaType, value any) v1.Descriptor {
		raw, err := json.Marshal(value)
		must(t, err)
		digest, size, err := v1.SHA256(bytes.NewReader(raw))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(blobs, digest.Hex), raw, 0o644))
		return v1.Descriptor{MediaType: mediaType, Digest: digest, Size: size}
	}
	config := v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, Config: r.Config, RootFS: v1.RootFS{Type: "layers"}}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1}
	for _, layer := range r.Layers {
		blob := filepath.Join(blobs, layer.Blob.Digest.Hex)
		if err := os.Link(layer.Path, blob); err != nil && !errors.Is(err, os.ErrExist) {
			must(t, run("cp", layer.Path, blob))
		}
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.DiffID)
		manifest.Layers = append(manifest.Layers, layer.Blob)
	}
	manifest.Config = document(types.OCIConfigJSON, config)
	described := document(types.OCIManifestSchema1, manifest)
	described.Platform = platform

	path, err := layout.FromPath(dir)
	if err != nil {
		path, err = layout.Write(dir, empty.Index)
	}
	must(t, err)
	must(t, path.AppendDescriptor(described))
	return "oci:" + dir
}
