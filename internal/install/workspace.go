package install

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// Workspace is the build container of one environment. It starts when a step first needs it, since with
// a lock and a cached environment none does.
type Workspace struct {
	config  Config
	session *Session
}

// NewWorkspace starts nothing yet. Each step gives its own Stage.
func NewWorkspace(config Config) *Workspace { return &Workspace{config: config} }

// begin starts a step, with the job's local files in place.
func (w *Workspace) begin(ctx context.Context, stage progress.Stage, job Job) (_ *builder, err error) {
	if w.session == nil {
		config := w.config
		config.Stage = stage
		if w.session, err = Open(ctx, config); err != nil {
			return nil, err
		}
	}
	b := &builder{Session: w.session.in(stage), Prefix: w.session.Work.Join("env"), plan: job.Plan, solution: job.Solution}
	return b, b.stageSources(job.Package)
}

// Close removes the container. It also takes the prefix away from the smoke test, which on the host could otherwise load from it.
func (w *Workspace) Close() error {
	if w.session == nil {
		return nil
	}
	err := w.session.Close()
	removed := w.session.Work.Join("removed").Host
	if renaming := os.Rename(w.session.Work.Join("env").Host, removed); !errors.Is(renaming, os.ErrNotExist) {
		err = errors.Join(err, renaming)
	}
	var deleting sync.WaitGroup
	deleting.Go(func() { _ = cache.RemoveAll(removed) }) // while Spark starts; what stays goes with the work folder
	w.config.Cache.OnClose(func() error {
		deleting.Wait()
		return nil
	})
	return err
}
