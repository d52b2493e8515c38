package pipeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/runtime/tools"
	"github.com/sparkpack/sparkpack/internal/source/project"
)

// lock solves, proves that the pins install, and writes them beside the dependency file.
func (r *run) lock(ctx context.Context) error {
	j := r.newJob()
	j.solveAgain, j.upgrades = true, r.Upgrade
	defer j.closeSession()
	if err := inOrder(ctx, j.read, j.inspect, j.checkUpgrades, j.installPackages); err != nil {
		return err
	}
	if j.locked != nil {
		r.outcome.Diff = report.Compare(j.locked.Manifest(), j.section.Manifest())
	}
	latest, err := lockfile.ReadOrEmpty(j.lockPath()) // another leg of a matrix may have written meanwhile
	if err != nil {
		return err
	}
	r.outcome.Lock = j.lockPath()
	return j.writeLock(latest, r.outcome.Lock)
}

// writeLock stores file with this build's section, and without those of dependency files that are gone.
func (j *job) writeLock(file *lockfile.File, path string) error {
	file = file.With(j.section)
	file.Builds = slices.DeleteFunc(file.Builds, func(build lockfile.Build) bool {
		_, err := os.Stat(filepath.Join(j.project.Dir, build.Source))
		return err != nil
	})
	text, err := file.Encode()
	if err != nil {
		return err
	}
	return output.WriteFile(path, text)
}

func (j *job) upgrading(name string) bool {
	return slices.ContainsFunc(j.upgrades, func(asked string) bool {
		return asked == "all" || manifest.Normalize(asked) == manifest.Normalize(name)
	})
}

// checkUpgrades catches a misspelt name, which would otherwise upgrade nothing and say nothing.
func (j *job) checkUpgrades(context.Context) error {
	for _, name := range j.upgrades {
		if j.locked != nil && name != "all" && name != "image" && !slices.ContainsFunc(j.locked.Packages(), func(pkg manifest.Package) bool {
			return manifest.Normalize(pkg.Name) == manifest.Normalize(name)
		}) {
			return fault.Input("upgrade: %s has no package %q", j.lockPath(), name).WithFix("name a package in it, or image, or all")
		}
	}
	return nil
}

// keptPins are the lock's pins that a new solve should keep.
func (j *job) keptPins() lockfile.Pins {
	if j.locked == nil {
		return lockfile.Pins{}
	}
	return lockfile.Pins{
		Conda: slices.DeleteFunc(slices.Clone(j.locked.Conda), func(pin lockfile.Conda) bool {
			file, _ := project.ParseCondaURL(pin.File)
			return j.upgrading(file.Name)
		}),
		Wheels: slices.DeleteFunc(slices.Clone(j.locked.Wheels), func(pin lockfile.Wheel) bool { return j.upgrading(pin.Name) }),
	}
}

// obeyedPins are the pins to install with no solving, if there are any.
func (j *job) obeyedPins() *lockfile.Pins {
	if j.locked == nil || j.solveAgain {
		return nil
	}
	return &j.locked.Pins
}

// startSection begins this build's part of the lock, and refuses a committed lock that does not cover it.
func (j *job) startSection() error {
	hashes := j.inputsHashes()
	j.section.Digest, j.section.Spark, j.section.Python, j.section.Inputs = j.executor.Digest, j.cluster.Version, j.manifest.Python, hashes[0]
	j.section.Tools = map[string]string{"uv": tools.UVVersion}
	if j.manifest.Format.Traits().OwnPython {
		j.section.Tools["micromamba"] = tools.MicromambaVersion
	}
	if j.manifest.Format == formats.PEX {
		j.section.Tools["pex"] = tools.PEXVersion
	}
	var problem string
	switch {
	case j.solveAgain || len(j.lockFile.Builds) == 0:
		return nil
	case j.locked == nil:
		problem = fmt.Sprintf("has no pins for %s on %s in format %s", j.section.Image, j.section.Platform, j.section.Format)
	case !slices.Contains(hashes, j.locked.Inputs):
		problem = "is out of date: the dependencies or the options have changed since it was written"
	default:
		return nil
	}
	return fault.Input("%s %s", j.lockPath(), problem).WithFix("run `%s`, and commit the result", j.lockCommand())
}

// lockCommand is the command that refreshes this build's section.
func (j *job) lockCommand() string {
	words := []string{"sparkpack", "lock", j.args[0]}
	for _, option := range [][]string{
		{"image", j.Image}, {"platform", j.Platform}, {"format", string(j.manifest.Format)}, {"python", j.Python}, {"spark", j.Spark},
		append([]string{"extras"}, j.Extras...), append([]string{"groups"}, j.Groups...), append([]string{"packages"}, j.Packages...),
		append([]string{"repositories"}, j.Repositories...), append([]string{"setup"}, j.Setup...),
	} {
		for _, value := range option[1:] {
			if value != "" {
				words = append(words, "--"+option[0], value)
			}
		}
	}
	return shellescape.QuoteCommand(words)
}

// inputsHashes covers what decides the pins. The first is the one to record.
func (j *job) inputsHashes() []string {
	facts := []string{"spark " + j.cluster.Minor, "python " + spark.MinorOf(j.manifest.Python)}
	for _, coordinate := range j.Packages {
		facts = append(facts, "maven "+coordinate)
	}
	return j.project.InputsHashes(facts...)
}
