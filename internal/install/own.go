package install

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/lockfile"
)

// BuildOwnPackage builds the project's own wheel, and unpacks it in a folder on this machine.
func (e *Environment) BuildOwnPackage(ctx context.Context) (string, error) {
	e.Stage.Status("building the project's own package")
	target := e.Work.Join("own")
	return target.Host, e.pipInstall(ctx, "", nil, "--target", target.Inside, e.stagedInside(e.sources.project))
}

// InstallOwnPackage installs the project's own wheel in the environment.
func (e *Environment) InstallOwnPackage(ctx context.Context) error {
	return errors.Join(e.pipInstall(ctx, "", nil, e.stagedInside(e.sources.project)), e.takeInventory())
}

// HasOwnPackage reports whether a requirement such as `-e .` has installed the project itself.
func (e *Environment) HasOwnPackage() bool {
	return slices.ContainsFunc(e.Pins.Wheels, func(pin lockfile.Wheel) bool { return pin.Path == "." })
}

// LocalModules lists the top-level modules that path requirements installed.
func (e *Environment) LocalModules() (tops []string) {
	for _, pin := range e.Pins.Wheels {
		if pkg, ok := e.installed(pin.Name); ok && pin.Path != "" {
			for _, module := range pkg.Modules {
				tops = append(tops, strings.Split(module, ".")[0])
			}
		}
	}
	return tops
}
