package install

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/source/project"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// resolver asks uv which wheels the requirements need.
type resolver struct {
	*Environment
	dir          Place
	requirements []project.Requirement
	// provided are the conda layer's Python packages, with their versions.
	provided   map[string]string
	onlyBinary []string
}

func extrasOfSpark(req project.Requirement) (names []string) {
	for _, extra := range req.Extras {
		names = append(names, spark.Extras[extra]...)
	}
	return names
}

// requirements are the project's, with pyspark replaced by what its extras bring.
func (e *Environment) requirements() []project.Requirement {
	var all []project.Requirement
	for _, req := range e.plan.Project.Requirements {
		if req.Name == "pyspark" {
			for _, name := range extrasOfSpark(req) {
				all = append(all, project.Requirement{Name: name, Marker: req.Marker, Where: req.Where})
			}
		} else if !spark.Provides(req.Name) {
			all = append(all, req)
		}
	}
	return all
}

// resolve gives the packages to install, and the folder that their paths start from.
func (e *Environment) resolve(ctx context.Context) ([]candidate, Place, error) {
	e.Stage.Status("resolving wheels")
	r := &resolver{Environment: e, dir: e.Home.Join("resolve"), requirements: e.requirements(), provided: map[string]string{}}
	if err := errors.Join(os.RemoveAll(r.dir.Host), r.writeStandIns(ctx), e.provideGit(ctx, e.plan.Project.GitURLs())); err != nil {
		return nil, r.dir, err
	}
	limits := map[string]string{"pyspark": " @ " + fileURL(r.dir.Join("spark", "pyspark-"+e.plan.Cluster.Version+"-py3-none-any.whl").Inside)}
	if lock := e.plan.Project.Lock; lock != nil {
		r.obey(lock.Pins)
	} else {
		maps.Copy(limits, e.plan.Cluster.Limits)
		maps.DeleteFunc(limits, func(name, _ string) bool { return r.provided[name] != "" })
	}
	found, limits, err := solveWithin(limits, func(limits map[string]string) ([]candidate, error) { return r.compile(ctx, limits) })
	if err != nil {
		return nil, r.dir, err
	}
	if limits["pyspark"] == "" {
		e.warn(fault.Location{}, "a dependency asks for another pyspark than the cluster's %s", e.plan.Cluster.Version)
	}
	if e.plan.Project.Lock == nil {
		if e.needsSetuptools(e.Inventory.Python, has(found, "pandas")) && !has(found, "setuptools") {
			e.note("setuptools is added, because Spark %s imports distutils and Python %s has none", e.plan.Cluster.Minor, e.Inventory.Python)
			r.requirements = append(r.requirements, project.Requirement{Name: "setuptools"})
			if found, err = r.compile(ctx, limits); err != nil {
				return nil, r.dir, err
			}
		}
		found, err = r.preferWheels(ctx, found, limits)
	}
	return slices.DeleteFunc(found, func(c candidate) bool {
		return spark.Provides(c.Name) || c.fromIndex() && r.provided[c.Name] == c.Version
	}), r.dir, err
}

func has(found []candidate, name string) bool {
	return slices.ContainsFunc(found, func(c candidate) bool { return c.Name == name })
}

// obey makes each package that poetry.lock ties to a source a requirement, since only those can have one.
func (r *resolver) obey(pins []project.Requirement) {
	for _, pin := range pins {
		if pin.Index+pin.URL+pin.Path == "" || spark.Provides(pin.Name) {
			continue
		}
		direct := false
		for i := range r.requirements {
			if req := &r.requirements[i]; req.Name == pin.Name {
				req.Index, req.URL, req.Path, direct = pin.Index, pin.URL, pin.Path, true
			}
		}
		if !direct {
			r.requirements = append(r.requirements, pin)
		}
	}
}

var metadataField = regexp.MustCompile(`(?m)^(Name|Version): *(\S+)`)

// writeStandIns writes wheels that hold only metadata, so that uv can resolve against what it must not
// install: the cluster's pyspark, and the conda layer's packages.
func (r *resolver) writeStandIns(ctx context.Context) error {
	pyspark := "Metadata-Version: 2.1\nName: pyspark\nVersion: " + r.plan.Cluster.Version + "\n"
	for _, extra := range slices.Sorted(maps.Keys(spark.Extras)) {
		pyspark += "Provides-Extra: " + extra + "\n"
		for _, name := range spark.Extras[extra] {
			pyspark += "Requires-Dist: " + name + `; extra == "` + extra + "\"\n"
		}
	}
	err := errors.Join(writeStandIn(ctx, r.dir.Join("spark"), "pyspark", r.plan.Cluster.Version, pyspark), os.MkdirAll(r.dir.Join("conda").Host, 0o755))
	entries, _ := os.ReadDir(r.Prefix.Join(r.Inventory.SitePackages).Host)
	for _, entry := range entries {
		name, ok := map[string]string{".dist-info": "METADATA", ".egg-info": "PKG-INFO"}[filepath.Ext(entry.Name())]
		if !entry.IsDir() {
			name = ""
		}
		metadata, readErr := os.ReadFile(r.Prefix.Join(r.Inventory.SitePackages, entry.Name(), name).Host)
		if !ok || readErr != nil {
			continue
		}
		fields := map[string]string{}
		for _, parts := range metadataField.FindAllStringSubmatch(string(metadata), 2) {
			fields[parts[1]] = parts[2]
		}
		dist := manifest.Normalize(fields["Name"])
		if version, ok := project.NormalVersion(fields["Version"]); ok && dist != "" && r.plan.Project.Conda != nil {
			r.provided[dist] = version
			err = errors.Join(err, writeStandIn(ctx, r.dir.Join("conda"), dist, version, string(metadata)))
		}
	}
	return err
}

func writeStandIn(ctx context.Context, dir Place, name, version, metadata string) error {
	stem := strings.ReplaceAll(name, "-", "_") + "-" + version
	source := dir.Join("METADATA")
	if err := source.Write(metadata); err != nil {
		return err
	}
	wheel, err := os.Create(dir.Join(stem + "-py3-none-any.whl").Host)
	if err != nil {
		return err
	}
	return errors.Join(archive.WriteZip(ctx, wheel, map[string]string{stem + ".dist-info/METADATA": source.Host}), wheel.Close())
}

// compile resolves. Where uv lands in a gap between a requirement's alternatives, each of those is tried in turn.
func (r *resolver) compile(ctx context.Context, limits map[string]string, chosen ...project.Requirement) ([]candidate, error) {
	found, err := r.compileOnce(ctx, limits, chosen)
	for _, req := range r.requirements {
		inGap := func(c candidate) bool {
			return c.Name == req.Name && len(req.Alternatives) > 0 && !req.Allows(c.Version)
		}
		isSame := func(other project.Requirement) bool {
			return other.Marker == req.Marker && other.Name == req.Name && slices.Equal(other.Alternatives, req.Alternatives)
		}
		if !slices.ContainsFunc(found, inGap) || slices.ContainsFunc(chosen, isSame) { // if chosen, its marker does not hold
			continue
		}
		for _, alternative := range req.Alternatives {
			req.Specifier, req.Extras = alternative, nil
			if found, err = r.compile(ctx, limits, append(slices.Clone(chosen), req)...); !isUnsolvable(err) {
				return found, err
			}
		}
		failure, _ := errors.AsType[*Failure](err)
		failure.Diagnosis.Fix += "; for " + req.Name + ", each of these was tried: " + strings.Join(req.Alternatives, " || ")
		return nil, err
	}
	return found, err
}

// compileOnce runs uv. Named requirements go in a pyproject.toml, where a package can be tied to an index.
func (r *resolver) compileOnce(ctx context.Context, limits map[string]string, chosen []project.Requirement) ([]candidate, error) {
	p := r.plan.Project
	settings, err := r.uvSettings("")
	if err != nil {
		return nil, err
	}
	links, _ := settings["find-links"].([]string)
	settings["find-links"] = append(links, r.dir.Join("conda").Inside)
	named, unnamed, tied := []string{}, []project.Requirement{}, map[string][]map[string]string{}
	for _, req := range r.requirements {
		if req.Name == "" {
			unnamed = append(unnamed, req)
			continue
		}
		named = append(named, req.Line(r.stagedInside))
		source := map[string]string{"index": req.Index}
		if req.Marker != "" {
			source["marker"] = req.Marker
		}
		if req.Index != "" && !slices.ContainsFunc(tied[req.Name], func(other map[string]string) bool { return maps.Equal(other, source) }) {
			tied[req.Name] = append(tied[req.Name], source)
		}
	}
	settings["sources"] = tied
	constraints, excluded := slices.Concat(p.Constraints, chosen), "py4j\n"
	if p.Lock != nil {
		constraints = append(constraints, p.Lock.Pins...)
	}
	constraints = slices.DeleteFunc(constraints, func(req project.Requirement) bool { return spark.Provides(req.Name) })
	for name, limit := range limits {
		constraints = append(constraints, project.Requirement{Name: name, Specifier: limit})
	}
	if limits["pyspark"] == "" {
		excluded += "pyspark\n"
	}
	overrides := slices.Clone(p.Overrides)
	for _, req := range p.Indirect { // uv reads these for itself, and is not given the variables
		if req.Written != "" && req.URL != "" {
			overrides = append(overrides, req)
		}
	}
	answer := r.dir.Join("pylock.toml")
	if err := errors.Join(
		r.dir.Join("pyproject.toml").writeTOML(map[string]any{
			"project": map[string]any{"name": "your-job", "version": "0", "dependencies": named}, "tool": map[string]any{"uv": settings},
		}),
		r.dir.Join("more.txt").Write(r.lines(unnamed)), r.dir.Join("constraints.txt").Write(r.lines(constraints)),
		r.dir.Join("overrides.txt").Write(r.lines(overrides)), r.dir.Join("excludes.txt").Write(excluded), answer.writeTOML(r.preferences()),
	); err != nil {
		return nil, err
	}
	if _, err := r.uv(ctx, r.dir, slices.Concat([]string{
		"pip", "compile", "--quiet", "--python", r.Python(), "--output-file", "pylock.toml", "pyproject.toml", "more.txt",
		"--constraints", "constraints.txt", "--overrides", "overrides.txt", "--excludes", "excludes.txt",
	}, p.BuildFlags, r.onlyBinary)...); err != nil {
		return nil, err
	}
	return readPylock(answer)
}

func (r *resolver) lines(requirements []project.Requirement) string {
	var text strings.Builder
	for _, req := range requirements {
		text.WriteString(req.Line(r.stagedInside) + "\n")
	}
	return text.String()
}

// preferences is an earlier answer for uv to start from: the pins to keep, and the conda layer's versions.
func (r *resolver) preferences() map[string]any {
	packages := []map[string]any{}
	for _, pin := range r.plan.Keep.Wheels {
		entry := map[string]any{"name": pin.Name, "version": pin.Version}
		if repository, ok := project.GitRepository(pin.URL); ok && !strings.Contains(pin.URL, "${") { // its value may be new
			vcs := map[string]string{"type": "git", "url": repository, "commit-id": project.GitRevision(pin.URL)}
			if pin.Revision != "" {
				vcs["requested-revision"] = pin.Revision
			}
			entry["vcs"] = vcs
		}
		packages = append(packages, entry)
	}
	for name, version := range r.provided {
		packages = append(packages, map[string]any{"name": name, "version": version})
	}
	return map[string]any{"lock-version": "1.0", "created-by": "sparkpack", "packages": packages}
}

// preferWheels steps a package back to a version with a wheel for this image, where the chosen one has
// wheels only for other systems. A package that never has wheels is built from source.
func (r *resolver) preferWheels(ctx context.Context, found []candidate, limits map[string]string) ([]candidate, error) {
	tried := map[string]bool{}
	for len(r.plan.Project.BuildFlags) == 0 {
		i := slices.IndexFunc(found, func(c candidate) bool {
			return c.fromIndex() && len(c.Wheels) == 0 && !tried[c.Name] && r.provided[c.Name] != c.Version
		})
		if i < 0 {
			break
		}
		source := found[i]
		if tried[source.Name] = true; !r.hasOtherWheels(ctx, source) {
			continue
		}
		before := r.onlyBinary
		r.onlyBinary = append(slices.Clone(before), "--only-binary="+source.Name)
		older, err := r.compile(ctx, limits)
		switch {
		case err == nil && has(older, source.Name):
			r.note("%s %s has no wheel for glibc %s and Python %s, so an older version is used", source.Name, source.Version, r.Executor.Glibc, r.Inventory.Python)
			found = older
		case err == nil || isUnsolvable(err):
			r.onlyBinary = before
		default:
			return nil, err
		}
	}
	return found, nil
}

// hasOtherWheels counts the version's files: a requirements-style answer lists those of every system.
func (r *resolver) hasOtherWheels(ctx context.Context, c candidate) bool {
	if r.dir.Join("one.txt").Write(c.Name+"=="+c.Version) != nil {
		return false
	}
	output, err := r.uv(ctx, r.dir, "pip", "compile", "--python", r.Python(), "--no-deps", "--generate-hashes", "one.txt")
	return err == nil && strings.Count(output, "--hash=") > 1
}
