package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

func TestCompareListsAddedRemovedAndChangedPackages(t *testing.T) {
	d := greenOutcome().Diff
	want := []Change{
		{Name: "pandas", Source: "pypi", Old: "2.2.0", New: "2.3.0", Growth: 5e6},
		{Name: "pyarrow", Source: "pypi", New: "20.0.0", Growth: 120e6},
		{Name: "six", Source: "pypi", Old: "1.16.0", Growth: -40e3},
	}
	if diff := cmp.Diff(want, d.Packages); diff != "" || !d.Changed || d.NewSize-d.OldSize != 10e6 {
		t.Errorf("got %+v\n%s", d, diff)
	}
}

func TestChangedFollowsBytesBetweenBuildsAndPinsAgainstALock(t *testing.T) {
	asLock := func(m *manifest.Manifest) { m.Files, m.Python = nil, "3.11" }
	for name, c := range map[string]struct {
		edit    func(before *manifest.Manifest)
		changed bool
	}{
		"the same build":           {func(*manifest.Manifest) {}, false},
		"only own code differs":    {func(m *manifest.Manifest) { m.Files[1].SHA256 = strings.Repeat("e", 64) }, true},
		"same bytes, other digest": {func(m *manifest.Manifest) { m.Image.Digest = "sha256:other" }, false},
		"the same pins":            {asLock, false},
		"another digest":           {func(m *manifest.Manifest) { asLock(m); m.Image.Digest = "sha256:other" }, true},
		"another Python":           {func(m *manifest.Manifest) { asLock(m); m.Python = "3.1" }, true},
		"another version":          {func(m *manifest.Manifest) { asLock(m); m.Packages[0].Version = "1" }, true},
	} {
		before := sampleManifest()
		c.edit(before)
		if d := Compare(before, sampleManifest()); d.Changed != c.changed {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}

func TestARebuiltPackageOfTheSameVersionIsAChange(t *testing.T) {
	build := func(build, hash string) *manifest.Manifest {
		return &manifest.Manifest{Packages: []manifest.Package{
			{Name: "zlib", Version: "1.3", Source: "conda", Build: build},
			{Name: "six", Version: "1", Source: "pypi", SHA256: strings.Repeat(hash, 64)},
		}}
	}
	want := []Change{
		{Name: "six", Source: "pypi", Old: "1 aaaaaaaaaaaa", New: "1 bbbbbbbbbbbb"},
		{Name: "zlib", Source: "conda", Old: "1.3 h0", New: "1.3 h1"},
	}
	if diff := cmp.Diff(want, Compare(build("h0", "a"), build("h1", "b")).Packages); diff != "" {
		t.Error(diff)
	}
}
