package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/source/project"
	"github.com/sparkpack/sparkpack/internal/source/textfile"
)

// Pins are installed with no solving, so no installer notices one that a merge has dropped from sparkpack.lock.

var condaSpecName = regexp.MustCompile(`^(?:\S+::)?([\w.-]*)`)

// lacksConda gives the name in a conda match spec, and whether that package should be among the pins and is not.
func (b *builder) lacksConda(pins []lockfile.Conda, spec string) (string, bool) {
	name := strings.ToLower(condaSpecName.FindStringSubmatch(spec)[1])
	isPinned := slices.ContainsFunc(pins, func(pin lockfile.Conda) bool { return condaName(pin) == name })
	return name, !isPinned && !strings.HasPrefix(name, "__") && !b.plan.Cluster.Provides(name) // such a name is virtual
}

// checkPins refuses, before anything is installed, a lock that lacks a hash or a conda package that was asked for.
func (b *builder) checkPins() error {
	pins, obeyed := b.solution.Pins, b.solution.Obeyed && b.plan.solvesConda()
	if name := pins.Unhashed(); name != "" && b.solution.Obeyed {
		return lockfile.Lacks("hash", name)
	}
	for _, spec := range b.condaSpecs() {
		if name, lacks := b.lacksConda(pins.Conda, spec); obeyed && lacks && !foreignOnly.MatchString(name) {
			return lockfile.Lacks("pin", name)
		}
	}
	return nil
}

// checkCondaComplete refuses a lock that lacks a dependency of an installed conda package.
func (b *builder) checkCondaComplete(ctx context.Context) error {
	pins := b.solution.Pins
	if !b.solution.Obeyed || !b.plan.solvesConda() {
		return nil
	}
	specs, err := inventory.CondaDependencies(b.Prefix.Host)
	if err != nil {
		return err
	}
	var solved []lockfile.Conda
	for _, spec := range specs {
		name, lacks := b.lacksConda(pins.Conda, spec)
		if !lacks {
			continue
		}
		// Channels patch dependencies after a package is published, so the solver may overrule the package's own list.
		if solved == nil {
			if solved, err = b.solvePinned(ctx, b.plan.Project.Conda, pins.Conda); err != nil {
				solved, _ = b.solvePinned(ctx, b.plan.Project.Conda, pins.Conda, "--offline")
			}
		}
		if _, unneeded := b.lacksConda(solved, spec); solved == nil || !unneeded {
			return lockfile.Lacks("pin", name)
		}
	}
	return nil
}

var unmetPlaceholder = regexp.MustCompile(`you require unmet-(\d+)`)

// checkWheelsComplete refuses a lock that lacks a wheel which the project, or an installed package, requires.
func (b *builder) checkWheelsComplete(ctx context.Context) error {
	if !b.solution.Obeyed || b.plan.Project.Locked() {
		return nil
	}
	unmet := b.unmetRequirements()
	if len(unmet) == 0 {
		return nil
	}
	// uv judges the markers: with nowhere to look, it fails on the first placeholder whose marker holds.
	var lines strings.Builder
	for i, req := range unmet {
		fmt.Fprintln(&lines, project.Requirement{Name: fmt.Sprint("unmet-", i), Marker: req.Marker}.Line(nil))
	}
	list := b.Home.Join("install", "unmet.txt")
	if err := list.Write(lines.String()); err != nil {
		return err
	}
	output, err := b.uv(ctx, b.Home, "pip", "compile", "--quiet", "--no-config", "--no-index", "--python", b.python(), list.Inside)
	if parts := unmetPlaceholder.FindStringSubmatch(output); parts != nil {
		i, _ := strconv.Atoi(parts[1])
		return lockfile.Lacks("pin", cmp.Or(unmet[i].Name, unmet[i].URL, filepath.Base(unmet[i].Path))).At(unmet[i].Where)
	}
	if _, failed := errors.AsType[*Failure](err); failed { // a malformed marker, which the resolver forgave
		b.Warn(fault.Location{}, "%s could not be checked for missing pins: %s", manifest.LockName, err)
		return nil
	}
	return err
}

// unmetRequirements follows the requirements as the resolver did, and lists those that nothing installed meets.
// Each has the markers of the way to it, which are not yet judged.
func (b *builder) unmetRequirements() (unmet []project.Requirement) {
	seen := map[string]bool{}
	var follow func(req project.Requirement, markers []string)
	follow = func(req project.Requirement, markers []string) {
		for _, req := range b.overridden(req) {
			markers := slices.Clone(markers)
			if req.Marker != "" && !slices.Contains(markers, "("+req.Marker+")") {
				markers = append(markers, "("+req.Marker+")")
			}
			req.Marker = strings.Join(markers, " and ")
			dist, installed := b.Inventory.Distributions[req.Name]
			if !b.plan.Cluster.Provides(req.Name) && (!installed || !b.isPinned(req.Name) && !project.Allows(req.Specifier, dist.Version)) {
				unmet = append(unmet, req)
				continue
			}
			for _, extra := range req.Extras {
				if key := req.Name + "[" + extra + "]" + req.Marker; !seen[key] {
					seen[key] = true
					for _, next := range b.requires(dist, extra) {
						follow(next, markers)
					}
				}
			}
		}
	}
	for _, req := range b.plan.requirements() {
		req.Name = cmp.Or(req.Name, b.nameOf(req))
		follow(req, nil)
	}
	if b.plan.needsSetuptools(b.Inventory.Python, b.isPinned("pandas")) {
		follow(project.Requirement{Name: "setuptools"}, nil)
	}
	for _, pin := range b.Pins.Wheels { // not conda's packages, whose Python metadata often lists what they do without
		for _, req := range b.requires(b.Inventory.Distributions[pin.Name], "") {
			follow(req, nil)
		}
	}
	return unmet
}

func (b *builder) isPinned(name string) bool {
	return slices.ContainsFunc(b.Pins.Wheels, func(pin lockfile.Wheel) bool { return pin.Name == name })
}

// nameOf finds the package behind a bare path or URL. uv may spell an address another way, so
// any such pin that no other requirement accounts for will do.
func (b *builder) nameOf(req project.Requirement) (name string) {
	for _, pin := range b.Pins.Wheels {
		if b.comesFrom(pin, req) {
			return pin.Name
		}
		isSource := func(other project.Requirement) bool { return other.Name == pin.Name || b.comesFrom(pin, other) }
		if pin.URL+pin.Path != "" && !slices.ContainsFunc(b.plan.Project.Requirements, isSource) {
			name = pin.Name
		}
	}
	return name
}

// overridden gives the project's overrides of a requirement, or else the requirement itself.
func (b *builder) overridden(req project.Requirement) (all []project.Requirement) {
	for _, override := range b.plan.Project.Overrides {
		if override.Name != "" && override.Name == req.Name {
			if req.Marker != "" {
				override.Marker = fmt.Sprintf("(%s) and (%s)", req.Marker, cmp.Or(override.Marker, alwaysTrue))
			}
			all = append(all, override)
		}
	}
	if all == nil {
		return []project.Requirement{req}
	}
	return all
}

const alwaysTrue = `python_version >= "3"`

var (
	requiresDist = regexp.MustCompile(`^([\w.-]+)\s*(?:\[(.*?)\])?\s*(?:@.*?|\(?([^;]*?)\)?)\s*(?:;([^;]*["'][^;]*))?$`)
	extraMarker  = regexp.MustCompile(`extra\s*==\s*["']([^"']*)["']|["']([^"']*)["']\s*==\s*extra`)
)

// requires lists what one extra of a distribution adds, or with no extra what it always needs.
func (b *builder) requires(dist inventory.Package, extra string) (all []project.Requirement) {
	lines := dist.RequiresDist
	for _, entry := range textfile.Tables(b.Settings.Python.UV["dependency-metadata"]) {
		name, _ := entry["name"].(string)
		if version, stated := entry["version"].(string); manifest.Normalize(name) == dist.Dist &&
			(!stated || project.Allows("=="+version, dist.Version)) {
			lines = textfile.Strings(entry["requires-dist"])
		}
	}
	for _, line := range lines {
		parts := requiresDist.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		wanted := extra == "" && !extraMarker.MatchString(parts[4])
		marker := extraMarker.ReplaceAllStringFunc(parts[4], func(clause string) string {
			if named := extraMarker.FindStringSubmatch(clause); manifest.Normalize(named[1]+named[2]) != extra {
				return clause
			}
			wanted = true
			return alwaysTrue
		})
		if wanted {
			req := project.Requirement{Name: manifest.Normalize(parts[1]), Specifier: parts[3], Marker: strings.TrimSpace(marker)}
			req.Extras = strings.Fields(strings.ReplaceAll(manifest.Normalize(parts[2]), ",", " "))
			all = append(all, req)
		}
	}
	return all
}
