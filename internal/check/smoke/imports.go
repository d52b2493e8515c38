package smoke

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/sparkpack/sparkpack/internal/check/diagnose"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

const (
	importsCheck = "imports"
	jobCheck     = "job"
)

func (t target) check() string {
	if t.File != "" {
		return jobCheck
	}
	return importsCheck
}

func (t target) top() string {
	top, _, _ := strings.Cut(t.Module, ".")
	return top
}

func (t target) where() fault.Location { return fault.Location{File: t.File, Line: t.Line} }

func (t target) statement() string {
	if len(t.Names) > 0 {
		return "`from " + t.Module + " import " + strings.Join(t.Names, ", ") + "`"
	}
	return "`import " + t.Module + "`"
}

func (v *judge) addImports(r run) {
	if r.Job == nil {
		return
	}
	for _, bad := range r.Job.Errors {
		v.fail(jobCheck, fault.Environment("%s does not load on Python %s: %s", bad.File, v.Manifest.Python, bad.Error).
			At(fault.Location{File: bad.File, Line: bad.Line}).WithFix("correct that line, or choose the Python that it is written for with the python option"))
	}
	v.judgeOutcomes(r, executorReport{Alone: r.Alone})
	for _, e := range r.Executors {
		v.judgeOutcomes(r, e)
	}
	if i := slices.IndexFunc(r.Executors, func(e executorReport) bool { return e.Error == "" }); i >= 0 {
		v.passImports(r, r.Executors[i])
	}
	for _, lazy := range r.Job.MissingLazy {
		v.Warn(lazy.where(), "%s is not shipped, and a function imports it; that fails if the job calls the function", lazy.top())
	}
}

func (v *judge) failed(name string) bool {
	return slices.ContainsFunc(v.Checks, func(c manifest.Check) bool { return c.Name == name && c.Status == manifest.Failed })
}

func (v *judge) passImports(r run, e executorReport) {
	var modules []string
	for _, o := range e.Imports {
		if o.check() == importsCheck && !slices.Contains(modules, o.Module) {
			modules = append(modules, o.Module)
		}
	}
	const listed = 8
	switch names := strings.Join(modules[:min(len(modules), listed)], ", "); {
	case v.failed(importsCheck):
	case len(modules) == 0:
		v.skip(importsCheck, "no direct dependency has a module")
	case len(modules) > listed:
		v.pass(importsCheck, "%s and %d more load inside mapPartitions", names, len(modules)-listed)
	default:
		v.pass(importsCheck, "loaded inside mapPartitions: %s", names)
	}
	switch {
	case v.failed(jobCheck):
	case len(v.Manifest.FilesWith(manifest.RoleApp)) == 0:
		v.skip(jobCheck, "no entry script is known, so the job's own imports were not tried; name it with the app option")
	case slices.ContainsFunc(e.Imports, func(o outcome) bool { return o.check() == jobCheck && !r.loads(o) }):
		v.skip(jobCheck, "it imports what fails above")
	default:
		v.pass(jobCheck, "the %s that it always makes load on the executor", english.Plural(r.Job.Imports, "import", "imports"))
	}
}

// onDriver gives the second try of an import that needed a Spark session, or else o itself.
func (r run) onDriver(o outcome) outcome {
	same := func(d outcome) bool {
		return d.Module == o.Module && slices.Equal(d.Names, o.Names) && d.File == o.File
	}
	if i := slices.IndexFunc(r.OnDriver, same); i >= 0 && !o.ok() {
		return r.OnDriver[i]
	}
	return o
}

func (r run) loads(o outcome) bool { return r.onDriver(o).ok() }

// judgeOutcomes reports each fault once, at the first import that met it.
func (v *judge) judgeOutcomes(r run, e executorReport) {
	alone := slices.Concat(r.Alone, e.Alone)
	seen := map[string]bool{}
	for _, o := range alone {
		if !o.ok() {
			seen[o.top()], seen[o.Error] = true, o.Status == "error"
		}
	}
	for _, o := range e.Alone {
		if !r.loads(o) {
			inTask := slices.ContainsFunc(slices.Concat(r.Executors, []executorReport{e}), func(each executorReport) bool {
				return each.ID == e.ID && slices.ContainsFunc(each.Imports, func(t outcome) bool { return t.Module == o.Module && t.ok() })
			})
			when := ""
			if inTask {
				when = " when it comes first"
			}
			v.failImport(e, o, when)
		}
	}
	for _, first := range e.Imports {
		switch o := r.onDriver(first); {
		case o.ok() && !first.ok():
			v.Warn(o.where(), "%s uses Spark as it loads, so it loads only on the driver; a task that calls one of its plain functions will fail", o.Module)
		case o.ok():
			v.judgeOrigin(e, o)
		case seen[o.top()] || o.Package == "" && seen[o.Error]:
		case strings.HasPrefix(o.Module, "pyspark.pandas") && r.PandasAPI != nil && r.PandasAPI.Error != "":
		default:
			when := ""
			if slices.ContainsFunc(alone, func(a outcome) bool { return a.Module == o.Module && a.ok() && len(o.Names) == 0 }) {
				when = " after the other modules"
			}
			v.failImport(e, o, when)
			seen[o.Error] = o.Status == "error"
			seen[o.top()] = o.Status != "error" || o.Package != ""
		}
	}
}

// judgeOrigin holds that a module which loads must load from the shipped files.
func (v *judge) judgeOrigin(e executorReport, o outcome) {
	if o.Origin != "image" && o.Origin != "pythonpath" {
		return
	}
	switch {
	case o.Package != "":
		v.fail(o.check(), fault.Environment("%s%s loads from %s, and not from the shipped files", e.on(), o.Module, o.Path).For(o.Package).
			WithFix("the image's PYTHONPATH comes first: take that folder off it, or drop %s from the dependencies and use the image's", o.Package))
	case o.Origin == "pythonpath" || !v.Manifest.Format.Transport().HasEnvironment() && !v.onLaptop():
		// The image puts it before every Python, or its Python is the one that this format asks for.
		v.Warn(o.where(), "%s is not shipped: it comes from the image, which the executors must keep", o.top())
	default:
		v.fail(o.check(), fault.Environment("%s%s is not shipped: only the image's own Python has it, at %s", e.on(), o.top(), o.Path).At(o.where()).
			WithFix("add the package that provides %s to the dependencies", o.top()))
	}
}

// onLaptop reports whether this machine stands in for the executors only because no image was named.
func (v *judge) onLaptop() bool { return v.Manifest.Image.Defaulted }

var missingModule = regexp.MustCompile(`^ModuleNotFoundError: No module named '([\w]+)'`)

func (v *judge) failImport(e executorReport, o outcome, when string) {
	message := v.shipped(o.Error)
	why := diagnose.Import(message)
	what := o.statement()
	if o.Package != "" && !strings.EqualFold(o.Package, o.Module) {
		what += " (" + o.Package + ")"
	}
	missing := missingModule.FindStringSubmatch(message)
	switch {
	case o.Status == "hang":
		why = fault.Environment("%s%s did not finish in %s", what, when, v.Timeout).
			WithFix("it may be waiting for a network, a lock or input; if it is only slow, raise the timeout option")
	case o.Status == "crash":
		why = fault.Environment("%s%s %s", what, when, message).
			WithFix("pin another version or build of it: a binary may be made for another CPU, or clash with another package's; the log has the stack")
	case missing != nil && o.Because != "" && missing[1] == o.Module:
		why = fault.Environment("%s needs %s, which is not shipped", o.Because, o.Module).WithFix("add %s to the dependencies", o.Module)
	default:
		why.Cause = fmt.Sprintf("%s fails%s: %s", what, when, diagnose.Brief(strings.TrimPrefix(why.Cause+"\n"+message, "\n")))
	}
	if missing != nil && v.imageHas(missing[1]) {
		why.Cause += "; only the image's own Python has " + missing[1]
	}
	why.Cause = e.on() + why.Cause
	why.Package, why.Where = o.Package, o.where()
	files := v.filesBehind(o)
	if why.Package == "" && len(files) > 0 {
		why.Package = v.Findings.Inventory.Owners(files[len(files)-1])[0]
	}
	if file, owners := v.Findings.Inventory.Clash(files, cmp.Or(o.Package, why.Package)); file != "" && o.Status != "hang" {
		why.Cause += fmt.Sprintf("\n%s each install %s, and one has overwritten the other's", strings.Join(owners, " and "), file)
		why.Fix = "keep only one of " + strings.Join(owners, " and ")
	}
	v.fail(o.check(), why)
}

var pathInMessage = regexp.MustCompile(`[\w./+-]+\.(?:py|so[.\d]*)`)

// filesBehind lists the packages' files that a failed import went through or named. Every import goes through Python's own.
func (v *judge) filesBehind(o outcome) (files []string) {
	for _, file := range slices.Concat(o.Files, pathInMessage.FindAllString(o.Error, -1)) {
		if file = v.Findings.Inventory.Locate(file); file != "" && !slices.Equal(v.Findings.Inventory.Owners(file), []string{"python"}) {
			files = append(files, file)
		}
	}
	return files
}
