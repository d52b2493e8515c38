package smoke

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/bundle/parts"
	"github.com/sparkpack/sparkpack/internal/check/audit"
	"github.com/sparkpack/sparkpack/internal/check/diagnose"
	"github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/source/project"
)

// Verdict is what was proved, disproved or left untested.
type Verdict struct {
	Checks []manifest.Check
	manifest.Remarks
	// Assumed are the provided modules that the job imports.
	Assumed   []string
	ColdStart manifest.ColdStart
	// Proof is a new one, if it was wanted and the environment is sound.
	Proof Proof
}

// Green reports whether Spark ran and no check failed.
func (v Verdict) Green() bool { return (&manifest.Manifest{Checks: v.Checks}).Verified() }

// Failures are the failed checks, as errors for errors.Join.
func (v Verdict) Failures() []error { return (&manifest.Manifest{Checks: v.Checks}).Failures() }

// judge turns findings into a verdict.
type judge struct {
	Request
	Verdict
	environment string
	// imageHas reports whether the image's own Python has a module.
	imageHas func(module string) bool
	// outside is a failure that says nothing about the shipped files.
	outside error
}

func newJudge(req Request, environment string) *judge {
	return &judge{Request: req, environment: environment, imageHas: func(string) bool { return false }}
}

// add ties the check to the line that asked for its package.
func (v *judge) add(check manifest.Check) {
	if check.Where.File == "" {
		check.Where = v.lineOf(check.Package)
	}
	if !slices.Contains(v.Checks, check) {
		v.Checks = append(v.Checks, check)
	}
}

func (v *judge) pass(name, format string, args ...any) {
	v.add(manifest.Check{Name: name, Status: manifest.Passed, Detail: fmt.Sprintf(format, args...)})
}

func (v *judge) skip(name, why string) {
	v.add(manifest.Check{Name: name, Status: manifest.Skipped, Detail: why})
}

func (v *judge) fail(name string, why *fault.Error) {
	if why.Kind == fault.KindOutside {
		v.outside = why
	}
	v.add(manifest.Check{Name: name, Status: manifest.Failed, Detail: why.Cause, Fix: why.Fix, Package: why.Package, Where: why.Where})
}

// lineOf finds the line that asked for the package, or else for one that depends on it.
func (v *judge) lineOf(name string) fault.Location {
	if name == "" {
		return fault.Location{}
	}
	for _, asked := range []func(manifest.Package) bool{
		func(p manifest.Package) bool { return manifest.Normalize(p.Name) == manifest.Normalize(name) },
		func(p manifest.Package) bool { return v.Findings.Inventory.Needs(p.Name, name) },
	} {
		if i := slices.IndexFunc(v.Manifest.Packages, func(p manifest.Package) bool { return p.Direct && asked(p) }); i >= 0 {
			return v.Manifest.Packages[i].Where
		}
	}
	return fault.Location{}
}

var unpackedCode = regexp.MustCompile(`/[^\s'"]*/sparkpack-code-[^/]+/(_/)*`)

// shipped gives a path in the container as the archive has it.
func (v *judge) shipped(text string) string {
	text = unpackedCode.ReplaceAllString(text, "")
	if !path.IsAbs(v.environment) {
		return text
	}
	linked := strings.Replace(v.environment, "/unpacked/", "/linked/", 1)
	return strings.NewReplacer(v.environment+"/", "", linked+"/", "").Replace(text)
}

func (v *judge) addAudit(report audit.Report) {
	for _, check := range report.Checks {
		check.Package = v.mavenName(check.Package)
		v.add(check)
	}
	for _, warning := range report.Warnings {
		v.Warn(v.lineOf(warning.Package), "%s", warning.Text)
	}
}

func (v *judge) addIsolation(onHost bool) {
	if onHost {
		v.skip("isolation", "it ran on this machine, with its files and network in sight; name the executors' image to test on them")
	} else {
		v.pass("isolation", "a new container of the image: not root, read-only, with no home and no network")
	}
}

func (v *judge) addRun(r run) {
	v.addSpark(r)
	v.addImports(r)
	for _, e := range r.Executors {
		if e.Error == "" {
			v.addRuntime(e)
		}
	}
	v.addJars(r)
	v.addCompression(r)
	if r.ranTasks() {
		v.addArrow(r)
	}
}

// addCompression refuses a zstd archive to a job whose own code would not give it the time to unpack.
func (v *judge) addCompression(r run) {
	if file, _ := v.Manifest.Main(); file.Compression != parts.Compression || r.Job == nil {
		return
	}
	for _, s := range r.Job.Settings {
		if refusal := parts.Refuse(s.Key, s.Value); refusal != nil {
			v.fail("compression", refusal.At(fault.Location{File: s.File, Line: s.Line}))
		}
	}
}

// on starts a sentence about an executor of a real cluster.
func (e executorReport) on() string {
	if e.Host == "" {
		return ""
	}
	return fmt.Sprintf("on %s (executor %s), ", e.Host, e.ID)
}

func (v *judge) failSpark(name, lead, output, fix string) {
	why := diagnose.Spark(v.shipped(output))
	why.Cause, why.Fix = lead+why.Cause, cmp.Or(why.Fix, fix)
	v.fail(name, why)
}

func (v *judge) addSpark(r run) {
	const fixLog = "the log has all that Spark printed"
	switch {
	case v.pythonTooOld() != nil && (!r.Finished || !r.ranTasks()):
		v.fail("python", v.pythonTooOld())
		v.skip(manifest.SparkCheck, "it does not run on this Python")
		return
	case r.noPython:
		v.failSpark("python", "", r.output, "build for this image, in a format that carries its own Python (uv or conda)")
		v.skip(manifest.SparkCheck, "there is no Python to run it with")
		return
	case r.Noise.Output != "":
		v.addNoise(r)
		v.skip(manifest.SparkCheck, "its workers cannot start while something prints")
		return
	case r.timedOut:
		v.fail(manifest.SparkCheck, fault.Environment("Spark did not finish in %s", v.sparkTimeout()).
			WithFix("raise the timeout option; %s", fixLog))
	case r.Error != "":
		v.failSpark(manifest.SparkCheck, "Spark failed: ", r.Error, fixLog)
	case !r.Finished:
		v.failSpark(manifest.SparkCheck, fmt.Sprintf("Spark ended with status %d: ", r.status), r.output, fixLog)
	case len(r.Executors) == 0:
		v.fail(manifest.SparkCheck, fault.Outside("the cluster gave no executor in %s", v.Timeout).
			WithFix("check that it has room, or raise the timeout option"))
	}
	for _, e := range r.Executors {
		switch {
		case e.Error != "":
			v.failSpark(manifest.SparkCheck, e.on()+"the task failed: ", e.Error, fixLog)
		case !e.PythonShipped && v.environment != "":
			v.fail(manifest.SparkCheck, fault.Environment("%sthe worker runs %s, which does not use the shipped environment", e.on(),
				v.shipped(e.Executable)).
				WithFix("a venv needs its pyvenv.cfg, and PYTHONHOME must not be set; `sparkpack build` makes one that works"))
		case r.Finished && r.Error == "":
			v.pass(manifest.SparkCheck, "%sSpark %s ran a task on Python %s, through submit.sh", e.on(), r.Spark, e.Python)
		}
	}
}

// pythonTooOld explains a Spark that cannot even be imported.
func (v *judge) pythonTooOld() *fault.Error {
	spark, err := cluster.Find(v.Manifest.Spark)
	if err != nil || v.Manifest.Python == "" {
		return nil
	}
	pythons := spark.Pythons()
	if oldest := pythons[len(pythons)-1]; project.Allows("<"+oldest, v.Manifest.Python) {
		return fault.Environment("this build runs on Python %s, and Spark %s needs %s or newer", v.Manifest.Python, spark.Version, oldest).
			WithFix("build it again for this cluster, or with `python: %s`", oldest)
	}
	return nil
}

func (v *judge) addNoise(r run) {
	files := r.Noise.Files
	if len(files) == 0 {
		files = []string{"a .pth file or sitecustomize"}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(r.Noise.Output), "\n")
	for _, file := range files {
		why := fault.Environment("%s prints %.80q while Python starts, and Spark reads a worker's port from that stream", v.shipped(file), first).
			WithFix("remove the print or send it to stderr, or leave the file out with the exclude option")
		if owners := v.Findings.Inventory.Owners(v.Findings.Inventory.Locate(file)); len(owners) > 0 {
			why.Package = owners[0]
		}
		v.fail("start-up", why)
	}
}

// addRuntime fails only what the environment has lost. What the image's own Python lacks, no build can add.
func (v *judge) addRuntime(e executorReport) {
	lacks := func(name, what, detail string) {
		if v.Manifest.Format.Traits().OwnPython {
			v.fail(name, fault.Environment("%sPython finds no %s: %s", e.on(), what, v.shipped(detail)).
				WithFix("the environment still names the folder that it was made in; "+
					"`sparkpack build` and `sparkpack pack` make one that works anywhere"))
		} else {
			v.skip(name, "the image has none")
			v.Warn(fault.Location{}, "%sthe image's Python finds no %s (%s); format uv brings its own", e.on(), what, detail)
		}
	}
	if e.TLS.Error != "" {
		lacks("tls roots", "CA roots, so every HTTPS request would fail", e.TLS.Error)
	} else {
		v.pass("tls roots", "Python's ssl finds CA roots")
	}
	if e.Zones.Error != "" {
		lacks("time zones", "time zones", e.Zones.Error)
	} else if e.Zones.Count > 0 {
		v.pass("time zones", "zoneinfo loads Europe/Paris")
	}
}
