//go:build !linux

package sandbox

import (
	"context"

	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/image"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// Init has nothing to do here: the builtin runtime needs Linux.
func Init() {}

func newBuiltin(context.Context, *image.Image, *cache.Cache, progress.Stage) (Sandbox, error) {
	return nil, unavailableError{"it needs Linux"}
}
