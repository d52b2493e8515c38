package install

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/runtime/tools"
	"github.com/sparkpack/sparkpack/internal/source/project"
)

// installWheels makes the wheel layer, from whichever source of pins comes first.
func (e *Environment) installWheels(ctx context.Context) error {
	var err error
	switch p := e.plan.Project; {
	case p.Conda != nil && p.Conda.Explicit != nil:
		err = e.installCondaLockWheels(ctx)
	case p.Lock != nil && p.Lock.Kind != project.PoetryLock:
		err = e.installPylock(ctx, p.Lock)
	case e.plan.Pins != nil && p.Lock == nil:
		e.Pins.Wheels = slices.Clone(e.plan.Pins.Wheels)
		err = errors.Join(e.installPins(ctx, e.Pins.Wheels), e.takeInventory())
	case len(e.requirements()) > 0:
		err = e.resolveAndInstall(ctx)
	default:
		err = e.takeInventory()
	}
	for i, pin := range e.Pins.Wheels {
		e.Pins.Wheels[i] = e.asWritten(pin)
	}
	for _, pin := range e.Yanked {
		where, _ := e.plan.Project.Asks(strings.Split(pin, "==")[0])
		e.warn(where, "%s has been yanked from its index", pin)
	}
	if err == nil {
		e.noteSourceBuilds()
	}
	return err
}

// noteSourceBuilds names the packages whose bytes the lock cannot promise.
func (e *Environment) noteSourceBuilds() {
	var built []string
	for _, pin := range e.Pins.Wheels {
		pkg, _ := e.installed(pin.Name)
		if slices.ContainsFunc(pkg.Tags, func(tag string) bool { return strings.Contains(tag, "-linux_") }) { // a tag that indexes refuse
			e.note("%s %s was compiled from source, so a rebuild may not give the same bytes", pin.Name, pin.Version)
		} else if pin.Built {
			built = append(built, pin.Name)
		}
	}
	if len(built) > 0 {
		e.note("built from source, so a new release of a build backend may change their bytes: %s", strings.Join(built, ", "))
	}
}

func (e *Environment) resolveAndInstall(ctx context.Context) error {
	p := e.plan.Project
	if err := errors.Join(e.takeInventory(), e.checkPoetryLock()); err != nil {
		return err
	}
	found, dir, err := e.resolve(ctx)
	if err != nil {
		return err
	}
	stated := slices.Concat(p.Requirements, p.Constraints)
	if p.Lock != nil {
		stated = p.Lock.Pins
	}
	var pins []lockfile.Wheel
	for _, c := range found {
		pin := e.pin(c, dir)
		var trusted []string
		for _, req := range stated {
			if req.Name == pin.Name {
				trusted = append(trusted, req.Hashes...)
			}
		}
		if len(trusted) > 0 && c.VCS == nil && c.Directory == nil { // the user's own hashes decide, not the index's
			pin.Hashes = trusted
		}
		if p.Lock != nil && !slices.ContainsFunc(stated, func(req project.Requirement) bool { return req.Name == pin.Name }) {
			return e.staleLock(pin.Name)
		}
		pins = append(pins, pin)
	}
	if err := e.installPins(ctx, pins); err != nil {
		return err
	}
	return e.recordWheels(found, pins)
}

// recordWheels keeps the pins that were installed, each with its version and the hash of the very file.
func (e *Environment) recordWheels(found []candidate, pins []lockfile.Wheel) error {
	if err := e.takeInventory(); err != nil {
		return err
	}
	for i, pin := range pins {
		pkg, ok := e.installed(pin.Name)
		if !ok || pin.Version != "" && !project.Allows("=="+pin.Version, pkg.Version) {
			continue // its marker did not hold
		}
		pin.Version, pin.Size = pkg.Version, pkg.Size
		used := slices.DeleteFunc(slices.Clone(found[i].Wheels), func(wheel download) bool { return !wheel.hasTag(pkg.Tags) })
		if hashes := slices.DeleteFunc(hashesOf(used), func(hash string) bool { return !slices.Contains(pin.Hashes, hash) }); len(hashes) > 0 {
			pin.Hashes = hashes
		}
		e.Pins.Wheels = append(e.Pins.Wheels, pin)
	}
	return nil
}

// installPins installs exactly these. A package that is tied to an index is looked for nowhere else.
func (e *Environment) installPins(ctx context.Context, pins []lockfile.Wheel) error {
	p := e.plan.Project
	stated := slices.Concat(p.Requirements, p.Indirect)
	if p.Lock != nil {
		stated = append(stated, p.Lock.Pins...)
	}
	byIndex := map[string]string{}
	var repositories []string
	for _, pin := range pins {
		req := e.located(pin)
		if repository, ok := project.GitRepository(req.URL); ok {
			repositories = append(repositories, repository)
		}
		line := req.Line(e.stagedInside)
		for _, hash := range pin.Hashes {
			line += " --hash=" + hash
		}
		if i := slices.IndexFunc(stated, func(r project.Requirement) bool { return r.Name == pin.Name && r.Index != "" }); i >= 0 {
			req.Index = stated[i].Index
		}
		byIndex[req.Index] += line + "\n"
	}
	e.Stage.Status("installing %d wheels", len(pins))
	list := e.Home.Join("install", "pins.txt")
	for _, index := range slices.Sorted(maps.Keys(byIndex)) {
		if err := list.Write(byIndex[index]); err != nil {
			return err
		}
		if err := e.pipInstall(ctx, index, repositories, "--requirements", list.Inside); err != nil {
			return err
		}
	}
	return nil
}

func (e *Environment) installCondaLockWheels(ctx context.Context) error {
	var pins []lockfile.Wheel
	for _, req := range e.plan.Project.Conda.Pip[tools.Platforms[e.Executor.Platform].Conda] {
		if !spark.Provides(req.Name) {
			pins = append(pins, lockfile.Wheel{Name: req.Name, URL: req.URL, Hashes: req.Hashes})
		}
	}
	if err := errors.Join(e.recordLockedConda(), e.installPins(ctx, pins)); err != nil {
		return err
	}
	return e.recordWheels(make([]candidate, len(pins)), pins)
}

func (e *Environment) staleLock(name string) error {
	lock := e.plan.Project.Lock
	where, _ := e.plan.Project.Asks(name)
	command := map[project.LockKind]string{project.UVLock: "run `uv lock`", project.PoetryLock: "run `poetry lock`", project.PyLock: "write it again"}[lock.Kind]
	return fault.Input("%s is out of date: it has no version of %s that the project allows", lock.File, name).At(where).For(name).
		WithFix("%s, and commit the result", command)
}

func (e *Environment) checkPoetryLock() error {
	lock := e.plan.Project.Lock
	for _, req := range e.requirements() {
		if lock != nil && req.Marker == "" && !slices.ContainsFunc(lock.Pins, func(pin project.Requirement) bool {
			return pin.Name == req.Name && (pin.Specifier == "" || req.Allows(strings.TrimPrefix(pin.Specifier, "==")))
		}) {
			return e.staleLock(req.Name)
		}
	}
	return nil
}
