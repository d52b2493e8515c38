package executor

import (
	"context"
	"path/filepath"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// Layer is what a built image adds to the executors'.
type Layer struct {
	Path string   // a .tar.gz
	Env  []string // NAME=value pairs, laid over the image's own
}

// Extend writes at dir an OCI layout of the image plus the layer, with the same user and
// entrypoint. The same inputs give the same bytes.
func (e *Executor) Extend(ctx context.Context, layer Layer, dir string) (manifest.File, error) {
	if e.image == nil {
		return manifest.File{}, fault.Input("the format image needs an image to build on").
			WithFix("Name the executors' image with the image option.")
	}
	digest, size, err := e.image.Extend(ctx, layer.Path, layer.Env, dir, e.stage)
	return manifest.File{Role: manifest.RoleEnvironment, Name: filepath.Base(dir), SHA256: digest.Hex, Size: size}, err
}
