package pipeline

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/check/audit"
	spark "github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

// readMain unpacks an output folder's main file, lists its packages and audits it. A build of jars alone has none.
func (v *verification) readMain(ctx context.Context, file manifest.File) error {
	source, root := filepath.Join(v.dir, file.Name), v.tree
	if v.manifest.IsImage(file) {
		source, root = v.tree+".tar.gz", filepath.Join(v.tree, formats.ImagePrefix)
		if err := saveTopLayer(v.source, file, source); err != nil {
			return err
		}
	}
	if file.Name != "" {
		if err := archive.Extract(ctx, source, v.tree); err != nil {
			return err
		}
	}
	return v.readTree(ctx, root, file)
}

func saveTopLayer(dir string, file manifest.File, path string) error {
	image, err := manifest.OpenImage(dir, file)
	if err != nil {
		return err
	}
	layers, err := image.Layers()
	if err != nil || len(layers) == 0 {
		return errors.Join(err, fault.Input("%s has no layer with an environment", file.Name))
	}
	content, err := layers[len(layers)-1].Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}

// readTree lists the packages of an unpacked file, and then audits it: the audit needs to know who owns what.
func (v *verification) readTree(ctx context.Context, root string, file manifest.File) (err error) {
	if v.manifest.Format == formats.PEX {
		v.inventory, err = inventory.ReadPEX(root)
	} else {
		v.inventory, err = inventory.Read(root)
	}
	if err != nil {
		return fault.Input("%s: %w", v.source, err)
	}
	v.audit = audit.NewScanner(audit.Config{Facts: v.executor.Facts, Secrets: v.logins.Secrets(), Inventory: v.inventory})
	return archive.WalkFolder(ctx, root, v.audit.Visitor(file.Role, file.Name))
}

// describePackage counts as direct what the installers' records suggest that someone asked for.
func (v *verification) describePackage(found inventory.Package) manifest.Package {
	pkg := found.Package
	if pkg.Direct = v.inventory.IsRoot(found) && len(pkg.Modules) > 0 && !spark.Provides(found.Dist); !pkg.Direct {
		pkg.Modules = nil
	}
	return pkg
}
