package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/source/project"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

var metadataField = regexp.MustCompile(`(?m)^(Name|Version): *(\S+)`)

// writeStandIns writes wheels that hold only metadata, so that uv can resolve against what it must not
// install: the cluster's packages, and the conda layer's.
func (r *resolver) writeStandIns(ctx context.Context) error {
	err := os.MkdirAll(r.dir.Join("conda").Host, 0o755)
	for _, pkg := range r.plan.Cluster.Provided() {
		metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", pkg.Name, pkg.Version)
		for _, extra := range slices.Sorted(maps.Keys(pkg.Extras)) {
			metadata += "Provides-Extra: " + extra + "\n"
			for _, name := range pkg.Extras[extra] {
				metadata += fmt.Sprintf("Requires-Dist: %s; extra == %q\n", name, extra)
			}
		}
		err = errors.Join(err, writeStandIn(ctx, r.dir.Join("cluster"), pkg.Name, pkg.Version, metadata))
	}
	entries, _ := os.ReadDir(r.Prefix.Join(r.Inventory.SitePackages).Host)
	for _, entry := range entries {
		name, ok := map[string]string{".dist-info": "METADATA", ".egg-info": "PKG-INFO"}[filepath.Ext(entry.Name())]
		if !entry.IsDir() {
			name = ""
		}
		metadata, readErr := os.ReadFile(r.Prefix.Join(r.Inventory.SitePackages, entry.Name(), name).Host)
		if !ok || readErr != nil {
			continue
		}
		fields := map[string]string{}
		for _, parts := range metadataField.FindAllStringSubmatch(string(metadata), 2) {
			fields[parts[1]] = parts[2]
		}
		dist := manifest.Normalize(fields["Name"])
		if version, ok := project.NormalVersion(fields["Version"]); ok && dist != "" && r.plan.Project.Conda != nil {
			r.provided[dist] = version
			err = errors.Join(err, writeStandIn(ctx, r.dir.Join("conda"), dist, version, string(metadata)))
		}
	}
	return err
}

func standInName(name, version string) string {
	return strings.ReplaceAll(name, "-", "_") + "-" + version + "-py3-none-any.whl"
}

func writeStandIn(ctx context.Context, dir Place, name, version, metadata string) error {
	stem := strings.TrimSuffix(standInName(name, version), "-py3-none-any.whl")
	source := dir.Join("METADATA")
	if err := source.Write(metadata); err != nil {
		return err
	}
	wheel, err := os.Create(dir.Join(standInName(name, version)).Host)
	if err != nil {
		return err
	}
	return errors.Join(archive.WriteZip(ctx, wheel, map[string]string{stem + ".dist-info/METADATA": source.Host}), wheel.Close())
}
