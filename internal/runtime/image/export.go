package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/sparkpack/sparkpack/internal/record/progress"
)

// Export streams the image as `docker load` reads it. Layers below number first are named but not
// sent, for an engine that has them already.
func (img *Image) Export(ctx context.Context, w io.Writer, tag string, first int, stage progress.Stage) error {
	content, layers, err := img.content(ctx, stage)
	if err != nil {
		return err
	}
	config, err := content.RawConfigFile()
	if err != nil {
		return img.unreadable("the configuration", err)
	}
	out := tar.NewWriter(w)
	described := tarball.Descriptor{Config: digestOf(config).Hex + ".json", RepoTags: []string{tag}}
	for i := range layers {
		name := fmt.Sprintf("layer-%d.tar", i)
		described.Layers = append(described.Layers, name)
		if i < first {
			continue
		}
		if err := img.exportLayer(ctx, out, name, layers, i, stage); err != nil {
			return err
		}
	}
	manifest, err := json.Marshal(tarball.Manifest{described})
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{described.Config: config, "manifest.json": manifest} {
		if err := out.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}); err != nil {
			return err
		}
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	return out.Close()
}

func (img *Image) exportLayer(ctx context.Context, out *tar.Writer, name string, layers []v1.Layer, i int, stage progress.Stage) error {
	// The engine checks a layer that is passed on as it is. Older engines cannot read zstd, and
	// an archive's layers have no compressed form to pass on.
	mediaType, err := layers[i].MediaType()
	if err == nil && !img.archived && mediaType != types.OCILayerZStd {
		return img.exportBlob(ctx, out, name, layers[i])
	}
	header := tar.Header{Name: name, Mode: 0o644}
	if err := img.readLayer(ctx, layers, i, stage, func(layer io.Reader) (err error) {
		header.Size, err = io.Copy(io.Discard, layer)
		return err
	}); err != nil {
		return err
	}
	if err := out.WriteHeader(&header); err != nil {
		return err
	}
	return img.readLayer(ctx, layers, i, stage, func(layer io.Reader) error {
		_, err := io.Copy(out, layer)
		return err
	})
}

func (img *Image) exportBlob(ctx context.Context, out *tar.Writer, name string, layer v1.Layer) error {
	size, err := layer.Size()
	if err != nil {
		return img.unreadable("a layer", err)
	}
	if err := out.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	_, err = img.copyBlob(layer, func(blob io.Reader) (v1.Hash, int64, error) {
		return v1.SHA256(io.TeeReader(&meter{ctx: ctx, source: blob}, out))
	})
	return err
}

// copyBlob gives store a layer as it is kept, and checks the digest that store measures.
func (img *Image) copyBlob(layer v1.Layer, store func(io.Reader) (v1.Hash, int64, error)) (v1.Descriptor, error) {
	blob, err := layer.Compressed()
	if err != nil {
		return v1.Descriptor{}, img.unreadable("a layer", err)
	}
	defer blob.Close()
	digest, size, err := store(blob)
	if err != nil {
		return v1.Descriptor{}, img.unreadable("a layer", err)
	}
	if !img.archived {
		if want, err := layer.Digest(); err != nil || want != digest {
			return v1.Descriptor{}, img.unreadable("a layer", fmt.Errorf("its bytes do not match the digest %s", want))
		}
	}
	return v1.Descriptor{Digest: digest, Size: size}, nil
}
