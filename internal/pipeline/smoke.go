package pipeline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/check/audit"
	"github.com/sparkpack/sparkpack/internal/check/smoke"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
)

// test audits the shipped files and runs Spark on them: in the locked image, and where its tag now points.
func (j *job) test(ctx context.Context) error {
	isImage := j.manifest.Format == formats.Image
	err := j.stage("test", func(stage progress.Stage) (string, error) {
		tester := j.tester
		if isImage {
			built, _ := j.manifest.Main()
			var err error
			if tester, err = j.openTester(ctx, stage, "oci:"+filepath.Join(j.dir, built.Name), ""); err != nil {
				return "", err
			}
		}
		return j.runSmoke(ctx, stage, tester, j.manifest)
	})
	switch {
	case err != nil || j.movedTo == "":
		return err
	case isImage: // executors run the built image, whatever its base's tag does
		j.warn("%s now points to %s; to build on that, run `%s --upgrade image`", j.executor.Ref, j.movedTo, j.lockCommand())
		return nil
	}
	return j.stage("test the moved tag", func(stage progress.Stage) (string, error) { return j.testMovedTag(ctx, stage) })
}

func (j *job) openTester(ctx context.Context, stage progress.Stage, ref, digest string) (*executor.Executor, error) {
	request, err := j.imageRequest(stage)
	if err != nil {
		return nil, err
	}
	request.Ref, request.Digest, request.Platform = ref, digest, j.executor.Platform
	e, err := executor.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	cluster := j.cluster
	if e.SparkVersion != "" {
		if cluster, err = j.findCluster(e); err != nil {
			return nil, err
		}
	}
	return j.withSpark(ctx, e, cluster, j.settings)
}

func (j *job) runSmoke(ctx context.Context, stage progress.Stage, e *executor.Executor, m *manifest.Manifest) (string, error) {
	request := smoke.Request{Executor: e, Dir: j.dir, Manifest: m, Audit: j.audit, Stage: stage, Sources: j.origins}
	if j.env != nil {
		request.Inventory = j.env.Inventory
	}
	return j.smoke(ctx, request)
}

// smoke runs the checks as the options say, and fails if any does.
func (r *run) smoke(ctx context.Context, request smoke.Request) (_ string, err error) {
	request.Test, request.Timeout = r.Test, time.Duration(r.Timeout)
	if request.Scratch, err = r.scratch(ctx); err != nil {
		return "", err
	}
	request.CacheDir, request.Recording = r.opened.Dir, r.recording
	m := request.Manifest
	if err := smoke.Run(ctx, request); err != nil {
		return "", err
	}
	if err := errors.Join(m.Failures()...); err != nil {
		return "", err
	}
	if !m.Verified() {
		return "", fault.Environment("Spark did not run the checks").WithFix("see the log")
	}
	passed := slices.DeleteFunc(slices.Clone(m.Checks), func(check manifest.Check) bool { return check.Status != manifest.Passed })
	return fmt.Sprintf("%d checks passed", len(passed)), nil
}

// testMovedTag repeats the test where the tag points now, because executors follow the tag and not the lock.
func (j *job) testMovedTag(ctx context.Context, stage progress.Stage) (string, error) {
	moved, err := j.openTester(ctx, stage, j.executor.Ref, j.movedTo)
	if err != nil {
		return "", err
	}
	there := *j.manifest
	there.Checks, there.Warnings, there.Spark, there.Scala, there.Glibc = nil, nil, moved.SparkVersion, moved.ScalaVersion, moved.Glibc
	j.audit = audit.NewScanner(audit.Config{Facts: moved.Facts})
	for _, file := range there.Files {
		if err := j.audit.Scan(ctx, j.dir, file); err != nil {
			return "", err
		}
	}
	summary, err := j.runSmoke(ctx, stage, moved, &there)
	where := fmt.Sprintf("%s now points to %s", j.executor.Ref, j.movedTo)
	fix := fmt.Sprintf("run `%s --upgrade image`, and commit the result", j.lockCommand())
	if err == nil {
		j.manifest.Checks = append(j.manifest.Checks, manifest.Check{Name: "moved tag", Status: manifest.Passed, Detail: where + ", and the checks pass there too"})
		j.warn("%s; to pin that, %s", where, fix)
		return summary, nil
	}
	if len(there.Failures()) == 0 {
		return "", err
	}
	for _, failure := range fault.All(err) {
		j.manifest.Checks = append(j.manifest.Checks, manifest.Check{
			Name: "moved tag", Status: manifest.Failed, Detail: where + ", and there: " + failure.Cause, Fix: fix, Package: failure.Package, Where: failure.Where,
		})
	}
	return "", errors.Join(j.manifest.Failures()...)
}

// checkBudget holds the shipped files to max-size.
func (j *job) checkBudget(context.Context) error {
	if j.MaxSize == 0 {
		return nil
	}
	size, budget := j.manifest.Size(), int64(j.MaxSize)
	check := manifest.Check{Name: "size", Status: manifest.Passed, Detail: fmt.Sprintf("%s is within max-size, %s", humanize.Bytes(uint64(size)), humanize.Bytes(uint64(budget)))}
	if size > budget {
		check.Status, check.Fix = manifest.Failed, "drop one of the largest packages, try `slim: max`, or raise max-size"
		check.Detail = fmt.Sprintf("the shipped files are %s, which is %s over max-size", humanize.Bytes(uint64(size)), humanize.Bytes(uint64(size-budget)))
	}
	j.manifest.Checks = append(j.manifest.Checks, check)
	return errors.Join(j.manifest.Failures()...)
}
