package pipeline

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/deliver/publish"
	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/source/textfile"
)

// readBuilds reads a published manifest, an output folder, a manifest file, or each section of a lock file.
func readBuilds(ctx context.Context, place string) ([]*manifest.Manifest, error) {
	if isURL(place) {
		m, err := publish.ReadManifest(ctx, place)
		return []*manifest.Manifest{m}, err
	}
	if info, err := os.Stat(place); err == nil && info.IsDir() {
		place = filepath.Join(place, manifest.FileName)
	}
	text, err := textfile.Read(place)
	if err != nil {
		return nil, fault.All(err)[0].WithFix("name a lock file, an output folder, or a published manifest's URL")
	}
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		m, err := manifest.Parse(place, []byte(text))
		return []*manifest.Manifest{m}, err
	}
	file, err := lockfile.Parse(place, text)
	if err != nil {
		return nil, err
	}
	return file.Manifests(), nil
}

// counterpart picks, of several builds, the one that is most like m.
func counterpart(builds []*manifest.Manifest, m *manifest.Manifest) *manifest.Manifest {
	likeness := func(other *manifest.Manifest) (score int) {
		for i, same := range []bool{other.Image.Ref == m.Image.Ref, other.Format == m.Format, other.Platform == m.Platform, other.Source == m.Source} {
			if same {
				score += 1 << i
			}
		}
		return score
	}
	if len(builds) == 0 {
		return nil
	}
	return slices.MaxFunc(builds, func(a, b *manifest.Manifest) int { return likeness(a) - likeness(b) })
}

func (r *run) diff(ctx context.Context) error {
	olds, err := readBuilds(ctx, r.args[0])
	if err != nil {
		return err
	}
	news, err := readBuilds(ctx, r.args[1])
	if err != nil {
		return err
	}
	if len(olds) == 0 || len(news) == 0 {
		return fault.Input("a lock file with no sections has nothing to compare").WithFix("run `sparkpack lock`")
	}
	if len(olds[0].Files) > 0 { // one real build, against a lock that may serve a matrix
		news = []*manifest.Manifest{counterpart(news, olds[0])}
	}
	r.outcome.Manifest, r.outcome.Diff = news[0], report.Compare(counterpart(olds, news[0]), news[0])
	for _, m := range news[1:] {
		more := report.Compare(counterpart(olds, m), m)
		all := r.outcome.Diff
		all.Changed = all.Changed || more.Changed
		all.Packages, all.Facts = withNew(all.Packages, more.Packages), withNew(all.Facts, more.Facts)
	}
	return nil
}

// withNew adds the changes that another section of a matrix has not shown already.
func withNew(shown, more []report.Change) []report.Change {
	for _, change := range more {
		if !slices.ContainsFunc(shown, func(c report.Change) bool { return c.Name == change.Name && c.Old == change.Old && c.New == change.New }) {
			shown = append(shown, change)
		}
	}
	return shown
}

func (j *job) readBaseline(ctx context.Context) (*manifest.Manifest, error) {
	if j.Baseline == "" {
		return nil, nil
	}
	builds, err := readBuilds(ctx, j.Baseline)
	if err != nil {
		return nil, err
	}
	return counterpart(builds, j.manifest), nil
}

func (j *job) compareWith(baseline *manifest.Manifest) {
	if baseline != nil {
		j.outcome.Diff = report.Compare(baseline, j.manifest)
	}
}
