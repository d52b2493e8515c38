package pipeline

import (
	"context"

	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/fault"
)

func (c call) manageCache(ctx context.Context) (o report.Outcome, err error) {
	o.Cache = &report.Cache{Dir: c.cache.Dir}
	if len(c.args) > 0 {
		limit, ok := map[string]int64{"prune": int64(c.CacheMax), "clear": 0}[c.args[0]]
		if !ok {
			return o, fault.Input("cache cannot %q", c.args[0]).WithFix("use `sparkpack cache`, `sparkpack cache prune` or `sparkpack cache clear`")
		}
		if o.Cache.Freed, err = c.cache.Prune(ctx, limit); err != nil {
			return o, err
		}
	}
	uses, err := c.cache.Usage()
	for _, use := range uses {
		o.Cache.Kinds = append(o.Cache.Kinds, report.CacheUse(use))
	}
	return o, err
}
