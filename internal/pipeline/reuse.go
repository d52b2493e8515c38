package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/source/sweep"
)

const (
	resultsKind = "results"
	sectionName = "section.json"
)

// resultKey hashes everything that could change a build's bytes or its verdict. It is empty where that
// is not known: with no lock, on this machine, and after set-up commands.
func (j *job) resultKey() string {
	if j.locked == nil || j.executor.Digest == "" || len(j.Setup) > 0 {
		return ""
	}
	program, err := hashOfProgram()
	if err != nil {
		return ""
	}
	deciding := j.Options
	deciding.Out, deciding.Publish, deciding.Baseline, deciding.MaxSize, deciding.GitHubToken = "", "", "", 0, ""
	deciding.JSON, deciding.Comment, deciding.Artifact, deciding.CacheMax = false, false, false, 0
	files := slices.Concat([]string{j.project.File}, j.apps, j.Jars, j.code.Bundles, slices.Sorted(maps.Values(j.code.Files)))
	if j.Test != "" {
		files = append(files, j.Test)
	}
	for _, path := range j.project.LocalPaths {
		if stat, err := os.Stat(path); err != nil || !stat.IsDir() {
			files = append(files, path)
			continue
		}
		found, err := sweep.Folder(path)
		if err != nil {
			return ""
		}
		for _, name := range found.Files {
			files = append(files, filepath.Join(path, name))
		}
	}
	hash := sha256.New()
	// The manifest so far holds the name, the image, Python, Spark and any warning about the tag.
	err = json.NewEncoder(hash).Encode([]any{program, deciding, j.manifest, j.locked, j.movedTo, j.settings.Env, j.settings.Python.UV})
	for _, path := range files {
		file, describeErr := manifest.Describe("", path)
		err = errors.Join(err, describeErr)
		fmt.Fprintf(hash, "%q %s\n", path, file.SHA256)
	}
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// hashOfProgram tells this sparkpack from any other build of it, which a version or a file's time does not.
func hashOfProgram() (uint64, error) {
	path, err := os.Executable()
	if err != nil {
		return 0, err
	}
	program, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer program.Close()
	hash := xxh3.New()
	_, err = io.Copy(hash, program)
	return hash.Sum64(), err
}

// reuse takes the result of an identical green build from the cache, if there is a whole one.
func (j *job) reuse(ctx context.Context) bool {
	if j.key = j.resultKey(); j.key == "" {
		return false
	}
	kept, ok := j.opened.Lookup(resultsKind, j.key)
	if !ok {
		return false
	}
	_ = j.stage("reuse", func(progress.Stage) (string, error) {
		if err := j.restore(ctx, kept); err != nil {
			return "the cached result is damaged, so it is built again", nil
		}
		j.outcome.Reused = true
		return "an identical build was verified before", nil
	})
	return j.outcome.Reused
}

func (j *job) restore(ctx context.Context, kept string) error {
	m, err := manifest.Read(kept)
	if err != nil {
		return err
	}
	var section lockfile.Build
	data, err := os.ReadFile(filepath.Join(kept, sectionName))
	if err := errors.Join(err, json.Unmarshal(data, &section)); err != nil {
		return err
	}
	if j.dir, err = j.newOutput(ctx); err != nil {
		return err
	}
	if err := errors.Join(copyShipped(m, kept, j.dir), m.CheckFiles(j.dir)); err != nil {
		return err
	}
	*j.manifest, j.section = *m, section
	return nil
}

// keepForReuse stores a green result. A cache that cannot take it costs only time.
func (j *job) keepForReuse(ctx context.Context) {
	if j.key == "" {
		return
	}
	j.redactManifest(j.manifest)
	_, _ = j.opened.Folder(ctx, resultsKind, j.key, func(dir string) error {
		record, err := j.manifest.Encode()
		section, sectionErr := json.Marshal(j.section)
		return errors.Join(err, sectionErr, copyShipped(j.manifest, j.dir, dir),
			os.WriteFile(filepath.Join(dir, manifest.FileName), record, 0o644), os.WriteFile(filepath.Join(dir, sectionName), section, 0o644))
	})
}

func copyShipped(m *manifest.Manifest, from, to string) (err error) {
	for _, file := range m.Files {
		source, dest := filepath.Join(from, file.Name), filepath.Join(to, file.Name)
		if m.IsImage(file) {
			err = errors.Join(err, os.CopyFS(dest, os.DirFS(source)))
		} else {
			err = errors.Join(err, sweep.CopyFile(source, dest))
		}
	}
	return err
}
