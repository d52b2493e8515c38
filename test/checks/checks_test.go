//go:build slow

// Package checks builds and verifies broken environments. Each test also shows, without sparkpack, that
// the fault which it catches is real.
package checks

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// variant is the spark4 image with some more files.
func variant(t *testing.T, name string, files map[string]string) string {
	return "oci:" + testenv.Part(t, "image-checks-"+name, func(dir string) error {
		recipe := testenv.ImageRecipe(t, "spark4")
		recipe.Layers = append(recipe.Layers, testenv.FilesLayer(t, files))
		recipe.Write(t, dir)
		return nil
	})
}

func verify(t *testing.T, path, image string, args ...string) testenv.Run {
	t.Helper()
	return testenv.Command(t, t.TempDir(), nil, append([]string{"verify", path, "--image", testenv.Image(t, image), "--runtime", "builtin"}, args...)...)
}

// blames fails unless one error is at the line (or anywhere, for "") and says all the words.
func blames(t *testing.T, run testenv.Run, where string, words ...string) {
	t.Helper()
	if !slices.ContainsFunc(run.Errors, func(e *fault.Error) bool {
		return strings.HasSuffix(e.Where.String(), where) && e.Fix != "" &&
			!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.Cause+"\n"+e.Fix, word) })
	}) {
		t.Fatalf("no error at %q says %q:\n%s", where, words, run.Stderr)
	}
}

// really runs a script in a new container of the image, with dir at /sparkpack/in, and expects the words.
func really(t *testing.T, image, dir, script string, words ...string) {
	t.Helper()
	mustSay(t, testenv.RunIn(t, image, map[string]string{"in": dir}, "cd /tmp; exec 2>&1\n"+script), words...)
}

func mustSay(t *testing.T, result testenv.Result, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(result.Stdout, word) {
			t.Errorf("nothing said %q:\n%s", word, result)
		}
	}
}

// project is a folder whose requirements.txt lists tiny wheels, in the order that they are added.
type project struct {
	t            *testing.T
	dir          string
	requirements string
}

func newProject(t *testing.T, files map[string]string) *project {
	return &project{t: t, dir: testenv.Files(t, files)}
}

func (p *project) require(line string) {
	p.requirements += line + "\n"
	testenv.Write(p.t, p.dir, map[string]string{"requirements.txt": p.requirements})
}

func (p *project) wheel(name string, files map[string]string) {
	p.require("./wheels/" + filepath.Base(testenv.Wheel(p.t, filepath.Join(p.dir, "wheels"), name, "1.0", files)))
}

// install is a script that unpacks the project's wheels onto PYTHONPATH.
const install = "for wheel in /sparkpack/in/wheels/*.whl; do python3 -m zipfile -e $wheel site; done; export PYTHONPATH=/tmp/site\n"

const plainSubmit = "spark-submit --master 'local[1]' " + testenv.QuickSpark
