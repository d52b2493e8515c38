package pipeline

import (
	"context"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// stage shows do as a stage, and logs what it writes. do gives its value and its closing words.
func stage[T any](c call, name string, do func(progress.Stage) (T, string, error)) (value T, err error) {
	shown, summary := c.log.Start(name), ""
	defer func() { shown.End(summary, err) }()
	defer fault.Recover(&err)
	value, summary, err = do(shown)
	return value, err
}

// reuse runs a step, unless the cache has its result for this input. Then it says so in those words.
func reuse[In, Out any](ctx context.Context, c call, in In, dir, words string, step cache.Step[In, Out]) (out Out, reused bool, err error) {
	if c.fresh != "" {
		out, err = step.Make(in, dir)
		return out, false, err
	}
	if out, reused, err = step.Run(ctx, c.cache, in, dir); reused {
		c.log.Start("reuse").End(words, nil)
	}
	return out, reused, err
}
