package install

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sparkpack/sparkpack/internal/install/inventory"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

// Installers check a download's hash once, and then trust the unpacked copy in their cache for ever. So
// each installed file is compared with the hash that its own package lists.

// claim is a file, and the sha256 that a package says it has.
type claim struct {
	file, sha256 string
	pkg          *inventory.Package
	// cached is a conda package's folder in the download cache, inside the container.
	cached string
}

// fillChecked installs, and installs again from fresh downloads where the cache was damaged.
func (e *Environment) fillChecked(ctx context.Context) error {
	empty := *e
	if err := e.fill(ctx); err != nil {
		return err
	}
	broken, _ := e.brokenClaims(ctx)
	if len(broken) == 0 {
		return nil
	}
	fmt.Fprintf(e.Stage, "%s is not as %s lists it, so it is downloaded again\n", broken[0].file, broken[0].pkg.Name)
	if err := errors.Join(e.evict(ctx, broken), os.RemoveAll(e.Prefix.Host)); err != nil {
		return err
	}
	*e = empty
	if err := e.fill(ctx); err != nil {
		return err
	}
	_, excuses := e.brokenClaims(ctx) // what still differs was published so, and need not be fetched each time
	var err error
	for _, excuse := range excuses {
		err = errors.Join(err, excuse.Write(""))
	}
	return err
}

// brokenClaims lists the files that differ, and for each the mark that would excuse those very bytes.
func (e *Environment) brokenClaims(ctx context.Context) (broken []claim, excuses []Place) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(e.claims(), 256) {
		group.Go(func() error {
			buffer := make([]byte, 128<<10)
			for _, c := range batch {
				found := hashFile(e.Prefix.Join(c.file).Host, buffer)
				if found == c.sha256 || ctx.Err() != nil || len(e.Inventory.Owners(c.file)) > 1 {
					continue
				}
				excuse := e.store.Join("as-published", fmt.Sprintf("%x", sha256.Sum256([]byte(c.file+c.sha256+found))))
				if _, err := os.Stat(excuse.Host); err != nil {
					mu.Lock()
					broken, excuses = append(broken, c), append(excuses, excuse)
					mu.Unlock()
				}
			}
			return nil
		})
	}
	_ = group.Wait()
	return broken, excuses
}

// hashFile is empty for a file that cannot be read.
func hashFile(name string, buffer []byte) string {
	f, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.CopyBuffer(hash, struct{ io.Reader }{f}, buffer); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func (e *Environment) claims() (claims []claim) {
	for i := range e.Inventory.Packages {
		if pkg := &e.Inventory.Packages[i]; pkg.Source == manifest.SourceConda {
			claims = append(claims, e.condaClaims(pkg)...)
		} else {
			claims = append(claims, e.wheelClaims(pkg)...)
		}
	}
	return slices.DeleteFunc(claims, func(c claim) bool { return !filepath.IsLocal(c.file) })
}

func (e *Environment) wheelClaims(pkg *inventory.Package) (claims []claim) {
	site := e.Inventory.SitePackages
	for _, file := range pkg.Files {
		if !strings.HasSuffix(file, ".dist-info/RECORD") || path.Dir(path.Dir(file)) != site {
			continue
		}
		text, _ := os.ReadFile(e.Prefix.Join(file).Host)
		reader := csv.NewReader(strings.NewReader(string(text)))
		reader.FieldsPerRecord, reader.LazyQuotes = -1, true
		rows, _ := reader.ReadAll()
		for _, row := range rows {
			if digest, ok := strings.CutPrefix(row[min(1, len(row)-1)], "sha256="); ok {
				sum, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(digest, "="))
				claims = append(claims, claim{file: path.Join(site, row[0]), sha256: hex.EncodeToString(sum), pkg: pkg})
			}
		}
	}
	return claims
}

func (e *Environment) condaClaims(pkg *inventory.Package) (claims []claim) {
	var record struct {
		Cached string `json:"extracted_package_dir"`
		Data   struct {
			Paths []struct {
				Path      string `json:"_path"`
				Type      string `json:"path_type"`
				SHA256    string
				Installed string `json:"sha256_in_prefix"`
			}
		} `json:"paths_data"`
	}
	text, _ := os.ReadFile(e.Prefix.Join("conda-meta", pkg.Name+"-"+pkg.Version+"-"+pkg.Build+".json").Host)
	_ = json.Unmarshal(text, &record)
	for _, file := range record.Data.Paths {
		if file.Type == "hardlink" && file.SHA256 != "" && file.SHA256 == file.Installed { // else the prefix was written into it
			claims = append(claims, claim{file.Path, file.SHA256, pkg, record.Cached})
		}
	}
	return claims
}

// evict takes the packages out of the download cache.
func (e *Environment) evict(ctx context.Context, broken []claim) error {
	var wheels []string
	for _, c := range broken {
		if rel, err := filepath.Rel(e.store.Inside, c.cached); err == nil && filepath.IsLocal(rel) {
			if err := e.withCondaLock(ctx, func() error { return os.RemoveAll(e.store.Join(rel).Host) }); err != nil {
				return err
			}
		} else if c.pkg.Source == manifest.SourcePyPI && !slices.Contains(wheels, c.pkg.Dist) {
			wheels = append(wheels, c.pkg.Dist)
		}
	}
	if len(wheels) == 0 {
		return nil
	}
	_, err := e.uv(ctx, e.Home, append([]string{"cache", "clean"}, wheels...)...)
	return err
}
