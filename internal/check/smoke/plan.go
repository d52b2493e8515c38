package smoke

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/sparkpack/sparkpack/internal/check/audit"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// plan tells the probe what to try. Python reads its lists, so none is nil.
type plan struct {
	Targets []target `json:"targets"`
	Imports []string `json:"imports"`
	Apps    []app    `json:"apps"`
	// Published are the top-level modules of published packages. Any other shipped one is the job's own, and is followed.
	Published []string    `json:"published"`
	Jars      []audit.Jar `json:"jars"`
	// Environment, PEX and PyFiles say where shipped modules are.
	Environment string   `json:"environment"`
	PEX         bool     `json:"pex"`
	PyFiles     []string `json:"py_files"`
	Timeout     float64  `json:"timeout"`
	Local       bool     `json:"local"`
}

// target is one import, for a direct package or for a line of the job.
type target struct {
	Module  string   `json:"module"`
	Names   []string `json:"names,omitempty"`
	Package string   `json:"package,omitempty"`
	// Alone also has it imported first, in a process of its own.
	Alone bool   `json:"alone,omitempty"`
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
	// Because is the part of Spark's API that needs the module, when the job does not import it itself.
	Because string `json:"because,omitempty"`
}

type app struct {
	Path  string `json:"path"`
	Label string `json:"label"`
}

var appHash = regexp.MustCompile(`-[0-9a-f]{12}\.py$`)

func newPlan(req Request, shipped, environment string) plan {
	m := req.Manifest
	p := plan{
		Targets: []target{}, Apps: []app{}, PyFiles: []string{},
		Imports:     append([]string{}, m.Imports...),
		Published:   append([]string{}, req.Findings.Inventory.PublishedModules()...),
		Jars:        append([]audit.Jar{}, req.Findings.Jars...),
		Environment: environment, PEX: m.Format.Transport().Executable(), Timeout: req.Timeout.Seconds(),
	}
	for _, pkg := range m.Packages {
		for _, module := range pkg.Modules {
			if pkg.Direct && !slices.ContainsFunc(p.Targets, func(t target) bool { return t.Module == module }) {
				p.Targets = append(p.Targets, target{Module: module, Package: pkg.Name, Alone: true})
			}
		}
	}
	for _, file := range m.FilesWith(manifest.RoleApp) {
		label := req.Sources[file.Name]
		if label == "" {
			label = appHash.ReplaceAllString(file.Name, ".py")
		}
		p.Apps = append(p.Apps, app{path.Join(shipped, file.Name), label})
	}
	for _, file := range m.FilesWith(manifest.RolePyFiles) {
		p.PyFiles = append(p.PyFiles, file.Name)
	}
	return p
}

func (p plan) write(dir string) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, planName), data, 0o644)
}
