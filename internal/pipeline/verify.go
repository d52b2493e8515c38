package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/check/audit"
	"github.com/sparkpack/sparkpack/internal/check/smoke"
	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
)

// verification is one `verify`. It never changes what it was given: it tests a folder of its own.
type verification struct {
	*run
	source   string // an output folder, or a file that any tool made
	isFolder bool
	manifest *manifest.Manifest
	settings *mirrors.Settings
	dir      string // the shipped files and submit.sh
	tree     string // where the main file is unpacked, to be read

	executor *executor.Executor
	cluster  spark.Cluster

	inventory *inventory.Inventory
	audit     *audit.Scanner
	sources   map[string]string // of the app scripts, by shipped name
}

func (r *run) verify(ctx context.Context) error {
	v := &verification{run: r, source: r.args[0], sources: map[string]string{}}
	if err := inOrder(ctx, v.open, v.inspect, v.provide, v.read, v.test); err != nil {
		return err
	}
	if v.isFolder {
		r.outcome.Out = v.source
	}
	return nil
}

// open refuses what it can before any image is pulled.
func (v *verification) open(ctx context.Context) error {
	info, err := os.Stat(v.source)
	if err != nil {
		return fault.Input("%w", err).WithFix("name an output folder, an archive, a PEX or a zip")
	}
	if v.Master != "" && v.Image != "" && v.Image != manifest.HostImage {
		return fault.Input("master tests a real cluster from this machine, so it takes no image").WithFix("run verify twice, once with each")
	}
	if v.Master == "local" || strings.HasPrefix(v.Master, "local[") {
		return fault.Input("master %s has no executors of its own", v.Master).WithFix("leave master out: verify then runs local[2] itself")
	}
	if v.isFolder = info.IsDir(); v.isFolder {
		err = v.openFolder()
	} else {
		err = v.openForeign()
	}
	if err := errors.Join(err, v.checkFileOptions()); err != nil {
		return err
	}
	if v.settings, err = mirrors.Load(v.logins, mirrors.Python{}); err != nil {
		return err
	}
	if v.dir, err = v.newOutput(ctx); err != nil {
		return err
	}
	v.tree = filepath.Join(filepath.Dir(v.dir), "tree")
	return os.Mkdir(v.tree, 0o755)
}

func (v *verification) openFolder() (err error) {
	if v.manifest, err = manifest.Read(v.source); err != nil {
		return err
	}
	m := v.manifest
	m.Checks, m.Warnings, m.Notes, m.ColdStart = nil, nil, nil, manifest.ColdStart{}
	for i := range m.Files {
		m.Files[i].URL = "" // the files at hand are the ones to test
	}
	return m.CheckFiles(v.source)
}

// inspect opens the image that was named or, for an output folder, the one that it was built for.
func (v *verification) inspect(ctx context.Context) error {
	return v.stage("inspect", func(stage progress.Stage) (string, error) {
		m, built := v.manifest, v.manifest.Image
		request, err := v.imageRequest(stage)
		if err != nil {
			return "", err
		}
		if v.isFolder && v.Master == "" {
			v.followManifest(&request)
		}
		if v.executor, err = executor.Open(ctx, request); err != nil {
			if failure := fault.All(err)[0]; v.Image == "" && request.Digest != "" {
				failure.Fix = "that is the image that the folder was built for; to test on another, set image"
			}
			return "", err
		}
		if v.Master != "" && v.executor.SparkVersion == "" {
			return "", fault.Input("master needs your own spark-submit, and this machine has none").WithFix("put it on PATH, or set SPARK_HOME")
		}
		if v.isFolder && v.Spark == "" && v.executor.SparkVersion == "" {
			v.Spark = m.Spark
		}
		if v.cluster, err = v.describeExecutor(v.executor, m); err != nil {
			return "", err
		}
		m.Image.Defaulted = m.Image.Defaulted && request.Ref == manifest.HostImage && v.Master == ""
		if m.Format == formats.Image {
			m.Image = built
		}
		v.outcome.Manifest = m
		return fmt.Sprintf("%s, glibc %s, Spark %s", m.Platform, m.Glibc, m.Spark), nil
	})
}

func (v *verification) followManifest(request *executor.Request) {
	m := v.manifest
	main, _ := m.Main()
	switch {
	case m.IsImage(main):
		request.Ref = "oci:" + filepath.Join(v.source, main.Name)
	case v.Image == "" && m.Image.Digest != "":
		request.Ref, request.Digest = m.Image.Ref, m.Image.Digest
	}
	if request.Platform == "" && request.Ref != manifest.HostImage {
		request.Platform = m.Platform
	}
}

// provide supplies the Spark or Java that the image lacks. A cluster has its own.
func (v *verification) provide(ctx context.Context) (err error) {
	if v.Master == "" {
		v.executor, err = v.withSpark(ctx, v.executor, v.cluster, v.settings)
	}
	return err
}

// read fills the folder to test, and shows every file to the audit.
func (v *verification) read(ctx context.Context) error {
	return v.stage("read", func(progress.Stage) (string, error) {
		m, read := v.manifest, v.readForeign
		if v.isFolder {
			read = v.readFolder
		}
		if err := inOrder(ctx, read, v.addApps); err != nil {
			return "", err
		}
		for _, module := range v.Imports {
			if !slices.Contains(m.Imports, module) {
				m.Imports = append(m.Imports, module)
			}
		}
		return fmt.Sprintf("format %s, %s", m.Format, english.Plural(len(m.Packages), "package", "")), errors.Join(os.RemoveAll(v.tree), snippet.Write(v.dir, m))
	})
}

func (v *verification) readFolder(ctx context.Context) error {
	m := v.manifest
	for _, file := range m.Files {
		if !m.IsImage(file) {
			if err := v.place(filepath.Join(v.source, file.Name), file); err != nil {
				return err
			}
		}
	}
	main, _ := m.Main()
	if err := v.readMain(ctx, main); err != nil {
		return err
	}
	// `pack` cannot know what was asked for.
	if !slices.ContainsFunc(m.Packages, func(pkg manifest.Package) bool { return pkg.Direct }) {
		for i, pkg := range m.Packages {
			if found := v.inventory.Find(pkg.Name); found != nil {
				guessed := v.describePackage(*found)
				m.Packages[i].Direct, m.Packages[i].Modules = guessed.Direct, guessed.Modules
			}
		}
	}
	for _, file := range m.Files {
		if file != main {
			if err := v.audit.Scan(ctx, v.dir, file); err != nil {
				return err
			}
		}
	}
	return nil
}

// place copies a file into the folder to test. A link would share its mode, which may shut out the executor's user.
func (v *verification) place(source string, file manifest.File) error {
	copied, err := output.ShipCopy(v.dir, file.Role, "copy", filepath.Ext(file.Name), source)
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(v.dir, copied.Name), filepath.Join(v.dir, file.Name))
}

// addApps puts the scripts of the app option in the place of the build's.
func (v *verification) addApps(ctx context.Context) error {
	m := v.manifest
	if len(v.App) > 0 {
		m.Files = slices.DeleteFunc(m.Files, func(file manifest.File) bool { return file.Role == manifest.RoleApp })
	}
	for _, app := range v.App {
		file, err := output.ShipCopy(v.dir, manifest.RoleApp, stemOf(app), ".py", app)
		if err != nil {
			return err
		}
		m.Files, v.sources[file.Name] = append(m.Files, file), app
		if err := v.audit.Scan(ctx, v.dir, file); err != nil {
			return err
		}
	}
	return nil
}

func (v *verification) test(ctx context.Context) error {
	request := smoke.Request{Executor: v.executor, Dir: v.dir, Manifest: v.manifest, Audit: v.audit, Inventory: v.inventory, Sources: v.sources}
	if v.Master != "" {
		return v.stage("test on "+v.Master, func(stage progress.Stage) (string, error) {
			request.Stage = stage
			return v.testOnCluster(ctx, request)
		})
	}
	return v.stage("test", func(stage progress.Stage) (string, error) {
		request.Stage = stage
		return v.smoke(ctx, request)
	})
}

func (v *verification) testOnCluster(ctx context.Context, request smoke.Request) (_ string, err error) {
	request.Test, request.Timeout = v.Test, time.Duration(v.Timeout)
	if request.Scratch, err = v.scratch(ctx); err != nil {
		return "", err
	}
	v.outcome.Cluster = v.Master
	if err := smoke.OnCluster(ctx, request, v.Master); err != nil {
		return "", err
	}
	executors := slices.DeleteFunc(slices.Clone(v.manifest.Checks), func(check manifest.Check) bool { return check.Name != manifest.SparkCheck })
	return english.Plural(len(executors), "executor", "") + " passed", errors.Join(v.manifest.Failures()...)
}
