package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestConcurrentLockRunsAllKeepTheirSections(t *testing.T) {
	p := newVenvProject(t, map[string]string{"requirements.txt": "alpha\n"})
	links, images := t.TempDir(), make([]string, 8)
	for i := range images {
		link := filepath.Join(links, fmt.Sprint("image-", i))
		noError(t, os.Symlink(strings.TrimPrefix(testenv.Image(t, "spark4"), "oci:"), link))
		images[i] = "oci:" + link
	}
	// Runs lose a section only if they end together, so one round may prove nothing.
	for round := range 3 {
		noError(t, os.RemoveAll(filepath.Join(p.dir, manifest.LockName)))
		results := make([]testenv.Result, len(images))
		var all sync.WaitGroup
		for i, image := range images {
			all.Go(func() { results[i] = testenv.Sparkpack(t, p.dir, p.env, p.args("lock", "--image", image)...) })
		}
		all.Wait()
		lock := testenv.ReadFile(t, p.dir, manifest.LockName)
		for i, image := range images {
			if results[i].Status != 0 || !strings.Contains(lock, fmt.Sprintf("image = %q", image)) {
				t.Fatalf("round %d: of %d sections, none is for %s:\n%s", round, strings.Count(lock, "[[build]]"), image, results[i])
			}
		}
	}
}
