// Package smoke proves shipped files with real Spark, in a container that has seen nothing of their build.
//
// The programs in probe/ gather facts inside Spark. The Go code starts them and judges what they found.
package smoke

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/check/audit"
	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// Request is one smoke test.
type Request struct {
	Executor *executor.Executor
	// Dir holds the shipped files and submit.sh.
	Dir      string
	Manifest *manifest.Manifest
	// Audit has seen every shipped file. It may be nil.
	Audit     *audit.Scanner
	Inventory *inventory.Inventory
	// Sources gives, by the name of a shipped app script, the path that the user knows it by. It may be nil.
	Sources map[string]string
	// Test is the user's PySpark script, or "".
	Test string
	// Timeout bounds one import, and the test script.
	Timeout time.Duration
	// Scratch is an empty folder.
	Scratch string
	// CacheDir is sparkpack's cache, which keeps the head start. With "", none is kept.
	CacheDir  string
	Recording Recording
	Stage     progress.Stage
}

// defaultTimeout serves a request that names none.
const defaultTimeout = 5 * time.Minute

// patience is how long Spark may take in all: it has steps that no import's limit covers.
func (req Request) patience() time.Duration { return 4*req.Timeout + 10*time.Minute }

// Run asks the audit's questions of the image and runs the smoke test. It adds to the manifest's checks
// and warnings, and sets its cold start. A failed check is not an error.
func Run(ctx context.Context, req Request) (err error) {
	if req.Timeout == 0 {
		req.Timeout = defaultTimeout
	}
	t, err := prepare(req)
	if err != nil {
		return fmt.Errorf("preparing the smoke test: %w", err)
	}
	defer t.headStart.close()
	if t.container, err = req.Executor.Sandbox.Start(ctx, sandbox.Spec{Mounts: t.mounts, AsExecutor: true}); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, t.container.Close())
		if t.onHost() {
			err = errors.Join(err, cache.RemoveAll(t.work))
		}
	}()

	found, err := t.gather(ctx)
	if err != nil {
		return err
	}
	v := newVerdict(req, t.environment)
	v.imageHas = func(module string) bool { return t.imageHas(ctx, module) }
	v.addAudit(found.audit)
	v.addIsolation(t.onHost())
	v.addRun(found.run)
	if req.Test != "" && found.run.ranTasks() {
		req.Stage.Status("running %s", filepath.Base(req.Test))
		v.addTest(runTest(ctx, req, t.submitTest))
	}
	if err := errors.Join(ctx.Err(), v.outside); err != nil {
		return err
	}
	req.Manifest.ColdStart = manifest.ColdStart{UnpackSeconds: hundredths(found.unpacking.Seconds()), ImportSeconds: hundredths(found.run.importSeconds())}
	if req.Manifest.Verified() {
		t.headStart.keep(ctx)
	}
	return nil
}

func hundredths(seconds float64) float64 { return float64(int(seconds*100+0.5)) / 100 }

// trial is a smoke test in a container. Its paths are as commands see them.
type trial struct {
	Request
	container sandbox.Container
	mounts    []sandbox.Mount
	headStart *headStart

	shipped, probe, exchange, work string
	// environment is where the environment's files will be; "" for a format that has no such folder.
	environment string
	// id names the folder that submit.sh unpacks an archive into; "" for other formats.
	id string
}

func (t *trial) onHost() bool { return t.Executor.Sandbox.Runtime() == "host" }

func (t *trial) mount(name, source string, writable bool) string {
	mount := sandbox.Mount{Name: name, Source: source, Writable: writable}
	t.mounts = append(t.mounts, mount)
	return t.Executor.Sandbox.Path(mount)
}

func prepare(req Request) (*trial, error) {
	t := &trial{Request: req, mounts: slices.Clone(req.Executor.Provided), work: "/tmp/smoke"}
	if t.onHost() {
		t.work = filepath.Join(req.Scratch, "work")
	}
	probe, exchange := filepath.Join(req.Scratch, "probe"), filepath.Join(req.Scratch, "results")
	if err := errors.Join(writeProbe(probe, req.Test), os.Mkdir(exchange, 0o755)); err != nil {
		return nil, err
	}
	t.shipped, t.probe, t.exchange = t.mount("shipped", req.Dir, false), t.mount("probe", probe, false), t.mount("results", exchange, true)
	switch req.Manifest.Format.Transport() {
	case formats.ByArchive:
		file, _ := req.Manifest.Main()
		t.id = file.SHA256[:12]
		t.environment = path.Join(t.work, "unpacked", t.id)
	case formats.ByImage:
		t.environment = formats.ImagePrefix
	case formats.ByFile, formats.ByPyFiles:
	}
	if req.Audit != nil {
		if err := req.Audit.ExtractLibraries(req.Dir, req.Manifest, filepath.Join(probe, librariesDir)); err != nil {
			return nil, err
		}
	}
	t.headStart = openHeadStart(t, exchange)
	p := newPlan(req, t.shipped, t.environment)
	p.Local, p.Halt = true, t.headStart.classes.record == ""
	if err := p.write(probe); err != nil {
		t.headStart.close()
		return nil, err
	}
	return t, nil
}

// findings is everything that a trial learnt.
type findings struct {
	audit     audit.Report
	run       run
	unpacking time.Duration
}

// gather starts Spark at once, unpacks meanwhile, and asks the loader while Spark runs.
func (t *trial) gather(ctx context.Context) (found findings, err error) {
	sparkCtx, stopSpark := context.WithTimeout(ctx, t.patience())
	defer stopSpark()
	var spark sync.WaitGroup
	var sparkErr error
	var sparkOutput, unpackOutput tail
	startSpark := func() {
		spark.Go(func() { sparkErr = t.submitProbe(sparkCtx, io.MultiWriter(t.Stage, &sparkOutput)) })
	}
	if t.id != "" {
		t.Stage.Status("unpacking, and starting Spark")
		startSpark()
	}
	started := time.Now()
	unpackErr := t.unpack(sparkCtx, io.MultiWriter(t.Stage, &unpackOutput))
	found.unpacking = time.Since(started)
	if unpackErr != nil {
		stopSpark()
	} else if t.id == "" {
		startSpark()
	}

	t.Stage.Status("importing on Spark %s", t.Executor.SparkVersion)
	if t.Audit != nil {
		site := audit.Site{Container: t.container, Environment: t.environment, Extracted: t.probe + "/" + librariesDir}
		if found.audit, err = t.Audit.Judge(ctx, site); err != nil {
			stopSpark()
		}
	}
	spark.Wait()
	if err = errors.Join(ctx.Err(), err); err != nil {
		return found, err
	}
	if unpackErr != nil {
		found.run, err = ended(unpackErr, &unpackOutput)
		found.run.noPython = true
		return found, err
	}
	if found.run, err = ended(sparkErr, &sparkOutput); err != nil {
		return found, err
	}
	return found, found.run.read(filepath.Join(t.Scratch, "results", resultsName))
}

func (t *trial) unpack(ctx context.Context, output io.Writer) error {
	args := []string{"bash", t.probe + "/unpack.sh", t.shipped + "/" + manifest.SubmitName}
	if t.id != "" {
		args = append(args, t.environment)
	}
	return t.container.Run(ctx, sandbox.Command{Args: args, Env: t.variables(), Stdout: output, Stderr: output})
}

// imageHas reports whether the image's own Python can find the module.
func (t *trial) imageHas(ctx context.Context, module string) bool {
	top, _, _ := strings.Cut(module, ".")
	const script = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)"
	return t.Executor.Python != "" && t.container.Run(ctx, sandbox.Command{Args: []string{t.Executor.Python, "-c", script, top}}) == nil
}
