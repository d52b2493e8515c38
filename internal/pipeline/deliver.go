package pipeline

import (
	"context"
	"os"
	"path/filepath"

	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/deliver/sbom"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

func (c call) deliverBuild(ctx context.Context, o report.Outcome, r results) (report.Outcome, error) {
	if err := writeLock(filepath.Join(r.bundle.Dir, manifest.LockName), r.input.Lock, r); err != nil {
		return o, err
	}
	return c.deliver(ctx, o, r.bundle.Dir)
}

// deliver completes the folder of shipped files, and swaps it in.
func (c call) deliver(ctx context.Context, o report.Outcome, dir string) (report.Outcome, error) {
	m := c.redacted(o.Manifest)
	finished, err := c.withSnippet(o, m, c.Out)
	if err != nil {
		return o, err
	}
	finished.Command, finished.Out = c.command, c.Out
	record, err := m.Encode()
	if err != nil {
		return o, err
	}
	bom, err := sbom.CycloneDX(m)
	if err != nil {
		return o, err
	}
	page := []byte(report.Markdown(&finished))
	for name, data := range map[string][]byte{manifest.FileName: record, manifest.SBOMName: bom, manifest.ReportName: page} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return o, err
		}
	}
	if err := snippet.Write(dir, m); err != nil {
		return o, err
	}
	if err := output.WriteSums(dir, m); err != nil {
		return o, err
	}
	if err := output.Swap(ctx, dir, c.Out, m.Name); err != nil {
		return o, err
	}
	return finished, nil
}

// withSnippet adds the way to submit the build, whose files lie in dir or at their URLs.
func (c call) withSnippet(o report.Outcome, m *manifest.Manifest, dir string) (report.Outcome, error) {
	text, err := snippet.Render(m, c.Target, dir)
	if err != nil {
		return o, err
	}
	o.Manifest, o.SubmitArgs = m, snippet.SubmitArgs(m, dir)
	o.Snippet = &report.Snippet{Target: text.Target, Language: text.Language, Text: text.Text}
	return o, nil
}
