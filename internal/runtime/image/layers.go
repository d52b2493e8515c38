package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

// content fetches the image and lists its layers, oldest first.
func (img *Image) content(ctx context.Context, stage progress.Stage) (v1.Image, []v1.Layer, error) {
	content, err := img.fetch(ctx, stage)
	if err != nil {
		return nil, nil, err
	}
	layers, err := content.Layers()
	if err == nil && len(layers) != len(img.Config.RootFS.DiffIDs) {
		err = fmt.Errorf("it has %d layers, but its configuration lists %d", len(layers), len(img.Config.RootFS.DiffIDs))
	}
	if err != nil {
		return nil, nil, img.unreadable("the layers", err)
	}
	return content, layers, nil
}

// readLayer streams layer number i, uncompressed, to use. It then reads whatever use left, since
// only the whole stream can be checked against its digest.
func (img *Image) readLayer(ctx context.Context, layers []v1.Layer, i int, stage progress.Stage, use func(io.Reader) error) error {
	what := fmt.Sprintf("layer %d of %d", i+1, len(layers))
	stream, err := layers[i].Uncompressed()
	if err != nil {
		return img.unreadable(what, err)
	}
	defer stream.Close()
	hash := sha256.New()
	source := &meter{ctx: ctx, source: io.TeeReader(stream, hash), show: func(size string) { stage.Status("%s: %s", what, size) }}
	if err = use(source); err == nil {
		_, err = io.Copy(io.Discard, source)
	}
	if want := img.Config.RootFS.DiffIDs[i]; err == nil && hex.EncodeToString(hash.Sum(nil)) != want.Hex {
		err = fmt.Errorf("its bytes do not match the digest %s", want)
	}
	if err != nil {
		return img.unreadable(what, err)
	}
	return nil
}

func (img *Image) unreadable(what string, err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, syscall.ENOSPC):
		return fault.Outside("the disk is full, at %s of the image %s", what, img.Ref).
			WithFix("Free some space, or name a larger disk with the cache-dir option.")
	case img.PullRef != "":
		return fault.Outside("cannot fetch %s of the image %s: %w", what, img.Ref, err).
			WithFix("Try again. If it recurs, the registry or a proxy holds a damaged copy.")
	}
	return fault.Input("cannot read %s of the image %s: %w", what, img.Ref, err).WithFix("The image is damaged: export it again.")
}

// meter stops a long read when the context ends, and says how far it has got.
type meter struct {
	ctx    context.Context
	source io.Reader
	show   func(size string)
	total  uint64
}

func (m *meter) Read(p []byte) (int, error) {
	const step = 32 << 20
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.source.Read(p)
	before := m.total
	m.total += uint64(n)
	if m.show != nil && m.total/step != before/step {
		m.show(humanize.Bytes(m.total))
	}
	return n, err
}

// writeFile stores a stream, and measures it on the way.
func writeFile(ctx context.Context, path string, source io.Reader) (v1.Hash, int64, error) {
	file, err := os.Create(path)
	if err != nil {
		return v1.Hash{}, 0, err
	}
	digest, size, err := v1.SHA256(io.TeeReader(&meter{ctx: ctx, source: source}, file))
	return digest, size, errors.Join(err, file.Close())
}

func digestOf(raw []byte) v1.Hash {
	sum := sha256.Sum256(raw)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}
