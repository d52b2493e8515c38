package pipeline

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// drift rebuilds from the lock with no cached download, which is the only way to learn that a pin is
// gone, and then solves afresh to see what is newer.
func (r *run) drift(ctx context.Context) (err error) {
	j := r.newJob()
	r.Publish = ""
	if j.store, err = r.scratch(ctx); err != nil {
		return err
	}
	if err := inOrder(ctx, j.read, j.requireLock, j.checkDestinations, j.inspect); err != nil {
		return err
	}
	baseline, err := j.readBaseline(ctx)
	if err != nil {
		return err
	}
	r.outcome.Drift = &report.Drift{MovedTo: j.movedTo}
	defer j.closeSession()
	rebuilt := inOrder(ctx, j.install, j.findWithdrawn, j.pack, j.test, j.checkBudget)
	if rebuilt != nil && fault.All(rebuilt)[0].Kind == fault.KindOutside {
		return rebuilt
	}
	// A red rebuild still looks for updates: the refreshed lock is often its cure.
	if err := j.findUpdates(ctx); err != nil {
		j.warn("newer versions could not be worked out: %s", fault.All(err)[0].Cause)
	}
	if rebuilt != nil {
		return rebuilt
	}
	j.compareWith(baseline)
	return j.deliver(ctx)
}

func (j *job) requireLock(context.Context) error {
	if len(j.lockFile.Builds) == 0 {
		return fault.Input("drift rebuilds from %s, and there is none", j.lockPath()).WithFix("run `%s`, and commit the result", j.lockCommand())
	}
	return nil
}

func (j *job) findWithdrawn(ctx context.Context) error {
	if j.env == nil {
		return nil
	}
	withdrawn, err := j.env.WithdrawnConda(ctx)
	j.outcome.Drift.Yanked = slices.Concat(j.env.Yanked, withdrawn)
	return err
}

// findUpdates solves as `lock --upgrade all` would, and leaves that lock in OUT.updates if it differs.
func (j *job) findUpdates(ctx context.Context) error {
	path := filepath.Join(output.Beside(j.Out, ".updates"), manifest.LockName)
	_, _ = os.Remove(path), os.Remove(filepath.Dir(path)) // an earlier run's proposal no longer stands
	aside := *j.run
	aside.outcome = &report.Outcome{}
	fresh := &job{run: &aside, solveAgain: true, upgrades: []string{"all"}, store: j.store}
	defer fresh.closeSession()
	if err := inOrder(ctx, fresh.read, fresh.inspect, fresh.installPackages); err != nil {
		return err
	}
	before := j.locked.Manifest()
	if j.project.Locked() && j.env != nil { // its packages have moved on with the project's own lock, and are no news
		before = j.section.Manifest()
	}
	diff := report.Compare(before, fresh.section.Manifest())
	if j.outcome.Drift.Updates = diff.Packages; j.movedTo != "" {
		j.outcome.Drift.Updates = append(j.outcome.Drift.Updates, report.Change{Name: "image", Old: j.locked.Digest, New: fresh.section.Digest})
	}
	if len(j.outcome.Drift.Updates) == 0 {
		return nil
	}
	j.outcome.Lock = path
	return fresh.writeLock(j.lockFile, path)
}
