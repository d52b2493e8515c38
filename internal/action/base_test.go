package action

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/deliver/report"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

func TestAPullRequestRestoresOnlyItsOwnBaseBranchsBuild(t *testing.T) {
	s, _ := testStep(t)
	s.options.Cache, s.options.CacheDir, s.github.SHA = true, t.TempDir(), "1111111"
	keys := func() []string {
		outputs, err := os.ReadFile(os.Getenv("GITHUB_OUTPUT"))
		if err != nil || os.Remove(os.Getenv("GITHUB_OUTPUT")) != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(`sparkpack-manifest-\S*`).FindAllString(string(outputs), -1)
	}
	branches, saved := []string{"main", "release", "release-2"}, map[string]string{}
	for _, branch := range branches {
		s.github.Ref = "refs/heads/" + branch
		if err := s.keep(&report.Outcome{Manifest: &manifest.Manifest{}}); err != nil {
			t.Fatal(err)
		}
		saved[branch] = keys()[0]
	}
	for _, base := range branches {
		s.github.Ref = "refs/pull/1/merge"
		s.github.Event = map[string]any{"pull_request": map[string]any{"number": 1.0, "base": map[string]any{"ref": base, "sha": "1111111"}}}
		s.plan()
		prefixes := keys()
		if len(prefixes) != 3 {
			t.Fatalf("the keys are %v", prefixes)
		}
		for _, prefix := range prefixes {
			for branch, key := range saved {
				if strings.HasPrefix(key, prefix) != (branch == base) {
					t.Errorf("into %s: %s, against %s's %s", base, prefix, branch, key)
				}
			}
		}
	}
}
