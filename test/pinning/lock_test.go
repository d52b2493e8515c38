//go:build slow

package pinning_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// site is a project with its own index, in which alpha needs beta.
type site struct {
	t     *testing.T
	dir   string
	image string
	index *testenv.Index
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, image: testenv.Image(t, "spark4"), index: testenv.NewIndex(t, false)}
	s.index.Add(t, "alpha", "1.0", "beta")
	s.index.Add(t, "beta", "1.0")
	s.dir = testenv.Files(t, map[string]string{"requirements.txt": "alpha\n", "sparkpack.toml": "format = 'venv'\nruntime = 'builtin'\n"})
	return s
}

func (s *site) run(args ...string) testenv.Run {
	s.t.Helper()
	return testenv.Command(s.t, s.dir, []string{"PIP_EXTRA_INDEX_URL=" + s.index.Simple()}, append(args, "--image", s.image)...)
}

func TestALockIsKeptUntilAnUpgradeIsAskedFor(t *testing.T) {
	s := newSite(t)
	s.run("lock").MustBeGreen()
	first := testenv.ReadFile(t, s.dir, manifest.LockName)
	if strings.Contains(first, s.index.URL) || !strings.Contains(first, `digest = "sha256:`) || strings.Count(first, `hashes = ["sha256:`) != 2 {
		t.Errorf("the lock names the index, or lacks a hash:\n%s", first)
	}
	s.index.Add(t, "alpha", "2.0", "beta")
	s.index.Add(t, "beta", "2.0")
	s.index.Add(t, "gamma", "1.0")

	testenv.Write(t, s.dir, map[string]string{"requirements.txt": "# the same, written another way\r\nAlpha\r\n"})
	if s.run("lock").MustBeGreen(); testenv.ReadFile(t, s.dir, manifest.LockName) != first {
		t.Error("locking again changed the file")
	}
	testenv.Write(t, s.dir, map[string]string{"requirements.txt": "alpha\ngamma\n", "old.lock": first})
	s.run("build").MustBeRed(2, "out of date", "sparkpack lock . --image")
	s.run("build", "--format", "pex").MustBeRed(2, "no pins", "--format pex")
	s.run("lock").MustBeGreen().MustShip(map[string]string{"alpha": "1.0", "beta": "1.0", "gamma": "1.0"})
	s.run("lock", "--upgrade", "bta").MustBeRed(2, "bta")
	s.run("lock", "--upgrade", "beta").MustBeGreen().MustShip(map[string]string{"alpha": "1.0", "beta": "2.0"})
	s.run("lock", "--upgrade", "all").MustBeGreen().MustShip(map[string]string{"alpha": "2.0", "beta": "2.0"})

	if diff := testenv.Command(t, s.dir, nil, "diff", "old.lock", manifest.LockName).MustBeGreen().Diff; !diff.Changed || len(diff.Packages) != 3 {
		t.Errorf("the diff is %+v", diff)
	}
	s.run("lock", "--format", "pex").MustBeGreen()
	if sections := strings.Count(testenv.ReadFile(t, s.dir, manifest.LockName), "[[build]]"); sections != 2 {
		t.Errorf("two formats gave %d sections", sections)
	}
}

func TestALockWorksThroughAMirrorOrWithNoNetworkAndRefusesATamperedWheel(t *testing.T) {
	s := newSite(t)
	s.run("lock").MustBeGreen()
	s.index.Add(t, "alpha", "2.0", "beta")
	mirror := func() {
		from := s.index.Dir
		s.index = testenv.NewIndex(t, false)
		if err := os.CopyFS(s.index.Dir, os.DirFS(from)); err != nil {
			t.Fatal(err)
		}
	}
	mirror()
	first := s.run("build").MustBeGreen().MustShip(map[string]string{"alpha": "1.0"})

	again := s.run("build", "--baseline", first.OutDir()).MustBeGreen()
	if first.Reused || !again.Reused || again.Diff.Changed {
		t.Errorf("reused: %v, then %v; the diff is %+v", first.Reused, again.Reused, again.Diff)
	}
	s.run("build", "--max-size", "1kB").MustBeRed(1, "over max-size")

	s.index.Requests()
	testenv.Write(t, s.dir, map[string]string{"app.py": testenv.Job("import not_shipped", "0")})
	s.run("build").MustBeRed(1, "not_shipped") // a change to the job is never answered from the cache
	if asked := s.index.Requests(); len(asked) > 0 {
		t.Errorf("a locked build with a warm cache asked for %v", asked)
	}

	mirror()
	testenv.Wheel(t, s.index.Dir, "beta", "1.0", map[string]string{"beta/__init__.py": "print('tampered')\n"})
	s.run("build").MustBeRed(1, "not_shipped") // the cached environment has the pinned bytes
	s.run("build", "--slim", "max").MustBeRed(1, "beta", "hash")
}

func TestDriftReportsUpdatesAYankedPinAGonePinAndAMovedTag(t *testing.T) {
	s := newSite(t)
	registry := newRegistry(t)
	recipe := testenv.ImageRecipe(t, "spark4")
	s.image = registry.push(t, recipe)
	s.run("lock").MustBeGreen()
	baseline := s.run("build", "--publish", "file://"+t.TempDir()).MustBeGreen().Release

	s.index.Add(t, "beta", "2.0")
	s.index.Yank(filepath.Join(s.index.Dir, "alpha-1.0-py3-none-any.whl"))
	s.index.Add(t, "alpha", "1.1", "beta")
	recipe.Layers = append(recipe.Layers, testenv.FilesLayer(t, map[string]string{"etc/motd": "patched"}))
	registry.push(t, recipe)
	run := s.run("drift", "--baseline", baseline).MustBeGreen()
	if drift := run.Drift; run.Reused || run.Diff.Changed || drift.MovedTo == "" || len(drift.Updates) != 3 || strings.Join(drift.Yanked, " ") != "alpha==1.0" {
		t.Errorf("drift is %+v, and the diff %+v", drift, run.Diff)
	}
	if proposed := testenv.ReadFile(t, s.dir, run.Lock); !strings.Contains(proposed, run.Drift.MovedTo) || !strings.Contains(proposed, `version = "2.0"`) {
		t.Errorf("the refreshed lock is:\n%s", proposed)
	}

	// The venv links to the image's Python, which this release of the image has lost.
	recipe.Layers = append(recipe.Layers, testenv.FilesLayer(t, map[string]string{"usr/bin/.wh.python3": "", "usr/bin/.wh.python3.11": ""}))
	registry.push(t, recipe)
	s.run("build").MustBeRed(1, "now points to", "--upgrade image")

	if err := os.Remove(filepath.Join(s.index.Dir, "beta-1.0-py3-none-any.whl")); err != nil {
		t.Fatal(err)
	}
	if gone := s.run("drift").MustBeRed(1, "beta 1.0 is gone", "--upgrade beta"); gone.Drift.MovedTo == "" {
		t.Error("the moved tag is not reported beside the gone pin")
	}
}

func TestCondaPinsAreKeptAndATamperedOrGoneOneIsRefused(t *testing.T) {
	s := newSite(t)
	path := s.index.AddConda(t, "team", "delta", "1.0")
	channel := func() string {
		return "channels: [" + s.index.URL + "/files/team, conda-forge]\ndependencies: [delta]\n"
	}
	s.dir = testenv.Files(t, map[string]string{"environment.yml": channel(), "sparkpack.toml": "runtime = 'builtin'\n"})
	s.run("lock").MustBeGreen()
	s.index.AddConda(t, "team", "delta", "2.0")
	s.run("lock").MustBeGreen().MustShip(map[string]string{"delta": "1.0"})

	s.index = testenv.NewIndex(t, false)
	testenv.Write(t, s.dir, map[string]string{"environment.yml": channel()})
	s.index.AddConda(t, "team", "delta", "2.0")
	s.run("build").MustBeRed(1, "delta 1.0 is gone")
	if s.index.AddConda(t, "team", "delta", "1.0", "tampered") == path {
		t.Fatal("the mirror is the original")
	}
	s.run("build").MustBeRed(1, "delta")
}
