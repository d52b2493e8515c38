//go:build slow

package faults_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/source/checkout"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// Each input is a sparse file, far larger than the memory that the refusal may use.
func TestInputPastALimitIsRefusedUnderACapOnMemoryAndTime(t *testing.T) {
	for _, test := range []struct {
		huge, words string
		args        []string
	}{
		{"requirements.txt", "64 MiB", nil},
		{"sparkpack.toml", "64 MiB", nil},
		{"sparkpack.lock", "64 MiB", nil},
		{"pkg/data.bin", fmt.Sprintf("%d GiB", checkout.MaxBytes>>30), []string{"--py-files", "pkg"}},
	} {
		t.Run(test.huge, func(t *testing.T) {
			dir := testenv.Files(t, map[string]string{"requirements.txt": "six\n", "pkg/__init__.py": "", test.huge: ""})
			must(t, os.Truncate(filepath.Join(dir, test.huge), 50<<30))
			capped := []string{"--data=536870912", "--cpu=10", testenv.Binary(t, "./cmd/sparkpack"), "build", "--cache-dir", t.TempDir()}
			cmd := exec.Command("prlimit", append(capped, test.args...)...)
			cmd.Dir = dir
			if said, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(said), test.words) {
				t.Errorf("%v:\n%s", cmd.ProcessState, said)
			}
		})
	}
}
