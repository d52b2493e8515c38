package publish_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/deliver/publish"
	"github.com/sparkpack/sparkpack/internal/deliver/publish/publishtest"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

func TestTheSameFilesForOtherExecutorsOrWithOtherProofAreAnotherRelease(t *testing.T) {
	for _, store := range []string{t.TempDir(), "oci://" + startRegistry(t) + "/jobs"} {
		seen := map[string]string{}
		for name, edit := range map[string]func(*manifest.Manifest){
			"nothing":     func(*manifest.Manifest) {},
			"name":        func(m *manifest.Manifest) { m.Name = "other" },
			"spark":       func(m *manifest.Manifest) { m.Spark = "3.5.7" },
			"scala":       func(m *manifest.Manifest) { m.Scala = "2.12" },
			"python":      func(m *manifest.Manifest) { m.Python = "3.12.1" },
			"platform":    func(m *manifest.Manifest) { m.Platform = "linux/arm64" },
			"glibc":       func(m *manifest.Manifest) { m.Glibc = "2.28" },
			"format":      func(m *manifest.Manifest) { m.Format = formats.Venv },
			"interpreter": func(m *manifest.Manifest) { m.Interpreter = "/opt/python" },
			"image":       func(m *manifest.Manifest) { m.Image.Ref = "mirror/spark:4.1.2" },
			"target":      func(m *manifest.Manifest) { m.Target = "livy" },
			"imports":     func(m *manifest.Manifest) { m.Imports = []string{"plugin"} },
			"checks": func(m *manifest.Manifest) {
				m.Checks = append(m.Checks, manifest.Check{Name: "test", Status: manifest.Passed})
			},
		} {
			dir := publishtest.Folder(t, 1, 100, func(_ string, m *manifest.Manifest) { edit(m) })
			release := publishtest.RoundTrip(t, dir, store)
			if other, taken := seen[release.URL]; taken {
				t.Errorf("changing %s and changing %s give one release", name, other)
			}
			seen[release.URL] = name
		}
		rerun := publishtest.Folder(t, 1, 100, func(_ string, m *manifest.Manifest) {
			m.Checks[0].Detail, m.Notes = "in 3 s", []string{"the pins were obeyed"}
		})
		again, err := publish.Upload(t.Context(), rerun, store, progress.Silent{})
		if err != nil || seen[again.URL] != "nothing" {
			t.Errorf("another run of one build is %s: %v", again.URL, err)
		}
	}
}

func TestAReleaseWhoseIDHashesOnlyItsFilesIsStillReadAndPromoted(t *testing.T) {
	dir, store := publishtest.Folder(t, 1, 100), t.TempDir()
	release := publishtest.RoundTrip(t, dir, store)
	identity := fmt.Sprintf("%q\n", release.Manifest.Image.Digest)
	for _, file := range release.Manifest.Files {
		identity += fmt.Sprintf("%q %q %q\n", file.Role, file.Name, file.SHA256)
	}
	earlier := filepath.Join(store, "releases", fmt.Sprintf("%.8x", sha256.Sum256([]byte(identity))))
	must(t, os.Rename(filepath.Dir(pathOf(t, release.URL)), earlier))

	back := t.TempDir()
	must(t, publish.Download(t.Context(), "file://"+earlier, back, progress.Silent{}))
	publishtest.RoundTrip(t, back, t.TempDir())
	publishtest.RoundTrip(t, back, store)
	if !publishtest.WholeOrAbsent(t, "file://"+earlier) {
		t.Error("the earlier release is gone")
	}
}
