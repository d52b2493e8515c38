package pipeline

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/bundle/pack"
	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

// packPrefix archives an environment that the user made, with no test.
func (r *run) packPrefix(ctx context.Context) error {
	prefix, err := filepath.Abs(r.args[0])
	if err != nil {
		return err
	}
	m, err := r.describePrefix(prefix)
	if err != nil {
		return err
	}
	if out, _ := filepath.Abs(r.Out); strings.HasPrefix(out+"/", prefix+"/") {
		return fault.Input("the output folder %s lies inside the environment", r.Out).WithFix("choose another with `out`")
	}
	if err := output.Check(r.Out, m.Name); err != nil {
		return err
	}
	dir, err := r.newOutput(ctx)
	if err != nil {
		return err
	}
	if err := r.stage("pack", func(stage progress.Stage) (string, error) {
		file, err := r.shipPrefix(ctx, m, dir, pack.Request{Prefix: prefix, Stage: stage})
		m.Files = []manifest.File{file}
		return humanize.Bytes(uint64(file.Size)), err
	}); err != nil {
		return err
	}
	return r.deliverFolder(ctx, dir, m)
}

func (r *run) describePrefix(prefix string) (*manifest.Manifest, error) {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(prefix, name)); return err == nil }
	m := newManifest(r.Name, prefix)
	m.Platform, m.Image = "linux/"+runtime.GOARCH, manifest.Image{Ref: manifest.HostImage, Defaulted: true}
	switch {
	case runtime.GOOS != "linux":
		return nil, fault.Input("an environment made on %s cannot run on Linux executors", runtime.GOOS).WithFix("use `sparkpack build --image`")
	case has("conda-meta"):
		m.Format = formats.Conda
	case has("pyvenv.cfg"):
		m.Format = formats.Venv
	default:
		return nil, fault.Input("%s is not a conda environment or a venv", r.args[0]).WithFix("name the folder that holds conda-meta or pyvenv.cfg")
	}
	found, err := inventory.Read(prefix)
	if err != nil {
		return nil, err
	}
	if len(found.Editable) > 0 {
		return nil, fault.Input("editable installs point to this machine's folders, which executors lack: %s", strings.Join(found.Editable, ", ")).
			For(found.Editable[0]).WithFix("install them again without -e, or use `sparkpack build`")
	}
	m.Python = found.Python
	for _, pkg := range found.Packages {
		pkg.Modules = nil
		m.Packages = append(m.Packages, pkg.Package)
	}
	if slices.ContainsFunc(m.Packages, func(pkg manifest.Package) bool { return spark.Provides(pkg.Name) }) {
		m.Warnings = append(m.Warnings, manifest.Remark{Text: "the environment holds pyspark, which the cluster supplies: uninstall it to ship far less"})
	}
	m.Checks = []manifest.Check{{Name: manifest.SparkCheck, Status: manifest.Skipped, Detail: "`pack` runs no test; `sparkpack verify` does"}}
	m.Target, err = snippet.Choose(r.Target, "", m.Format)
	return m, err
}
