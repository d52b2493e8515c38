package e2e_test

import (
	"bufio"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// codeLayout is a way to keep a job's own code. Its one module is at source, and is shipped as module.
type codeLayout struct {
	name, source, module string
	files                map[string]string
}

var codeLayouts = []codeLayout{
	{"a helper module", "helper.py", "helper.py", map[string]string{
		"requirements.txt": "alpha\n",
		"helper.py":        "WORD = 'original'\n",
		"app.py":           testenv.Job("import alpha, helper", "helper.WORD"),
	}},
	{"an own package", "src/billing/__init__.py", "billing/__init__.py", map[string]string{
		"pyproject.toml": "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n" +
			"[project]\nname = 'billing'\nversion = '1.0'\ndescription = ''\ndependencies = ['alpha']\n",
		"src/billing/__init__.py": "WORD = 'original'\n",
		"app.py":                  testenv.Job("import alpha, billing", "billing.WORD"),
	}},
}

// withAndWithoutALock runs the test twice. It gives the test a function that locks a project, or does not.
func withAndWithoutALock(t *testing.T, name string, test func(t *testing.T, lock func(*venvProject))) {
	t.Run(name+" with a lock", func(t *testing.T) {
		t.Parallel()
		test(t, func(p *venvProject) { p.run("lock").MustBeGreen() })
	})
	t.Run(name+" without a lock", func(t *testing.T) {
		t.Parallel()
		test(t, func(*venvProject) {})
	})
}

func TestAnEditDuringABuildShipsNeitherThenNorAfterItIsReverted(t *testing.T) {
	t.Parallel()
	for _, layout := range codeLayouts {
		t.Run(layout.name, func(t *testing.T) {
			t.Parallel()
			p := newVenvProject(t, layout.files)
			p.run("lock").MustBeGreen()
			p.buildAndMeanwhile(func() {
				testenv.Write(t, p.dir, map[string]string{
					layout.source: "WORD = 'half-done edit'\n",
					"app.py":      layout.files["app.py"] + "# half-done edit\n",
				})
			})
			during := readShipment(t, filepath.Join(p.dir, "sparkpack-out"))
			during.mustHold(t, layout.module, "original")
			during.mustLack(t, "half-done edit")

			testenv.Write(t, p.dir, layout.files)
			after := readShipment(t, p.run("build").MustBeGreen().OutDir())
			after.mustHold(t, layout.module, "original")
			after.mustLack(t, "half-done edit")
		})
	}
}

// buildAndMeanwhile runs a build that must be green, and calls act as soon as it is past reading and inspecting.
func (p *venvProject) buildAndMeanwhile(act func()) {
	p.t.Helper()
	cmd := testenv.SparkpackCommand(p.t, p.dir, p.env, p.args("build")...)
	stderr, err := cmd.StderrPipe()
	noError(p.t, err)
	noError(p.t, cmd.Start())
	var log strings.Builder
	acted := false
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		fmt.Fprintln(&log, lines.Text())
		stage, starts := strings.CutPrefix(lines.Text(), "· ")
		if starts && !acted && stage != "read" && stage != "inspect" {
			act()
			acted = true
		}
	}
	if err := cmd.Wait(); err != nil || !acted {
		p.t.Fatalf("the build failed (%v), or showed no stage after inspect:\n%s", err, &log)
	}
}

func TestAChangeToTheJobsCodeNeitherInstallsNorPacks(t *testing.T) {
	t.Parallel()
	for _, layout := range codeLayouts {
		withAndWithoutALock(t, layout.name, func(t *testing.T, lock func(*venvProject)) {
			p := newVenvProject(t, layout.files)
			lock(p)
			first := p.run("build").MustBeGreen()
			if _, packed := stageSummaries(first.Stderr)["pack"]; !packed || first.Reused {
				t.Fatalf("the first build was reused, or did not pack:\n%s", first.Stderr)
			}
			if same := p.run("build").MustBeGreen(); !same.Reused {
				t.Errorf("a build with nothing changed was not reused:\n%s", same.Stderr)
			}

			testenv.Write(t, p.dir, map[string]string{layout.source: "WORD = 'changed'\n", "app.py": layout.files["app.py"] + "# changed\n"})
			changed := p.run("build").MustBeGreen()
			stages := stageSummaries(changed.Stderr)
			_, installed := stages["install"]
			_, packed := stages["pack"]
			if installed || packed || !strings.Contains(stages["reuse"], "environment") {
				t.Errorf("the environment was not reused:\n%s", changed.Stderr)
			}
			before, after := first.Manifest.FilesWith(manifest.RoleEnvironment), changed.Manifest.FilesWith(manifest.RoleEnvironment)
			if before[0].SHA256 != after[0].SHA256 {
				t.Errorf("the environment went from %v to %v", before, after)
			}
			shipped := readShipment(t, changed.OutDir())
			shipped.mustHold(t, layout.module, "changed")
			shipped.mustHold(t, "app.py", "# changed")

			testenv.Write(t, p.dir, map[string]string{layout.source: "import a_module_that_nobody_ships\n"})
			p.run("build").MustBeRed(1, "a_module_that_nobody_ships")
		})
	}
}

const versionFromGit = `[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"

[project]
name = "tagged"
dynamic = ["version"]
dependencies = ["alpha"]

[tool.setuptools_scm]
version_file = "src/tagged/_version.py"
`

func TestTheOwnPackagesVersionFollowsTheGitTag(t *testing.T) {
	t.Parallel()
	withAndWithoutALock(t, "setuptools-scm", func(t *testing.T, lock func(*venvProject)) {
		p := newVenvProject(t, map[string]string{
			".gitignore":             "sparkpack*\n_version.py\n",
			"pyproject.toml":         versionFromGit,
			"src/tagged/__init__.py": "from importlib.metadata import version\n\nVERSION = version('tagged')\n",
		})
		p.commit()
		lock(p)
		for _, version := range []string{"1.1.0", "1.2.0"} {
			p.git("tag", "v"+version) // no file changes
			shipped := readShipment(t, p.run("build").MustBeGreen().OutDir())
			shipped.mustHold(t, "tagged/_version.py", "'"+version+"'")
			shipped.mustHold(t, "tagged-"+version+".dist-info/METADATA", "Version: "+version)
			p.git("tag", "--delete", "v"+version)
		}
	})
}
