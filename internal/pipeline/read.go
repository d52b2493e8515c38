package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/install/jars"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/source/owncode"
	"github.com/sparkpack/sparkpack/internal/source/project"
	"github.com/sparkpack/sparkpack/internal/source/textfile"
	"github.com/sparkpack/sparkpack/internal/version"
)

// read takes in the project, its own code, its lock and this machine's settings, and chooses the format.
func (j *job) read(ctx context.Context) error {
	return j.stage("read", func(progress.Stage) (string, error) {
		if err := errors.Join(j.readProject(), j.checkFileOptions()); err != nil {
			return "", err
		}
		if err := j.readOwnCode(ctx); err != nil {
			return "", err
		}
		if err := j.chooseFormat(); err != nil {
			return "", err
		}
		j.outcome.Manifest = j.manifest
		return fmt.Sprintf("%s, format %s", cmp.Or(j.manifest.Source, "no dependency file"), j.manifest.Format), nil
	})
}

func (j *job) readProject() (err error) {
	j.project, err = project.Read(project.Request{
		Path: j.args[0], Extras: j.Extras, Groups: j.Groups, Logins: j.logins, Text: textfile.Read,
		MayHaveNoFile: len(j.PyFiles)+len(j.Jars)+len(j.Packages)+len(j.App) > 0,
	})
	if err != nil {
		return err
	}
	j.manifest = newManifest(j.Name, j.project.Dir)
	if j.project.File != "" {
		j.manifest.Source, _ = filepath.Rel(j.project.Dir, j.project.File)
	}
	j.manifest.Imports = slices.Clone(j.Imports)
	if j.settings, err = mirrors.Load(j.logins, j.project.Sources); err != nil {
		return err
	}
	for i, repository := range j.Repositories {
		expanded, _ := j.logins.Expand(repository)
		j.Repositories[i] = j.logins.Take(mirrors.Locate(expanded, "."))
	}
	if len(j.Packages) > 0 {
		if err := j.settings.LoadMaven(); err != nil {
			return err
		}
	}
	j.lockFile, err = lockfile.ReadOrEmpty(j.lockPath())
	return err
}

func (j *job) lockPath() string { return filepath.Join(j.project.Dir, manifest.LockName) }

func newManifest(name, dir string) *manifest.Manifest {
	dir, _ = filepath.Abs(dir)
	return &manifest.Manifest{Schema: manifest.Schema, Sparkpack: version.Number, Name: cmp.Or(name, filepath.Base(dir))}
}

func (r *run) checkFileOptions() error {
	problems := []error{jars.CheckCoordinates(r.Packages), owncode.CheckScripts("app", r.App...)}
	if r.Test != "" {
		problems = append(problems, owncode.CheckScripts("test", r.Test))
	}
	for _, jar := range r.Jars {
		if info, err := os.Stat(jar); err != nil || info.IsDir() {
			problems = append(problems, fault.Input("jars: %s is not a file", jar).WithFix("name each jar file; for Maven coordinates, use packages"))
		}
	}
	return errors.Join(problems...)
}

func (j *job) readOwnCode(ctx context.Context) (err error) {
	switch j.apps = j.App; {
	case len(j.apps) > 0:
	case j.project.Script != "":
		j.apps = []string{j.project.Script}
	default:
		if found := owncode.FindApps(j.project.Dir, j.Test); len(found) == 1 {
			j.apps = found
		} else if len(found) > 1 {
			j.warn("several scripts start Spark (%s), so none was checked: name the job's with `app`", strings.Join(found, ", "))
		}
	}
	if j.code, err = owncode.Collect(ctx, j.project.Dir, j.PyFiles, j.apps); err != nil {
		return err
	}
	for _, key := range j.code.Keys {
		j.warn("%s holds a private key, and is not shipped", key)
	}
	return nil
}

func (j *job) chooseFormat() error {
	p, format := j.project, j.Format
	switch {
	case format != "":
	case p.Conda != nil:
		format = formats.Conda
	case p.HasDependencies() || len(j.code.Obstacles()) > 0:
		format = formats.UV
	case p.Package:
		needsInstall, err := owncode.MayNeedInstall(p.Dir)
		if err != nil {
			return err
		}
		if format = formats.PyFiles; needsInstall {
			format = formats.UV
		}
	default:
		format = formats.PyFiles
	}
	if !p.HasDependencies() && !p.Package && len(j.code.Files)+len(j.code.Bundles)+len(j.apps)+len(j.Jars)+len(j.Packages) == 0 && j.Format == "" {
		return fault.Input("this lists no dependencies, and the folder has no job to ship").At(fault.Location{File: p.File}).
			WithFix("add the job's packages to it, or set app or py-files")
	}
	if p.Conda != nil && format != formats.Conda && format != formats.Image {
		return fault.Input("format %s cannot hold conda packages", format).At(fault.Location{File: p.File}).
			WithFix("use format conda or image, or list the packages in a requirements.txt")
	}
	j.manifest.Format = format
	return nil
}

func (j *job) note(format string, args ...any) {
	j.manifest.Notes = append(j.manifest.Notes, fmt.Sprintf(format, args...))
}

func (j *job) warn(format string, args ...any) {
	j.manifest.Warnings = append(j.manifest.Warnings, manifest.Remark{Text: fmt.Sprintf(format, args...)})
}
