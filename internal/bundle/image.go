package bundle

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
)

// packImage adds the environment to the executors' image as one layer.
func (p *packer) packImage(ctx context.Context) (manifest.File, error) {
	scratch, err := p.prefix.Cache.Scratch(ctx)
	if err != nil {
		return manifest.File{}, err
	}
	archive, err := p.writeArchive(ctx, scratch, strings.TrimPrefix(formats.ByImage.Root, "/"))
	if err != nil {
		return manifest.File{}, err
	}
	p.prefix.Stage.Status("writing the image")
	layer := executor.Layer{Path: filepath.Join(scratch, archive.Name), Env: []string{"PYSPARK_PYTHON=" + formats.ByImage.Python("")}}
	return p.prefix.Executor.Extend(ctx, layer, filepath.Join(p.dir, environmentStem))
}
