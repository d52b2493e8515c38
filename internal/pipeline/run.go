// Package pipeline runs each command's stages in order. The CLI and the action both call Run.
package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/sparkpack/sparkpack/internal/check/smoke"
	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/options"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/source/project"
	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// Command is something that sparkpack can do.
type Command struct {
	Name, Usage, Summary string
	MinArgs, MaxArgs     int
	Example              string
	do                   func(*run, context.Context) error
	// readsProject is true when the argument is a project, whose sparkpack.toml then applies.
	readsProject bool
}

// Commands lists every command.
var Commands = []Command{
	{"build", "[PATH]", "Build the environment in the executors' image, and prove it with Spark", 0, 1,
		"sparkpack build . --image apache/spark:4.1.2-python3", (*run).build, true},
	{"verify", "PATH", "Run the checks alone, on an output folder or on an archive, PEX or zip that any tool made", 1, 1,
		"sparkpack verify env.tar.gz --image apache/spark:4.1.2-python3", (*run).verify, false},
	{"pack", "PREFIX", "Archive a conda environment or venv that already exists, unverified", 1, 1,
		"sparkpack pack .venv", (*run).packPrefix, false},
	{"lock", "[PATH]", "Write or refresh sparkpack.lock beside the dependency file", 0, 1,
		"sparkpack lock . --image apache/spark:4.1.2-python3 --upgrade pandas", (*run).lock, true},
	{"snippet", "OUT", "Print how to submit a build on a target", 1, 1,
		"sparkpack snippet sparkpack-out --target emr-serverless", (*run).snippet, false},
	{"publish", "OUT", "Upload a verified output folder, or promote a published release", 1, 1,
		"sparkpack publish sparkpack-out --to s3://bucket/jobs/etl", (*run).publishFolder, false},
	{"diff", "OLD NEW", "Show what changed between two locks, output folders or published manifests", 2, 2,
		"sparkpack diff sparkpack.lock sparkpack-out", (*run).diff, false},
	{"drift", "[PATH]", "Rebuild from the lock, test again, and report what has moved since", 0, 1,
		"sparkpack drift . --image apache/spark:4.1.2-python3", (*run).drift, true},
	{"cache", "[prune|clear]", "Show the cache, prune it to cache-size, or empty it", 0, 1,
		"sparkpack cache prune --cache-size 5GB", (*run).manageCache, false},
}

// Request is one call of a command.
type Request struct {
	Args     []string
	Given    options.Given
	Progress progress.Reporter
	// Recording is for a caller that knows whether later builds will get this cache.
	Recording smoke.Recording
}

// run is what every command works with.
type run struct {
	options.Options
	args      []string
	outcome   *report.Outcome
	logins    *mirrors.Logins
	log       *log
	opened    *cache.Cache
	recording smoke.Recording
}

// Run carries out a command. Its outcome is red when it has errors.
func Run(ctx context.Context, name string, req Request) *report.Outcome {
	r := &run{args: req.Args, recording: req.Recording, outcome: &report.Outcome{Command: name}, logins: mirrors.NewLogins()}
	r.log = &log{reporter: req.Progress, redact: r.logins.Redact}
	err := r.carryOut(ctx, name, req.Given)
	if err != nil && ctx.Err() != nil {
		err = fault.Outside("interrupted")
	}
	r.outcome.Errors = fault.All(err)
	r.logStacks()
	r.redactOutcome()
	r.leaveLog(name)
	r.closeCache(ctx)
	return r.outcome
}

func (r *run) carryOut(ctx context.Context, name string, given options.Given) (err error) {
	defer fault.Recover(&err)
	i := slices.IndexFunc(Commands, func(c Command) bool { return c.Name == name })
	if i < 0 {
		return fault.Input("%q is not a command", name).WithFix("see `sparkpack --help`")
	}
	command, dir := Commands[i], ""
	if len(r.args) < command.MinArgs || len(r.args) > command.MaxArgs {
		return fault.Input("%s takes %s, and got %d arguments", name, command.Usage, len(r.args)).WithFix("for example: %s", command.Example)
	}
	if command.readsProject {
		r.args = append(r.args, ".")[:1]
		if dir, err = project.Folder(r.args[0]); err != nil {
			return err
		}
	}
	if r.Options, err = options.Load(dir, given); err != nil {
		return err
	}
	return command.do(r, ctx)
}

// stage shows do as a stage, and logs what it writes. It gives the stage's closing words.
func (r *run) stage(name string, do func(progress.Stage) (string, error)) error {
	stage := r.log.Start(name)
	summary, err := do(stage)
	stage.End(summary, err)
	return err
}

// cache opens the cache on first use.
func (r *run) cache() (_ *cache.Cache, err error) {
	if r.opened == nil {
		r.opened, err = cache.Open(r.CacheDir)
	}
	return r.opened, err
}

// scratch gives an empty folder, which lasts until the command ends.
func (r *run) scratch(ctx context.Context) (string, error) {
	c, err := r.cache()
	if err != nil {
		return "", err
	}
	parent, err := c.Store(ctx, "scratch")
	if err != nil {
		return "", err
	}
	return c.Slot(ctx, parent)
}

// closeCache tidies up. The result stands whether or not that works: the next run takes over what is left.
func (r *run) closeCache(ctx context.Context) {
	if r.opened == nil {
		return
	}
	_ = r.opened.Close()
	if ctx.Err() == nil && r.outcome.Cache == nil {
		_, _ = r.opened.Prune(ctx, int64(r.CacheMax))
	}
}

// logStacks puts each panic's stack in the log, which a bug report needs.
func (r *run) logStacks() {
	for _, failure := range r.outcome.Errors {
		if failure.Stack != "" {
			stage := r.log.Start("panic")
			_, _ = stage.Write([]byte(failure.Stack))
			stage.End("", failure)
		}
	}
}

func (r *run) redactOutcome() {
	for _, failure := range r.outcome.Errors {
		failure.Cause, failure.Fix = r.logins.Redact(failure.Cause), r.logins.Redact(failure.Fix)
	}
	if m := r.outcome.Manifest; m != nil {
		r.redactManifest(m)
	}
}

func (r *run) redactManifest(m *manifest.Manifest) {
	for i := range m.Checks {
		m.Checks[i].Detail = r.logins.Redact(m.Checks[i].Detail)
	}
	for i := range m.Warnings {
		m.Warnings[i].Text = r.logins.Redact(m.Warnings[i].Text)
	}
}

// leaveLog keeps the log of a red run: with its report in OUT.failed, for a command that has an output folder.
func (r *run) leaveLog(command string) {
	text := r.log.Bytes()
	hasOut := r.Out != "" && slices.ContainsFunc(options.All, func(d options.Definition) bool {
		return d.Name == "out" && slices.Contains(d.Commands, command)
	})
	switch {
	case r.outcome.Green() && hasOut:
		output.ClearFailed(r.Out)
	case r.outcome.Green() || len(text) == 0:
	case hasOut:
		r.outcome.Log = filepath.Join(output.Failed(r.Out), output.LogName)
		page := filepath.Join(output.Failed(r.Out), manifest.ReportName)
		if errors.Join(output.WriteFile(r.outcome.Log, text), output.WriteFile(page, []byte(report.Markdown(r.outcome)))) != nil {
			r.outcome.Log = ""
		}
	default:
		if f, err := os.CreateTemp("", "sparkpack-"+command+"-*.log"); err == nil {
			if _, err = f.Write(text); errors.Join(err, f.Close()) == nil {
				r.outcome.Log = f.Name()
			}
		}
	}
}
