package pipeline

import (
	"context"

	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/fault"
)

func (r *run) manageCache(ctx context.Context) error {
	c, err := r.cache()
	if err != nil {
		return err
	}
	shown := &report.Cache{Dir: c.Dir}
	r.outcome.Cache = shown
	if len(r.args) > 0 {
		limit, ok := map[string]int64{"prune": int64(r.CacheMax), "clear": 0}[r.args[0]]
		if !ok {
			return fault.Input("cache cannot %q", r.args[0]).WithFix("use `sparkpack cache`, `sparkpack cache prune` or `sparkpack cache clear`")
		}
		if shown.Freed, err = c.Prune(ctx, limit); err != nil {
			return err
		}
	}
	uses, err := c.Usage()
	for _, use := range uses {
		shown.Kinds = append(shown.Kinds, report.CacheUse(use))
	}
	return err
}
