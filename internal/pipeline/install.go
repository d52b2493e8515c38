package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/install"
	"github.com/sparkpack/sparkpack/internal/install/jars"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/runtime/tools"
)

// install makes the environment and, meanwhile, gets Spark for the test and the jars.
func (j *job) install(ctx context.Context) error { return j.installWith(ctx, true) }

// installPackages is install for a command that will run no test.
func (j *job) installPackages(ctx context.Context) error {
	return j.installWith(ctx, len(j.Packages) > 0)
}

func (j *job) installWith(ctx context.Context, needsSpark bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return j.installEnvironment(ctx) })
	var jarPins []lockfile.Jar
	if needsSpark {
		group.Go(func() (err error) {
			if j.tester, err = j.withSpark(ctx, j.executor, j.cluster, j.settings); err == nil && len(j.Packages) > 0 {
				jarPins, err = j.resolveJars(ctx)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	j.section.Jars = jarPins
	for _, pkg := range (lockfile.Pins{Jars: jarPins}).Packages() {
		pkg.Direct = slices.ContainsFunc(j.Packages, func(coordinate string) bool { return strings.HasPrefix(coordinate, pkg.Name+":") })
		j.manifest.Packages = append(j.manifest.Packages, pkg)
	}
	return nil
}

func (j *job) installConfig(stage progress.Stage) install.Config {
	return install.Config{Executor: j.executor, Cache: j.opened, Settings: j.settings, Stage: stage, Store: j.store}
}

func (j *job) installEnvironment(ctx context.Context) error {
	if j.manifest.Format == formats.PyFiles && !j.project.HasDependencies() && !j.project.Package {
		return nil
	}
	return j.stage("install", func(stage progress.Stage) (string, error) {
		config := j.installConfig(stage)
		config.Setup, config.Repositories = j.Setup, j.project.CondaLocations()
		plan := install.Plan{Project: j.project, Cluster: j.cluster, Pins: j.obeyedPins(), Keep: j.keptPins()}
		if j.manifest.Format.Traits().OwnPython {
			plan.Python = j.manifest.Python
		}
		var err error
		if j.env, err = install.Install(ctx, config, plan); err != nil {
			return "", j.explainLocked(err)
		}
		if plan.Python != "" {
			j.manifest.Python = j.env.Inventory.Python
		}
		j.section.Python, j.section.Conda, j.section.Wheels = j.manifest.Python, j.env.Pins.Conda, j.env.Pins.Wheels
		j.manifest.Packages = j.env.Packages()
		j.manifest.Notes, j.manifest.Warnings = append(j.manifest.Notes, j.env.Notes...), append(j.manifest.Warnings, j.env.Warnings...)
		how := ""
		if plan.Pins != nil {
			how = ", from " + manifest.LockName
			j.note("the pins in %s were obeyed", manifest.LockName)
		}
		return fmt.Sprintf("%d packages%s", len(j.manifest.Packages), how), nil
	})
}

// explainLocked says that a package which an installer cannot find is a pin that has gone, not a typing mistake.
func (j *job) explainLocked(err error) error {
	failure := fault.All(err)[0]
	if pins := j.obeyedPins(); pins != nil && !j.project.Locked() {
		if pin, gone := install.GonePin(err, *pins); gone {
			failure.Kind, failure.Package = fault.KindEnvironment, pin.Name
			failure.Cause = fmt.Sprintf("the pinned %s %s is gone from its repository", pin.Name, pin.Version)
			failure.Fix = fmt.Sprintf("run `%s --upgrade %s`, and commit the result", j.lockCommand(), pin.Name)
		}
	}
	return err
}

func (j *job) closeSession() {
	if j.env != nil {
		_ = j.env.Close() // a container that is left ends with this process
	}
}

func (j *job) resolveJars(ctx context.Context) (pins []lockfile.Jar, err error) {
	err = j.stage("jars", func(stage progress.Stage) (string, error) {
		request := jars.Request{Config: j.installConfig(stage), Coordinates: j.Packages}
		request.Executor, request.Repositories = j.tester, j.Repositories
		if obeyed := j.obeyedPins(); obeyed != nil {
			request.Pins = obeyed.Jars
		}
		j.jarDir, pins, err = jars.Resolve(ctx, request)
		return fmt.Sprintf("%d from Maven", len(pins)), err
	})
	return pins, err
}

// testJava runs every supported Spark.
const testJava = "17"

// withSpark is the executor with the cluster's Spark, and a Java for it, mounted in where it lacks them.
func (r *run) withSpark(ctx context.Context, e *executor.Executor, cluster spark.Cluster, settings *mirrors.Settings) (*executor.Executor, error) {
	needsSpark := e.SparkVersion != cluster.Version
	needsJava := e.JavaHome == "" || (needsSpark || e.Ref == manifest.HostImage) && !cluster.RunsOnJava(e.JavaVersion)
	if !needsSpark && !needsJava {
		return e, nil
	}
	with := *e
	provide := func(name, dir string) string {
		mount := sandbox.Mount{Name: name, Source: dir}
		with.Provided = append(slices.Clone(with.Provided), mount)
		return e.Sandbox.Path(mount)
	}
	return &with, r.stage("provide", func(stage progress.Stage) (string, error) {
		var provided []string
		if needsSpark {
			home, err := tools.Fetcher{Cache: r.opened, Settings: settings, Stage: stage}.Spark(ctx, cluster.Version)
			if err != nil {
				return "", err
			}
			with.SparkHome, with.SparkVersion, with.ScalaVersion = provide("spark", home), cluster.Version, cluster.Scala
			provided = append(provided, "Spark "+cluster.Version)
		}
		if needsJava {
			dir, err := fetchJava(ctx, install.Config{Executor: e, Cache: r.opened, Settings: settings, Stage: stage})
			if err != nil {
				return "", err
			}
			with.JavaHome, with.JavaVersion = provide("java", dir)+"/lib/jvm", testJava
			provided = append(provided, "Java "+testJava)
		}
		return strings.Join(provided, " and ") + " for the test", nil
	})
}

// fetchJava gives a conda prefix with Java, which finds its libraries by relative paths and so can be moved.
func fetchJava(ctx context.Context, config install.Config) (string, error) {
	key := fmt.Sprintf("openjdk-%s-%s-glibc%s", testJava, filepath.Base(config.Executor.Platform), config.Executor.Glibc)
	dir, err := config.Cache.Folder(ctx, tools.Kind, key, func(dir string) error {
		session, err := install.Open(ctx, config)
		if err != nil {
			return err
		}
		prefix, err := session.CondaTool(ctx, "openjdk="+testJava)
		if err := errors.Join(err, session.Close()); err != nil {
			return err
		}
		return os.Rename(prefix.Host, filepath.Join(dir, "prefix"))
	})
	return filepath.Join(dir, "prefix"), err
}
