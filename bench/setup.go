package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// The test image has these, so the peers get the same.
const (
	pythonVersion = "3.11"
	sparkVersion  = "4.1.2"
)

// bench is the tools of one run.
type bench struct {
	settings
	ctx     context.Context
	parts   testing.TB
	kept    string // lasts between runs
	scratch string
	cache   string // sparkpack's
	results map[string][]row

	cli, image string
	condaTools string // a prefix with Python and conda-pack
	pipTools   string // a venv with venv-pack, pex and uv
	sparkHome  string
}

// outsideTest lets the benchmark use the parts that internal/testenv makes and keeps for tests.
type outsideTest struct {
	testing.TB
	scratch string
}

func (outsideTest) Helper()                           {}
func (outsideTest) Fatal(args ...any)                 { log.Fatal(args...) }
func (outsideTest) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

func (o outsideTest) TempDir() string {
	dir, err := os.MkdirTemp(o.scratch, "")
	if err != nil {
		log.Fatal(err)
	}
	return dir
}

func newBench(ctx context.Context, s settings) (*bench, error) {
	b := &bench{settings: s, ctx: ctx, kept: filepath.Join(testenv.Dir(), "bench")}
	b.scratch = filepath.Join(b.kept, "scratch")
	if err := errors.Join(cache.RemoveAll(b.scratch), b.load()); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.scratch, 0o755); err != nil {
		return nil, err
	}
	log.Print("installing the peers")
	b.parts = outsideTest{scratch: b.scratch}
	b.cli, b.cache = testenv.Binary(b.parts, "./cmd/sparkpack"), testenv.Cache(b.parts)
	b.condaTools = testenv.Conda(b.parts, "python="+pythonVersion, "conda-pack", "libgomp")
	b.pipTools = testenv.Pip(b.parts, "venv-pack", "pex", "uv", "setuptools<81") // venv-pack imports pkg_resources
	b.sparkHome = testenv.SparkHome(b.parts, sparkVersion)
	b.image = "oci:" + testenv.Part(b.parts, "bench-image", func(dir string) error {
		// LightGBM's wheel needs the node's OpenMP.
		openMP, err := os.ReadFile(filepath.Join(b.condaTools, "lib/libgomp.so.1"))
		recipe := testenv.ImageRecipe(b.parts, "spark4")
		recipe.Layers = append(recipe.Layers, testenv.FilesLayer(b.parts, map[string]string{"usr/lib/libgomp.so.1": string(openMP)}))
		recipe.Write(b.parts, dir)
		return err
	})
	return b, nil
}

// subject is an environment that is installed for every tool, at the versions of one lock.
type subject struct {
	*bench
	environment
	kinds []kind
	dir   string // for this run's files
	rows  []row
	made  map[string]bool // the archives in dir
}

// kind is an environment as conda packages or as wheels.
type kind struct {
	name      string // also sparkpack's format
	file      string // the dependency file, with sparkpack.lock beside it
	list      string // its text
	pins      string // the same lock, for the peers
	prefix    string
	installer string // the peers'
	packer    string
	settings  [][]string // of the peer's packer: its default, then its best
}

func (k kind) best() []string { return k.settings[len(k.settings)-1] }

func (b *bench) newSubject(env environment) (*subject, error) {
	s := &subject{bench: b, environment: env, dir: filepath.Join(b.scratch, env.name), made: map[string]bool{}}
	if err := os.Mkdir(s.dir, 0o755); err != nil {
		return nil, err
	}
	if env.conda != nil {
		list := "channels: [conda-forge]\ndependencies:\n  - " + strings.Join(append([]string{"python=" + pythonVersion}, env.conda...), "\n  - ")
		s.install(s.installConda, kind{
			name: "conda", file: "environment.yml", list: list + "\n",
			installer: "micromamba", packer: b.condaTools + "/bin/conda-pack", settings: [][]string{nil, {"-j", "-1"}},
		})
	}
	s.install(s.installWheels, kind{
		name: "venv", file: "requirements.txt", list: strings.Join(env.wheels, "\n") + "\n",
		installer: "uv", packer: b.pipTools + "/bin/venv-pack", settings: [][]string{nil},
	})
	return s, nil
}

// install locks the list, gives the peers the same versions, and builds once to fill sparkpack's cache. All of it is kept.
func (s *subject) install(forPeers func(kind, []string) error, k kind) {
	in := func(dir string) kind {
		placed := k
		placed.file, placed.pins, placed.prefix = filepath.Join(dir, "project", k.file), filepath.Join(dir, "pins.txt"), filepath.Join(dir, "prefix")
		return placed
	}
	s.kinds = append(s.kinds, in(testenv.Part(s.parts, "bench-"+s.name+"-"+k.name, func(dir string) error {
		k := in(dir)
		project := filepath.Dir(k.file)
		testenv.Write(s.parts, project, map[string]string{filepath.Base(k.file): k.list})
		if _, err := s.run(s.inImage("lock", k.file, "--format", k.name)); err != nil {
			return err
		}
		lock, err := lockfile.Read(filepath.Join(project, "sparkpack.lock"))
		if err != nil {
			return err
		}
		var pins []string
		for _, pkg := range lock.Manifests()[0].Packages {
			pins = append(pins, strings.TrimSuffix(fmt.Sprintf("%s==%s=%s", pkg.Name, pkg.Version, pkg.Build), "="))
		}
		if err := forPeers(k, pins); err != nil {
			return err
		}
		_, err = s.run(s.build(k.file, k.name, "warm"))
		return errors.Join(err, cache.RemoveAll(s.path("warm")))
	})))
}

func (s *subject) installConda(k kind, pins []string) error {
	if _, err := s.run(command(slices.Concat([]string{"micromamba", "create", "-y", "-p", k.prefix, "--override-channels", "-c", "conda-forge"}, pins)...)); err != nil {
		return err
	}
	_, err := s.run(command("bash", "-c", `micromamba env export --explicit -p "$0" >"$1"`, k.prefix, k.pins))
	return err
}

func (s *subject) installWheels(k kind, pins []string) error {
	if err := os.WriteFile(k.pins, []byte(strings.Join(pins, "\n")+"\n"), 0o644); err != nil {
		return err
	}
	if _, err := s.run(command(s.condaTools+"/bin/python", "-m", "venv", k.prefix)); err != nil {
		return err
	}
	if _, err := s.run(command(k.prefix+"/bin/pip", "install", "--no-cache-dir", "--no-deps", "-r", k.pins)); err != nil || s.conda != nil {
		return err
	}
	// The peers' build of wheels uses uv, whose cache this fills.
	_, err := s.run(command(s.pipTools+"/bin/uv", "pip", "install", "--python", k.prefix, "--target", s.path("by-uv"), "--no-deps", "-r", k.pins))
	return errors.Join(err, cache.RemoveAll(s.path("by-uv")))
}

func (s *subject) path(name string) string { return filepath.Join(s.dir, name) }

// everyRow says whether to run pex, and the builds without a lock.
func (s *subject) everyRow() bool { return s.ownModules > 0 || s.all }

// thorough says whether to run the measures that would take minutes on a large environment.
func (s *subject) thorough() bool { return !s.large || s.all }
