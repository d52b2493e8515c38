package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/source/project"
)

// Plan says what to install.
type Plan struct {
	Project *project.Project
	Cluster spark.Cluster
	// Python is the minor version to install from conda. When it is empty, the image's own is used.
	Python string
	// Pins, if set, are installed with no solving. The project's own lock file comes before them.
	Pins *lockfile.Pins
	// Keep are earlier pins, which solving keeps where it can.
	Keep lockfile.Pins
}

// Environment is an installed prefix.
type Environment struct {
	Prefix Place
	Pins   lockfile.Pins
	// Inventory is what is really there.
	Inventory *inventory.Inventory
	// Yanked are pinned wheels that their index has withdrawn.
	Yanked   []string
	Notes    []string
	Warnings []manifest.Remark

	*Session
	plan    Plan
	sources sources
}

// Install makes the environment in a new build container, which runs until the environment is closed.
func Install(ctx context.Context, config Config, plan Plan) (*Environment, error) {
	session, err := Open(ctx, config)
	if err != nil {
		return nil, err
	}
	e := &Environment{Session: session, Prefix: session.Work.Join("env"), plan: plan}
	if err := e.fillChecked(ctx); err != nil {
		return nil, errors.Join(e.blame(err), e.Close())
	}
	e.reviewVersions()
	e.sizeCondaPins()
	return e, nil
}

func (e *Environment) fill(ctx context.Context) error {
	if err := e.checkPins(); err != nil {
		return err
	}
	if err := e.stageSources(); err != nil {
		return err
	}
	base := e.makeVenv
	if e.plan.Python != "" {
		base = e.installConda
	}
	if err := base(ctx); err != nil {
		return err
	}
	if err := e.checkCondaComplete(ctx); err != nil {
		return err
	}
	if err := e.installWheels(ctx); err != nil {
		return err
	}
	return e.checkWheelsComplete(ctx)
}

var notFound = regexp.MustCompile(`(?m)^.*(no version of|not found in|\b404\b|Could(n't| not) (open|read a) file).*$`)

// GonePin finds the pin that an installer failed to find.
func GonePin(err error, pins lockfile.Pins) (manifest.Package, bool) {
	if failure, ok := errors.AsType[*Failure](err); ok {
		words := strings.FieldsFunc(strings.Join(notFound.FindAllString(failure.Output, -1), " "), func(r rune) bool { return strings.ContainsRune(" /`'[](),", r) })
		for _, pin := range pins.Packages() {
			if slices.ContainsFunc(words, func(word string) bool {
				return word == pin.Name+"=="+pin.Version || strings.HasPrefix(manifest.Normalize(word), manifest.Normalize(pin.Name+"-"+pin.Version+"-"))
			}) {
				return pin, true
			}
		}
	}
	return manifest.Package{}, false
}

func (e *Environment) sizeCondaPins() {
	for i, pin := range e.Pins.Conda {
		file, _ := project.ParseCondaURL(pin.File)
		for _, pkg := range e.Inventory.Packages {
			if pin.Size == 0 && pkg.Source == manifest.SourceConda && pkg.Name == file.Name {
				e.Pins.Conda[i].Size = pkg.Size
			}
		}
	}
}

// Python is the environment's interpreter, inside the container.
func (e *Environment) Python() string { return e.Prefix.Join("bin", "python").Inside }

func (e *Environment) takeInventory() (err error) {
	e.Inventory, err = inventory.Read(e.Prefix.Host)
	return err
}

// installed finds a Python package, whichever layer it came from.
func (e *Environment) installed(name string) (inventory.Package, bool) {
	i := slices.IndexFunc(e.Inventory.Packages, func(pkg inventory.Package) bool { return pkg.Dist == name })
	if i < 0 {
		return inventory.Package{}, false
	}
	return e.Inventory.Packages[i], true
}

var badCondaFile = regexp.MustCompile(`(\S+) tarball has incorrect`)

// blame ties an installer's failure to the line that asked for the package.
func (e *Environment) blame(err error) error {
	if failure, ok := errors.AsType[*Failure](err); ok {
		if parts := badCondaFile.FindStringSubmatch(failure.Output); parts != nil {
			file, _ := project.ParseCondaURL(parts[1])
			failure.Diagnosis.Package, failure.Diagnosis.Cause = file.Name, failure.Diagnosis.Cause+": "+parts[1]
		}
	}
	for _, failure := range fault.All(err) {
		if where, ok := e.plan.Project.Asks(failure.Package); ok && failure.Where.File == "" {
			failure.Where = where
		}
	}
	return err
}

func (e *Environment) warn(where fault.Location, format string, args ...any) {
	e.Warnings = append(e.Warnings, manifest.Remark{Text: fmt.Sprintf(format, args...), Where: where})
}

func (e *Environment) note(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

// Packages lists what is installed, with hashes, and with the line that asks for each direct package.
func (e *Environment) Packages() []manifest.Package {
	pinned := e.Pins.Packages()
	var packages []manifest.Package
	for _, found := range e.Inventory.Packages {
		pkg := found.Package
		if i := slices.IndexFunc(pinned, func(pin manifest.Package) bool {
			return pin.Source == pkg.Source && manifest.Normalize(pin.Name) == manifest.Normalize(pkg.Name)
		}); i >= 0 {
			pkg.SHA256, pkg.Channel = pinned[i].SHA256, pinned[i].Channel
		}
		if pkg.Where, pkg.Direct = e.asks(found); !pkg.Direct {
			pkg.Modules = nil
		}
		packages = append(packages, pkg)
	}
	return packages
}

func (e *Environment) asks(pkg inventory.Package) (fault.Location, bool) {
	p := e.plan.Project
	if where, ok := p.Asks(pkg.Name); ok {
		return where, true
	}
	if p.Conda != nil && p.Conda.Explicit != nil && len(p.Conda.Specs) == 0 { // an explicit list asks for all that it names
		return fault.Location{File: p.File}, true
	}
	for _, req := range p.Requirements {
		isPin := func(pin lockfile.Wheel) bool { return pin.Name == pkg.Dist && e.comesFrom(pin, req) }
		if pkg.Dist != "" && (req.Name == pkg.Dist || req.Name == "" && slices.ContainsFunc(e.Pins.Wheels, isPin)) ||
			req.Name == "pyspark" && slices.Contains(extrasOfSpark(req), pkg.Dist) {
			return req.Where, true
		}
	}
	return fault.Location{}, false
}

// isUnsolvable tells a request that cannot be met from a network or an engine that failed.
func isUnsolvable(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Diagnosis.Kind != fault.KindOutside
}

// solveWithin solves under as many of the limits as the user's own pins allow, and gives those that held.
func solveWithin[T any](limits map[string]string, solve func(limits map[string]string) (T, error)) (T, map[string]string, error) {
	result, err := solve(limits)
	if !isUnsolvable(err) || len(limits) == 0 {
		return result, limits, err
	}
	held := map[string]string{}
	if result, err = solve(held); err != nil {
		return result, nil, err
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(limits))) { // pyspark, pyarrow, pandas, numpy
		held[name] = limits[name]
		if narrower, err := solve(held); err == nil {
			result = narrower
		} else if isUnsolvable(err) {
			delete(held, name)
		} else {
			return result, nil, err
		}
	}
	return result, held, nil
}

// reviewVersions compares what was installed with what this Spark supports.
func (e *Environment) reviewVersions() {
	cluster := e.plan.Cluster
	for _, name := range slices.Sorted(maps.Keys(cluster.Limits)) {
		pkg, ok := e.installed(name)
		where, _ := e.plan.Project.Asks(name)
		switch limit := cluster.Limits[name]; {
		case !ok:
		case !project.Allows(limit, pkg.Version):
			e.warn(where, "%s %s is outside what Spark %s supports (%s); your pins are kept", name, pkg.Version, cluster.Minor, limit)
		case !e.plan.Project.Locked():
			e.note("%s is kept within Spark %s's limits (%s)", name, cluster.Minor, limit)
		}
	}
	for _, req := range e.plan.Project.Requirements {
		if req.Name == "pyspark" && !project.Allows(req.Specifier, cluster.Version) {
			e.warn(req.Where, "the project asks for pyspark%s, and the job will run on the cluster's %s", req.Specifier, cluster.Version)
		}
	}
	if _, ok := e.plan.Project.Asks("pyspark"); ok {
		e.note("pyspark and py4j come from the cluster, and are not shipped")
	}
}

// needsSetuptools reports whether pandas UDFs would fail for want of distutils, which setuptools brings back.
func (e *Environment) needsSetuptools(python string, hasPandas bool) bool {
	return hasPandas && e.plan.Cluster.NeedsDistutils && project.Allows(">=3.12", python)
}
