package install

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/runtime/mirrors"
	"github.com/sparkpack/sparkpack/internal/source/textfile"
)

// candidate is a package in a pylock.toml, which is how uv answers.
type candidate struct {
	Name, Version string
	Wheels        []download
	Sdist         *download
	Archive       *download
	Directory     *struct{ Path string }
	VCS           *struct {
		URL, Subdirectory string
		Commit            string `toml:"commit-id"`
		Revision          string `toml:"requested-revision"`
	}
}

type download struct {
	Name, URL, Path, Subdirectory string
	Hashes                        map[string]string
}

func readPylock(file Place) ([]candidate, error) {
	var lock struct{ Packages []candidate }
	_, err := textfile.ReadTOML(file.Host, &lock)
	return lock.Packages, err
}

func (c candidate) fromIndex() bool { return c.Archive == nil && c.Directory == nil && c.VCS == nil }

func (c candidate) downloads() []download {
	all := slices.Clone(c.Wheels)
	for _, other := range []*download{c.Sdist, c.Archive} {
		if other != nil {
			all = append(all, *other)
		}
	}
	return all
}

func hashesOf(downloads []download) (hashes []string) {
	for _, file := range downloads {
		for _, algorithm := range []string{"sha256", "sha384", "sha512", "md5"} {
			if digest := file.Hashes[algorithm]; digest != "" {
				hashes = append(hashes, algorithm+":"+digest)
				break
			}
		}
	}
	return hashes
}

// wheelNames gives each wheel's file name by its hash.
func wheelNames(found []candidate) map[string]string {
	names := map[string]string{}
	for _, c := range found {
		for _, wheel := range c.Wheels {
			for _, hash := range hashesOf([]download{wheel}) {
				names[hash], _ = url.PathUnescape(cmp.Or(wheel.Name, path.Base(wheel.URL+wheel.Path)))
			}
		}
	}
	return names
}

// hasTag reports whether a wheel's file name covers one of the tags in an installed package's WHEEL file.
func hasTag(name string, tags []string) bool {
	parts := strings.Split(strings.TrimSuffix(name, ".whl"), "-")
	return len(parts) >= 5 && slices.ContainsFunc(tags, func(tag string) bool {
		for i, wanted := range strings.SplitN(tag, "-", 3) {
			if !slices.Contains(strings.Split(parts[len(parts)-3+i], "."), strings.Split(wanted, ".")[0]) {
				return false
			}
		}
		return true
	})
}

// pin turns a candidate from the pylock.toml in dir into a line of the lock.
func (b *builder) pin(c candidate, dir Place) lockfile.Wheel {
	pin := lockfile.Wheel{Name: manifest.Normalize(c.Name), Version: c.Version, Hashes: hashesOf(c.downloads())}
	pin.Built = len(c.Wheels) == 0 && (c.Archive == nil || !strings.Contains(c.Archive.URL+c.Archive.Path, ".whl"))
	local, subdirectory := "", ""
	switch {
	case c.VCS != nil:
		pin.URL, subdirectory = "git+"+strings.TrimPrefix(c.VCS.URL, "git+")+"@"+c.VCS.Commit, c.VCS.Subdirectory
		pin.Revision = c.VCS.Revision
	case c.Directory != nil:
		local = cmp.Or(c.Directory.Path, ".")
	case c.Archive != nil && c.Archive.Path != "":
		local = c.Archive.Path
	case c.Archive != nil:
		pin.URL, subdirectory = c.Archive.URL, c.Archive.Subdirectory
	}
	if subdirectory != "" {
		pin.URL += "#subdirectory=" + subdirectory
	}
	pin.URL = mirrors.WithoutLogin(pin.URL)
	if local != "" {
		if !path.IsAbs(local) {
			local = path.Join(dir.Inside, local)
		}
		pin.Path, _ = filepath.Rel(b.stagedInside(b.sources.project), local)
	}
	return pin
}
