package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/sparkpack/sparkpack/internal/bundle"
	"github.com/sparkpack/sparkpack/internal/bundle/parts"
	"github.com/sparkpack/sparkpack/internal/install"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/source/owncode"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// EnvironmentsKind is the part of the cache that holds packed environments.
const EnvironmentsKind = "environments"

// packed is the environment with its files, and the own code that travels beside it.
type packed struct {
	bundle.Environment
	// Prepared are the models and data in it.
	Prepared []lockfile.Prepared
	Dir      string
	Zipped   owncode.Code
	// Decisions are those of solving and of placing the code, which the cached environment knows nothing of.
	Decisions manifest.Remarks
}

// order is all that a packed environment depends on, and made what the cache keeps of it.
type (
	order struct {
		bundle.Recipe
		Models models
	}
	made struct {
		Environment bundle.Environment
		Prepared    []lockfile.Prepared
	}
)

// makeEnvironment settles the pins, and installs and packs them unless the cache has that environment.
func (c call) makeEnvironment(ctx context.Context, w *install.Workspace, in *input, t *target) (p packed, err error) {
	if p.Dir, err = c.cache.Scratch(ctx); err != nil || installsNothing(in) {
		return packed{Dir: p.Dir, Zipped: in.Code}, err
	}
	recipe := bundle.Recipe{
		Job: install.Job{Plan: c.installPlan(in, t)}, Format: in.Format, Slim: c.Slim, Exclude: c.Exclude, Runtime: t.Executor.Sandbox.Runtime(),
	}
	if recipe.Zstd, err = c.wantsZstd(in); err != nil {
		return p, err
	}
	if recipe.Solution, p.Decisions, err = c.solve(ctx, w, recipe.Plan, t); err != nil {
		return p, err
	}
	wheel, err := c.buildOwnPackage(ctx, w, install.Job{Plan: recipe.Plan, Solution: recipe.Solution, Package: in.Package})
	if err != nil {
		return p, c.explainLocked(err, in, t)
	}
	placement := owncode.Place(in.Code, wheel, in.Format.Transport().HasEnvironment())
	p.Zipped, p.Decisions.Notes = placement.Zipped, slices.Concat(p.Decisions.Notes, placement.Notes)
	if recipe.Embedded = placement.Embedded; placement.InstallPackage {
		recipe.Package = in.Package
	}
	wanted := order{Recipe: recipe, Models: c.wantedModels(in, t)}
	result, _, err := reuse(ctx, c, wanted, p.Dir, "the environment was packed before", cache.Step[order, made]{
		Kind: EnvironmentsKind, Keep: func(m made) bool { return m.Environment.Reusable() },
		Make: func(wanted order, dir string) (made, error) { return c.installAndPack(ctx, w, wanted, dir) },
	})
	p.Environment, p.Prepared = result.Environment, result.Prepared
	return p, c.explainLocked(err, in, t)
}

// wantsZstd reads the compression option, which only an archive has use for.
func (c call) wantsZstd(in *input) (bool, error) {
	wanted := c.Compression == parts.Compression && in.Format.Transport().Unpacked()
	if refusal := parts.Refuse(parts.UseDaemon, in.Conf[parts.UseDaemon]); wanted && refusal != nil {
		return false, refusal
	}
	return wanted, nil
}

func installsNothing(in *input) bool {
	return !in.Format.Transport().HasEnvironment() && !in.Project.HasDependencies() && !in.Project.Package
}

func (c call) installConfig(in *input, t *target) install.Config {
	return install.Config{
		Executor: t.Executor, Cache: c.cache, Settings: in.Settings, Store: c.fresh,
		Setup: c.Setup, Repositories: in.Project.CondaLocations(),
	}
}

func (c call) installPlan(in *input, t *target) install.Plan {
	plan := install.Plan{Project: in.Project, Cluster: t.Cluster, Local: in.Local, Setup: c.Setup, Build: install.BuildSettingsOf(in.Settings)}
	if in.Format.Traits().OwnPython {
		plan.Python = t.Section.Python
	}
	return plan
}

// solve gives the lock's pins, or else solves for new ones.
func (c call) solve(ctx context.Context, w *install.Workspace, plan install.Plan, t *target) (install.Solution, manifest.Remarks, error) {
	var remarks manifest.Remarks
	if pins := c.obeyedPins(t); pins != nil {
		remarks.Note("the pins in %s were obeyed", manifest.LockName)
		return install.Obey(plan, *pins), remarks, nil
	}
	var keep lockfile.Pins
	if t.Locked != nil {
		keep = t.Locked.Without(c.upgrades())
	}
	solution, err := stage(c, "resolve", func(stage progress.Stage) (solution install.Solution, _ string, err error) {
		solution, remarks, err = w.Solve(ctx, stage, plan, keep)
		return solution, fmt.Sprintf("%d pins", len(solution.Pins.Packages())), err
	})
	return solution, remarks, err
}

// buildOwnPackage gives the files of the project's own wheel, if it has one.
func (c call) buildOwnPackage(ctx context.Context, w *install.Workspace, job install.Job) (owncode.Code, error) {
	if len(job.Package) == 0 {
		return owncode.Code{}, nil
	}
	dir, err := c.cache.Scratch(ctx)
	if err != nil {
		return owncode.Code{}, err
	}
	if _, _, err := reuse(ctx, c, job, dir, "the project's wheel was built before", cache.Step[install.Job, bool]{
		Kind: "wheels", Keep: func(built bool) bool { return built },
		Make: func(job install.Job, dir string) (bool, error) {
			return stage(c, "wheel", func(stage progress.Stage) (bool, string, error) {
				return true, "the project's own package", w.BuildPackage(ctx, stage, job, dir)
			})
		},
	}); err != nil {
		return owncode.Code{}, err
	}
	return owncode.Installed(dir)
}

func (c call) install(ctx context.Context, w *install.Workspace, job install.Job) (*install.Prefix, error) {
	return stage(c, "install", func(stage progress.Stage) (*install.Prefix, string, error) {
		prefix, err := w.Install(ctx, stage, job)
		if err != nil {
			return nil, "", err
		}
		summary := fmt.Sprintf("%d packages", len(prefix.Packages))
		if job.Solution.Obeyed {
			summary += ", from " + manifest.LockName
		}
		return prefix, summary, nil
	})
}

func (c call) installAndPack(ctx context.Context, w *install.Workspace, wanted order, dir string) (made, error) {
	prefix, err := c.install(ctx, w, wanted.Job)
	if err != nil {
		return made{}, err
	}
	prepared, err := c.runPrepare(ctx, prefix, wanted.Models)
	if err != nil {
		return made{}, err
	}
	env, err := stage(c, "pack", func(stage progress.Stage) (bundle.Environment, string, error) {
		env, err := bundle.Pack(ctx, wanted.Recipe, prefix.In(stage), dir)
		if env.File.Size == 0 {
			return env, "", err
		}
		return env, humanize.Bytes(uint64(env.File.Size)), err
	})
	env.Notes, env.Warnings = slices.Concat(env.Notes, prepared.Notes), slices.Concat(env.Warnings, prepared.Warnings)
	return made{Environment: env, Prepared: prepared.Files}, err
}

// explainLocked says that a package which an installer cannot find is a pin that has gone, not a typing mistake.
func (c call) explainLocked(err error, in *input, t *target) error {
	if pins := c.obeyedPins(t); err != nil && pins != nil && !in.Project.Locked() {
		if pin, gone := install.GonePin(err, *pins); gone {
			return fault.Environment("the pinned %s %s is gone from its repository", pin.Name, pin.Version).
				For(pin.Name).At(fault.All(err)[0].Where).WithFix("run `%s --upgrade %s`, and commit the result", c.lockCommand(in), pin.Name)
		}
	}
	return err
}
