// Package publishtest makes output folders to publish, and checks the releases that they become.
package publishtest

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/publish"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

// Folder writes a verified output folder whose archive is size seeded random bytes. Edits change its manifest.
func Folder(t testing.TB, seed byte, size int, edits ...func(dir string, m *manifest.Manifest)) string {
	t.Helper()
	dir, archive := t.TempDir(), make([]byte, size)
	_, err := rand.NewChaCha8([32]byte{seed}).Read(archive)
	Must(t, err)
	m := &manifest.Manifest{
		Schema: manifest.Schema, Name: "demo", Format: formats.UV, Python: "3.11.7", Spark: "4.1.2",
		Image:  manifest.Image{Ref: "apache/spark:4.1.2", Digest: "sha256:1234"},
		Checks: []manifest.Check{{Name: manifest.SparkCheck, Status: manifest.Passed}},
	}
	add := func(role manifest.Role, name string, content []byte) {
		path := filepath.Join(dir, name)
		Must(t, os.WriteFile(path, content, 0o644))
		file, err := manifest.Describe(role, path)
		Must(t, err)
		if role == manifest.RoleEnvironment {
			file.Name = "demo-" + file.SHA256[:12] + ".tar.gz"
			Must(t, os.Rename(path, filepath.Join(dir, file.Name)))
		}
		m.Files = append(m.Files, file)
	}
	add(manifest.RoleEnvironment, "archive", archive)
	add(manifest.RoleJar, "a lib+é.jar", []byte{seed})
	for _, name := range []string{manifest.LockName, manifest.ReportName, manifest.SBOMName} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
	}
	for _, edit := range edits {
		edit(dir, m)
	}
	data, err := m.Encode()
	Must(t, err)
	Must(t, snippet.Write(dir, m))
	Must(t, os.WriteFile(filepath.Join(dir, manifest.FileName), data, 0o644))
	Must(t, output.WriteSums(dir, m))
	return dir
}

// Contents reads every file under dir.
func Contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

// RoundTrip publishes dir, and fails unless the release comes back as the same folder, byte for byte.
func RoundTrip(t testing.TB, dir, url string) publish.Release {
	t.Helper()
	release, err := publish.Upload(t.Context(), dir, url, progress.Silent{})
	Must(t, err)
	read, err := publish.ReadManifest(t.Context(), release.URL)
	Must(t, err)
	if diff := cmp.Diff(release.Manifest, read); diff != "" {
		t.Fatal(diff)
	}
	back := t.TempDir()
	Must(t, publish.Download(t.Context(), release.URL, back, progress.Silent{}))
	got := Contents(t, back)
	for name, want := range Contents(t, dir) {
		if got[name] != want {
			t.Fatalf("%s came back from %s as %.200q", name, release.URL, got[name])
		}
	}
	return release
}

// WholeOrAbsent fails unless the release either does not exist or has every file right. It reports which.
func WholeOrAbsent(t testing.TB, releaseURL string) (exists bool) {
	t.Helper()
	m, err := publish.ReadManifest(t.Context(), releaseURL)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	Must(t, err)
	back := t.TempDir()
	Must(t, publish.Download(t.Context(), releaseURL, back, progress.Silent{}))
	Must(t, errors.Join(m.CheckFiles(back), os.RemoveAll(back)))
	return true
}

// Race has several publishers send the same build at once, each with its own measured times.
func Race(t testing.TB, url string, size int) []publish.Release {
	t.Helper()
	releases, failures := make([]publish.Release, 4), make([]error, 4)
	var dirs []string
	for i := range releases {
		dirs = append(dirs, Folder(t, 200, size, func(_ string, m *manifest.Manifest) { m.ColdStart.ImportSeconds = float64(i + 1) }))
	}
	var group sync.WaitGroup
	for i, dir := range dirs {
		group.Go(func() { releases[i], failures[i] = publish.Upload(t.Context(), dir, url, progress.Silent{}) })
	}
	group.Wait()
	Must(t, errors.Join(failures...))
	for _, release := range releases {
		if release.URL != releases[0].URL || !WholeOrAbsent(t, release.URL) {
			t.Fatalf("%s and %s are not one release", release.URL, releases[0].URL)
		}
	}
	return releases
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
