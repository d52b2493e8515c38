package pipeline

import (
	"context"
	"errors"

	"github.com/sparkpack/sparkpack/internal/check/audit"
	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/publish"
	"github.com/sparkpack/sparkpack/internal/install"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/source/owncode"
	"github.com/sparkpack/sparkpack/internal/source/project"
)

// job is one build. Each stage fills in the fields under its name, and reads only those above them.
type job struct {
	*run
	manifest *manifest.Manifest
	// solveAgain, for `lock` and `drift`, treats the lock's pins as preferences, apart from the upgrades.
	solveAgain bool
	upgrades   []string
	// store, if set, replaces the download cache, so that everything must be fetched anew.
	store string

	// read
	project  *project.Project
	settings *mirrors.Settings
	apps     []string
	code     *owncode.Code
	lockFile *lockfile.File

	// inspect
	executor *executor.Executor
	cluster  spark.Cluster
	section  lockfile.Build  // this build's
	locked   *lockfile.Build // the lock file's, if it has one
	movedTo  string          // where the image's tag points, if not to the locked digest

	// reuse
	key string // of this result in the cache; empty if it may not be kept

	// install
	env    *install.Environment // nil for a job with nothing to install
	jarDir string
	tester *executor.Executor // the executor, with Spark and Java supplied where it lacks them

	// pack
	dir     string // the output folder to be
	audit   *audit.Scanner
	origins map[string]string // the user's file behind each copied one
}

func (r *run) newJob() *job { return &job{run: r, origins: map[string]string{}} }

func (r *run) build(ctx context.Context) error {
	j := r.newJob()
	if err := inOrder(ctx, j.read, j.checkDestinations, j.inspect); err != nil {
		return err
	}
	baseline, err := j.readBaseline(ctx)
	if err != nil {
		return err
	}
	if !j.reuse(ctx) {
		if err = j.make(ctx); err == nil {
			j.keepForReuse(ctx)
		}
	}
	if err == nil || len(j.manifest.Packages) > 0 { // what has changed matters most when the test fails
		j.compareWith(baseline)
	}
	if err != nil {
		return err
	}
	return inOrder(ctx, j.checkBudget, j.deliver, j.publishBuild)
}

// make gives a tested folder of shipped files.
func (j *job) make(ctx context.Context) error {
	defer j.closeSession()
	return inOrder(ctx, j.install, j.pack, j.test)
}

func inOrder(ctx context.Context, stages ...func(context.Context) error) error {
	for _, stage := range stages {
		if err := errors.Join(stage(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// checkDestinations refuses now what would otherwise fail after the whole build.
func (j *job) checkDestinations(context.Context) error {
	if j.Publish != "" && j.Image == "" {
		return fault.Input("no image is named, and a build for this machine is not published by accident").
			WithFix("set image to the executors', or to host if they are like this machine")
	}
	if j.Publish != "" {
		if err := errors.Join(publish.Check(j.Publish), publish.CheckFormat(j.Publish, j.manifest.Format)); err != nil {
			return err
		}
	}
	return output.Check(j.Out, j.manifest.Name)
}
