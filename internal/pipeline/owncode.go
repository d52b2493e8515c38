package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/install"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/source/owncode"
)

// placeOwnCode decides, for each of the job's own packages, between the py-files zip and the environment.
// The zip is preferred, because a change to the code then leaves the environment's bytes as they were.
func (j *job) placeOwnCode(ctx context.Context) error {
	for _, top := range j.env.LocalModules() {
		if slices.Contains(j.code.Followed, top) { // a path requirement has installed it already
			j.code.Drop(top)
		}
	}
	if j.project.Package && !j.env.HasOwnPackage() {
		if err := j.placeOwnPackage(ctx); err != nil {
			return err
		}
	}
	if j.manifest.Format == formats.PyFiles {
		return nil
	}
	dest := j.env.Prefix.Join(j.env.Inventory.SitePackages)
	if j.manifest.Format == formats.PEX {
		dest = j.looseCode()
	}
	for _, obstacle := range j.code.Obstacles() {
		if err := j.code.Move(obstacle.Top, dest.Host); err != nil {
			return err
		}
		j.note("%s is installed in the environment, because it %s", obstacle.Package(), obstacle.Reason)
	}
	return nil
}

// looseCode is where own code waits for pex, which takes only installed distributions from the environment.
func (j *job) looseCode() install.Place { return j.env.Work.Join("loose") }

func (j *job) placeOwnPackage(ctx context.Context) error {
	dir, err := j.env.BuildOwnPackage(ctx)
	if err != nil {
		return err
	}
	built := &owncode.Code{Files: map[string]string{}}
	if err := built.AddInstalled(dir); err != nil {
		return err
	}
	for _, top := range built.Tops() {
		j.code.Drop(top)
	}
	j.code.Modules = append(j.code.Modules, built.Packages()...)
	reason := ""
	if obstacles := built.Obstacles(); len(obstacles) > 0 {
		reason = obstacles[0].Reason
	} else if built.NeedsMetadata() {
		reason = "relies on installed metadata"
	}
	if reason == "" || j.manifest.Format == formats.PyFiles {
		maps.Copy(j.code.Files, built.Files)
		return nil
	}
	j.note("the project's own package is installed in the environment, because it %s", reason)
	return j.env.InstallOwnPackage(ctx)
}

// packDependenciesAsCode puts the dependencies in the zip too, and refuses what cannot run from one.
func (j *job) packDependenciesAsCode(context.Context, progress.Stage) error {
	own := j.code.Tops()
	if j.env != nil {
		if err := j.code.AddInstalled(j.env.Prefix.Join(j.env.Inventory.SitePackages).Host); err != nil {
			return err
		}
	}
	var refusals []error
	for _, obstacle := range j.code.Obstacles() {
		name, isOwn := obstacle.Package(), slices.Contains(own, obstacle.Top)
		if !isOwn && j.env != nil {
			if owners := j.env.Inventory.Owners(j.env.Inventory.SitePackages + "/" + obstacle.File); len(owners) > 0 {
				name = owners[0]
			}
		}
		if !obstacle.Certain && !isOwn {
			j.warn("%s %s, which fails in a zip if that code runs; format venv is safe", name, obstacle.Reason)
		} else if !slices.ContainsFunc(fault.All(errors.Join(refusals...)), func(e *fault.Error) bool { return e.Package == name }) {
			where, _ := j.project.Asks(name)
			refusals = append(refusals, fault.Environment("%s cannot travel as py-files: it %s", name, obstacle.Reason).For(name).At(where).
				WithFix("use format uv, venv or pex, which put real files on the executors"))
		}
	}
	return errors.Join(refusals...)
}

func (j *job) describeOwnCode() {
	for _, module := range j.code.Modules {
		if !slices.Contains(j.manifest.Imports, module) {
			j.manifest.Imports = append(j.manifest.Imports, module)
		}
	}
	zipped := slices.DeleteFunc(j.code.Tops(), func(top string) bool {
		return !slices.Contains(j.code.Modules, top) && !slices.Contains(j.code.Followed, top)
	})
	if len(zipped) > 0 {
		j.note("own code travels as py-files: %s", strings.Join(zipped, ", "))
	}
}
