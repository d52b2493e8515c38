package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/publish"
	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/deliver/sbom"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

// deliver completes the folder, and swaps it in.
func (j *job) deliver(ctx context.Context) error {
	if err := j.writeLock(j.lockFile, filepath.Join(j.dir, manifest.LockName)); err != nil {
		return err
	}
	return j.deliverFolder(ctx, j.dir, j.manifest)
}

func (r *run) deliverFolder(ctx context.Context, dir string, m *manifest.Manifest) error {
	r.redactManifest(m)
	if err := errors.Join(snippet.Write(dir, m), r.showSnippet(m, r.Out)); err != nil {
		return err
	}
	finished := *r.outcome
	finished.Out = r.Out
	record, err := m.Encode()
	bom, bomErr := sbom.CycloneDX(m)
	err = errors.Join(err, bomErr)
	for name, data := range map[string][]byte{manifest.FileName: record, manifest.SBOMName: bom, manifest.ReportName: []byte(report.Markdown(&finished))} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	if err := errors.Join(err, output.WriteSums(dir, m)); err != nil {
		return err
	}
	if err := output.Swap(ctx, dir, r.Out, m.Name); err != nil {
		return err
	}
	r.outcome.Out = r.Out
	return nil
}

// showSnippet puts the way to submit in the outcome, for files that lie in dir or at their URLs.
func (r *run) showSnippet(m *manifest.Manifest, dir string) error {
	text, err := snippet.Render(m, r.Target, dir)
	if err != nil {
		return err
	}
	r.outcome.Manifest, r.outcome.SubmitArgs = m, snippet.SubmitArgs(m, dir)
	r.outcome.Snippet = &report.Snippet{Target: text.Target, Language: text.Language, Text: text.Text}
	return nil
}

func (r *run) snippet(ctx context.Context) error {
	dir := r.args[0]
	if isURL(dir) {
		m, err := publish.ReadManifest(ctx, dir)
		if err != nil {
			return err
		}
		return r.showSnippet(m, "")
	}
	m, err := manifest.Read(dir)
	if err != nil {
		return err
	}
	return r.showSnippet(m, dir)
}

func isURL(text string) bool { return strings.Contains(text, "://") }

func (j *job) publishBuild(ctx context.Context) error {
	if j.Publish == "" {
		return nil
	}
	return j.upload(ctx, j.Out)
}

// publishFolder uploads an output folder, or a release that is published elsewhere.
func (r *run) publishFolder(ctx context.Context) (err error) {
	if r.Publish == "" {
		return fault.Input("publish needs a destination").WithFix("add --to URL, or `publish:` in the action")
	}
	if err := publish.Check(r.Publish); err != nil {
		return err
	}
	dir := r.args[0]
	if isURL(dir) {
		if dir, err = r.scratch(ctx); err != nil {
			return err
		}
		if err := r.stage("download", func(stage progress.Stage) (string, error) { return "", publish.Download(ctx, r.args[0], dir, stage) }); err != nil {
			return err
		}
	} else {
		r.outcome.Out = dir
	}
	return r.upload(ctx, dir)
}

func (r *run) upload(ctx context.Context, dir string) error {
	return r.stage("publish", func(stage progress.Stage) (string, error) {
		release, err := publish.Upload(ctx, dir, r.Publish, stage)
		if err != nil {
			return "", err
		}
		r.outcome.Release = release.URL
		return release.URL, r.showSnippet(release.Manifest, dir)
	})
}
