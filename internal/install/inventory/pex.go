package inventory

import (
	"os"
	"path/filepath"
)

// ReadPEX lists the packages of an unpacked PEX, which keeps each wheel in a folder of its own. Their
// files are named as if they shared one site-packages folder.
func ReadPEX(dir string) (*Inventory, error) {
	all := &Inventory{SitePackages: ".", FileOwners: map[string][]string{}}
	deps := filepath.Join(dir, ".deps")
	wheels, _ := os.ReadDir(deps) // a PEX with no dependencies has no such folder
	for _, wheel := range wheels {
		if !wheel.IsDir() {
			continue
		}
		one, err := Read(filepath.Join(deps, wheel.Name()))
		if err != nil {
			return nil, err
		}
		for _, pkg := range one.Packages {
			if all.Find(pkg.Name) != nil {
				continue // the same package, for another platform
			}
			all.Packages = append(all.Packages, pkg)
			for _, file := range pkg.Files {
				all.FileOwners[file] = append(all.FileOwners[file], pkg.Name)
			}
		}
	}
	return all, nil
}
