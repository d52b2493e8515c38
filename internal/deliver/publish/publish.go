// Package publish uploads a verified output folder as a release, and reads releases back.
//
// Nothing is overwritten, and the manifest goes last: a release exists once its manifest does, and by
// then so does every file that it names.
package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/source/textfile"
)

// Release is a published build.
type Release struct {
	URL      string             // of its manifest, in the form that ReadManifest and Download take
	Manifest *manifest.Manifest // as published, with each file's URL
}

// backend is a kind of place that holds releases: a tree of files, or an OCI registry.
type backend interface {
	upload(ctx context.Context, b *build) (Release, error)
	// document reads manifest.json, or a file beside it, from the release that the URL names.
	document(ctx context.Context, name string) ([]byte, error)
	// fetch writes one of that release's shipped files into dir.
	fetch(ctx context.Context, m *manifest.Manifest, file manifest.File, dir string, meter *meter) error
	Close() error
}

// records are the files of an output folder that a release keeps as they are.
var records = []string{manifest.LockName, manifest.ReportName, manifest.SBOMName}

// build is an output folder on its way up.
type build struct {
	dir      string
	manifest *manifest.Manifest
	meter    *meter
}

// Upload publishes the output folder dir. If the release is already there, it returns that one.
func Upload(ctx context.Context, dir, url string, stage progress.Stage) (Release, error) {
	to, err := parse(url)
	if err != nil {
		return Release{}, err
	}
	m, err := manifest.Read(dir)
	if err != nil {
		return Release{}, err
	}
	if err := checkPublishable(dir, m, to); err != nil {
		return Release{}, err
	}
	ctx, meter := newMeter(ctx, stage, m.Size())
	defer meter.stop()
	place, err := to.open(ctx)
	if err != nil {
		return Release{}, to.explain(ctx, "publish to", err)
	}
	defer place.Close()
	release, err := place.upload(ctx, &build{dir, withoutURLs(m), meter})
	return release, to.explain(ctx, "publish to", err)
}

func checkPublishable(dir string, m *manifest.Manifest, to location) error {
	if !m.Verified() {
		return fault.Input("%s has not passed the Spark test, so it cannot be published", dir).
			WithFix("publish a folder that a green `sparkpack build` wrote")
	}
	if m.Image.Defaulted {
		return fault.Input("%s was built on this machine only because no image was named, which proves nothing about the executors", dir).
			WithFix("build again with --image set to the executors' image, or to host if they are like this machine")
	}
	if err := to.accepts(m.Format); err != nil {
		return err
	}
	if to.Scheme == "file" && inside(dir, to.Path) {
		return fault.Input("%s is inside the output folder, which the next build replaces", to).WithFix("publish to another folder")
	}
	if err := checkRecords(dir); err != nil {
		return err
	}
	return m.CheckFiles(dir)
}

// checkRecords holds the manifest and the records to SHA256SUMS. Scripts and snippets are written afresh.
func checkRecords(dir string) error {
	sums, err := textfile.Read(filepath.Join(dir, manifest.SumsName))
	if err != nil {
		return err
	}
	for _, name := range append([]string{manifest.FileName}, records...) {
		found, err := manifest.Describe("", filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) && !strings.Contains(sums, "  "+name+"\n") {
			continue
		}
		if err != nil || !strings.Contains(sums, found.SHA256+"  "+name+"\n") {
			return fault.Environment("%s is not the file that was built", filepath.Join(dir, name)).
				WithFix("download the output folder again, or rebuild it")
		}
	}
	return nil
}

func inside(dir, path string) bool {
	folder, err := os.Stat(dir)
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if parent, err := os.Stat(path); err == nil && os.SameFile(folder, parent) {
			return true
		}
	}
	return false
}

// releaseID hashes what runs, where it runs and what was proved: the manifest, less what differs between two
// runs of one build. The shipped files stand for the packages.
func releaseID(m *manifest.Manifest) string {
	identity := withoutURLs(m)
	identity.Packages, identity.Warnings, identity.Notes = nil, nil, nil
	identity.ColdStart, identity.Checks = manifest.ColdStart{}, nil
	for _, check := range m.Checks {
		identity.Checks = append(identity.Checks, manifest.Check{Name: check.Name, Status: check.Status})
	}
	data, _ := identity.Encode() // only a measured time could fail to encode
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// documents gives all of a release but its shipped files and manifest, for a manifest that holds the URLs.
// Its SHA256SUMS lists only the shipped files, at the paths that locate gives: of two racing publishers,
// either one's report may be the one that stays.
func (b *build) documents(locate func(manifest.File) string) (map[string][]byte, error) {
	documents, err := snippet.Files(b.manifest)
	if err != nil {
		return nil, err
	}
	for _, file := range b.manifest.Files {
		if !b.manifest.IsImage(file) {
			documents[manifest.SumsName] = fmt.Appendf(documents[manifest.SumsName], "%s  %s\n", file.SHA256, locate(file))
		}
	}
	for _, name := range records {
		data, err := os.ReadFile(filepath.Join(b.dir, name))
		if err == nil {
			documents[name] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fault.Input("%w", err)
		}
	}
	return documents, nil
}

// adopt checks that the manifest found in the store describes this build, and makes it the release's.
func (b *build) adopt(url string, data []byte) (Release, error) {
	m, err := manifest.Parse(url, data)
	if err == nil && releaseID(m) != releaseID(b.manifest) {
		err = fault.Input("%s describes another build", url).WithFix("something else wrote it: delete it, or publish elsewhere")
	}
	return Release{URL: url, Manifest: m}, err
}

func withoutURLs(m *manifest.Manifest) *manifest.Manifest {
	local := *m
	local.Files = slices.Clone(m.Files)
	for i := range local.Files {
		local.Files[i].URL = ""
	}
	return &local
}

func sortedNames(documents map[string][]byte) []string { return slices.Sorted(maps.Keys(documents)) }
