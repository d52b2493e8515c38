package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/sparkpack/sparkpack/internal/bundle/bytecode"
	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/bundle/pack"
	"github.com/sparkpack/sparkpack/internal/bundle/relocate"
	"github.com/sparkpack/sparkpack/internal/check/audit"
	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/store/archive"
	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/store/memo"
)

// packers turn the installed environment into the file that its transport carries.
var packers = map[*formats.Transport]func(*job, context.Context, progress.Stage) error{
	formats.ByArchive: (*job).packArchive,
	formats.ByFile:    (*job).packPEX,
	formats.ByImage:   (*job).packImage,
	formats.ByPyFiles: (*job).packDependenciesAsCode,
}

// pack writes the shipped files, and then removes the place where they were built.
func (j *job) pack(ctx context.Context) error {
	return j.stage("pack", func(stage progress.Stage) (string, error) {
		var err error
		if j.dir, err = j.newOutput(ctx); err != nil {
			return "", err
		}
		config := audit.Config{Facts: j.tester.Facts, Secrets: j.logins.Secrets()}
		if j.env != nil {
			j.env.Stage = stage
			if err := j.placeOwnCode(ctx); err != nil {
				return "", err
			}
			config.BuildPaths, config.Inventory = []string{j.env.Work.Inside}, j.env.Inventory
		}
		j.audit = audit.NewScanner(config)
		if err := packers[j.manifest.Format.Transport()](j, ctx, stage); err != nil {
			return "", err
		}
		if err := inOrder(ctx, j.shipCode, j.shipJars, j.shipApps, j.removePrefix); err != nil {
			return "", err
		}
		return humanize.Bytes(uint64(j.manifest.Size())), snippet.Write(j.dir, j.manifest)
	})
}

// newOutput gives an empty folder for shipped files, with room for scratch files beside it.
func (r *run) newOutput(ctx context.Context) (string, error) {
	scratch, err := r.scratch(ctx)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(scratch, "out")
	return dir, os.Mkdir(dir, 0o755)
}

// removePrefix takes the build's folder away from the smoke test, which on the host could otherwise load from it.
func (j *job) removePrefix(context.Context) error {
	if j.env == nil {
		return nil
	}
	removed := j.env.Work.Join("removed").Host
	if err := errors.Join(j.env.Close(), os.Rename(j.env.Prefix.Host, removed)); err != nil {
		return err
	}
	var deleting sync.WaitGroup
	deleting.Go(func() { _ = cache.RemoveAll(removed) }) // while Spark starts; what stays goes with the work folder
	j.opened.OnClose(func() error { deleting.Wait(); return nil })
	return nil
}

// stem starts the name of the file that stands for the build.
func stem(m *manifest.Manifest) string { return m.Name + "-" + filepath.Base(m.Platform) }

func (j *job) packArchive(ctx context.Context, stage progress.Stage) error {
	file, err := j.writeArchive(ctx, stage, j.dir, "")
	j.manifest.Files = append(j.manifest.Files, file)
	return err
}

func (j *job) writeArchive(ctx context.Context, stage progress.Stage, dir, root string) (manifest.File, error) {
	prefix := j.env.Prefix
	compiled, _, err := j.memos(ctx)
	if err != nil {
		return manifest.File{}, err
	}
	if err := relocate.RecordActivation(ctx, j.env.Container, prefix.Inside, prefix.Host); err != nil {
		return manifest.File{}, err
	}
	if err := bytecode.Compile(ctx, j.env.Container, bytecode.Request{
		Prefix: prefix.Inside, HostPrefix: prefix.Host, Memo: compiled, Slim: j.Slim, Stage: stage,
	}); err != nil {
		return manifest.File{}, err
	}
	return j.shipPrefix(ctx, j.manifest, dir, pack.Request{
		Prefix: prefix.Host, BuiltAt: prefix.Inside, Root: root, Stage: stage, Visit: j.audit.Visitor(manifest.RoleEnvironment, ""),
	})
}

// memos are the cache's folders of compiled modules and of compressed blocks.
func (r *run) memos(ctx context.Context) (compiled, compressed memo.Folder, err error) {
	modules, err := r.opened.Store(ctx, "bytecode")
	if err != nil {
		return "", "", err
	}
	blocks, err := r.opened.Store(ctx, "blocks")
	return memo.Folder(modules), memo.Folder(blocks), err
}

// shipPrefix packs an installed prefix into dir, as the options say.
func (r *run) shipPrefix(ctx context.Context, m *manifest.Manifest, dir string, request pack.Request) (_ manifest.File, err error) {
	if request.Bytecode, request.Blocks, err = r.memos(ctx); err != nil {
		return manifest.File{}, err
	}
	request.Slim, request.Exclude = r.Slim, r.Exclude
	return output.Ship(dir, manifest.RoleEnvironment, stem(m), ".tar.gz", func(w io.Writer) error {
		result, err := pack.Environment(ctx, request, w)
		m.Notes = append(m.Notes, result.Notes...)
		for _, warning := range result.Warnings {
			m.Warnings = append(m.Warnings, manifest.Remark{Text: warning})
		}
		return err
	})
}

func (j *job) packImage(ctx context.Context, stage progress.Stage) error {
	scratch := filepath.Dir(j.dir)
	layer, err := j.writeArchive(ctx, stage, scratch, strings.TrimPrefix(formats.ImagePrefix, "/"))
	if err != nil {
		return err
	}
	stage.Status("writing the image")
	layout := filepath.Join(scratch, "layout")
	env := []string{"PYSPARK_PYTHON=" + formats.ImagePrefix + "/bin/python"}
	file, err := j.executor.Extend(ctx, executor.Layer{Path: filepath.Join(scratch, layer.Name), Env: env}, layout)
	if err != nil {
		return err
	}
	file.Role, file.Name = manifest.RoleEnvironment, output.Name(stem(j.manifest), file.SHA256, ".oci")
	j.manifest.Files = append(j.manifest.Files, file)
	return os.Rename(layout, filepath.Join(j.dir, file.Name))
}

func (j *job) packPEX(ctx context.Context, stage progress.Stage) error {
	stage.Status("running pex")
	path, err := j.env.BuildPEX(ctx, j.looseCode())
	if err != nil {
		return err
	}
	stage.Status("compressing")
	var auditing errgroup.Group
	auditing.Go(func() error { return archive.Walk(ctx, path, j.audit.Visitor(manifest.RoleEnvironment, "")) })
	file, err := output.Ship(j.dir, manifest.RoleEnvironment, stem(j.manifest), ".pex", func(w io.Writer) error { return archive.CompressPEX(ctx, w, path) })
	j.manifest.Files = append(j.manifest.Files, file)
	return cmp.Or(err, auditing.Wait())
}

func (j *job) shipCode(ctx context.Context) error {
	if len(j.code.Files) > 0 {
		name := j.manifest.Name + "-code"
		if j.manifest.Format == formats.PyFiles {
			name = stem(j.manifest)
		}
		file, err := output.Ship(j.dir, manifest.RolePyFiles, name, ".zip", func(w io.Writer) error { return archive.WriteZip(ctx, w, j.code.Files) })
		if err := j.addFile(ctx, file, err); err != nil {
			return err
		}
	}
	for _, bundle := range j.code.Bundles {
		extension := ".zip" // Spark ignores a wheel under its own name
		if strings.EqualFold(filepath.Ext(bundle), ".egg") {
			extension = ".egg"
		}
		if err := j.shipCopy(ctx, manifest.RolePyFiles, stemOf(bundle), extension, bundle); err != nil {
			return err
		}
	}
	j.describeOwnCode()
	return nil
}

func (j *job) shipJars(ctx context.Context) error {
	paths := append([]string{}, j.Jars...)
	for _, pin := range j.section.Jars {
		paths = append(paths, filepath.Join(j.jarDir, filepath.Base(pin.File)))
	}
	return j.shipCopies(ctx, manifest.RoleJar, ".jar", paths)
}

func (j *job) shipApps(ctx context.Context) error {
	return j.shipCopies(ctx, manifest.RoleApp, ".py", j.apps)
}

func (j *job) shipCopies(ctx context.Context, role manifest.Role, extension string, paths []string) error {
	for _, path := range paths {
		if err := j.shipCopy(ctx, role, stemOf(path), extension, path); err != nil {
			return err
		}
	}
	return nil
}

func stemOf(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func (j *job) shipCopy(ctx context.Context, role manifest.Role, stem, extension, path string) error {
	file, err := output.ShipCopy(j.dir, role, stem, extension, path)
	j.origins[file.Name] = path
	return j.addFile(ctx, file, err)
}

// addFile records a file that was just written, once, and shows it to the audit.
func (j *job) addFile(ctx context.Context, file manifest.File, err error) error {
	if err != nil {
		return fmt.Errorf("writing %s: %w", file.Role, err)
	}
	for _, have := range j.manifest.Files {
		if have.Name == file.Name {
			return nil
		}
	}
	j.manifest.Files = append(j.manifest.Files, file)
	return j.audit.Scan(ctx, j.dir, file)
}
