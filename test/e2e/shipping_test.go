package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// warnsOfOmission reports whether a warning says that the path was left out, and how to ship it.
func warnsOfOmission(run testenv.Run, path string) bool {
	return slices.ContainsFunc(run.Manifest.Warnings, func(warning manifest.Remark) bool {
		return strings.Contains(warning.Text, path) && strings.Contains(warning.Text, "not shipped") && strings.Contains(warning.Text, "files")
	})
}

func TestPrivateFilesInAShippedFolderShipOnlyWhenNamed(t *testing.T) {
	t.Parallel()
	const read = "[pkgutil.get_data('config', name).decode() for name in ('prod.yaml', 'cloud/credentials', 'truststore.p12', 'defaults.env')]"
	key := "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("A", 64) + "\n-----END PRIVATE KEY-----\n"
	p := newVenvProject(t, map[string]string{
		".gitignore":              "prod.yaml\n",
		"requirements.txt":        "alpha\n",
		"app.py":                  testenv.Job("import pkgutil\nimport config", read),
		"common/regions.yaml":     "linked in the repository",
		"config/__init__.py":      "",
		"config/dev.yaml":         "tracked",
		"config/prod.yaml":        "private: ignored",
		"config/truststore.p12":   "private: p12",
		"config/defaults.env":     "private: env",
		"config/.aws/credentials": "private: never named",
		"config/server.pem":       key,
	})
	outside := testenv.Files(t, map[string]string{".aws/credentials": "private: outside"})
	noError(t, os.Symlink(filepath.Join(outside, ".aws"), filepath.Join(p.dir, "config/cloud")))
	noError(t, os.Symlink("../common/regions.yaml", filepath.Join(p.dir, "config/regions.yaml")))
	p.commit()
	named := []string{"config/prod.yaml", "config/cloud", "config/truststore.p12", "config/defaults.env"}
	neverNamed := []string{"config/.aws", "config/server.pem"}

	run := p.run("build").MustBeGreen()
	shipped := readShipment(t, run.OutDir())
	shipped.mustHold(t, "config/dev.yaml", "tracked")
	shipped.mustHold(t, "config/regions.yaml", "linked in the repository")
	shipped.mustLack(t, "private: ")
	shipped.mustLack(t, key)
	for _, path := range slices.Concat(named, neverNamed) {
		if !warnsOfOmission(run, path) {
			t.Errorf("no warning says how to ship %s: %v", path, run.Manifest.Warnings)
		}
	}

	run = p.run("build", "--files", strings.Join(named, ",")).MustBeGreen()
	shipped = readShipment(t, run.OutDir())
	shipped.mustLack(t, "private: never named")
	shipped.mustLack(t, key)
	for _, path := range slices.Concat(named, neverNamed) {
		if warnsOfOmission(run, path) != slices.Contains(neverNamed, path) {
			t.Errorf("the warnings are wrong about %s: %v", path, run.Manifest.Warnings)
		}
	}
	run.MustSubmit(testenv.Image(t, "spark4"), testenv.LocalCluster, "['private: ignored', 'private: outside', 'private: p12', 'private: env']")
}

func TestIgnoredModulesShipOnlyIfTheJobImportsThem(t *testing.T) {
	t.Parallel()
	p := newVenvProject(t, map[string]string{
		".gitignore":        "*_pb2.py\nlocal_settings.py\n",
		"requirements.txt":  "alpha\n",
		"app.py":            testenv.Job("from gen import events_pb2", "events_pb2.NAME"),
		"gen/__init__.py":   "",
		"gen/events_pb2.py": "from . import types_pb2\n\nNAME = 'events'\n",
		"gen/types_pb2.py":  "NAME = 'types'\n",

		"gen/local_settings.py": "PASSWORD = 'private: not imported'\n",
	})
	p.commit()
	run := p.run("build").MustBeGreen()
	shipped := readShipment(t, run.OutDir())
	shipped.mustHold(t, "gen/events_pb2.py", "events")
	shipped.mustHold(t, "gen/types_pb2.py", "types")
	shipped.mustLack(t, "private: ")
	if !warnsOfOmission(run, "gen/local_settings.py") || warnsOfOmission(run, "_pb2.py") {
		t.Errorf("the warnings are %v", run.Manifest.Warnings)
	}
}

func TestAFolderWithoutAnInitFileShipsOnlyIfPythonWouldImportIt(t *testing.T) {
	t.Parallel()
	p := newVenvProject(t, map[string]string{
		"requirements.txt":    "alpha\n",
		"app.py":              testenv.Job("import csv\nimport alpha\nimport steps.clean", "steps.clean.NAME"),
		"csv/convert.py":      "# unrelated: named like a standard module\n",
		"csv/customers.csv":   "unrelated: customers\n",
		"alpha/experiment.py": "# unrelated: named like a dependency\n",
		"alpha/results.csv":   "unrelated: results\n",
		"steps/clean.py":      "NAME = 'a namespace package'\n",
	})
	p.commit()
	shipped := readShipment(t, p.run("build").MustBeGreen().OutDir())
	shipped.mustHold(t, "steps/clean.py", "a namespace package")
	shipped.mustHold(t, "alpha/__init__.py", "VERSION")
	shipped.mustLack(t, "unrelated: ")
}
