package e2e_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/lockfile"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// inVenv runs a command on the project in dir, in the format that installs quickest.
func inVenv(t *testing.T, dir string, env []string, args ...string) testenv.Run {
	t.Helper()
	return testenv.Command(t, dir, env, append(args, "--image", testenv.Image(t, "spark4"), "--runtime", "builtin", "--format", "venv")...)
}

// lockedWheels runs `sparkpack lock`, and gives the pins by name.
func lockedWheels(t *testing.T, dir string, env ...string) map[string]lockfile.Wheel {
	t.Helper()
	if run := inVenv(t, dir, env, "lock"); run.Status != 0 {
		t.Fatal(run.Result)
	}
	file, err := lockfile.Read(filepath.Join(dir, manifest.LockName))
	if err != nil {
		t.Fatal(err)
	}
	pins := map[string]lockfile.Wheel{}
	for _, pin := range file.Builds[0].Wheels {
		pins[pin.Name] = pin
	}
	return pins
}

func TestPoetryAlternativesLockWhatPoetryWould(t *testing.T) {
	index := testenv.NewIndex(t, false)
	for _, name := range []string{"descending", "gapped", "endless", "exact", "elsewhere"} {
		for _, version := range []string{"1.2.5", "1.200", "2.5"} {
			index.Add(t, name, version)
		}
	}
	index.Add(t, "holder", "1.0", "endless<2", "elsewhere")
	index.Add(t, "insister", "1.0", "gapped>=2")
	project := fmt.Sprintf(`[[tool.poetry.source]]
name = "team"
url = %q
[tool.poetry.dependencies]
python = "~2.7 || ^3.9"
holder = "*"
descending = "^2 || ^1"
gapped = "^1 || ^3"
endless = "~1.2 || ^2"
exact = "1.2.5 || 7.0"
elsewhere = {version = "^1 || ^3", platform = "win32"}
`, index.Simple())
	dir := testenv.Files(t, map[string]string{"pyproject.toml": project})
	pins := lockedWheels(t, dir)
	for name, want := range map[string]string{"descending": "2.5", "gapped": "1.200", "endless": "1.2.5", "exact": "1.2.5", "elsewhere": "2.5"} {
		if got := pins[name].Version; got != want {
			t.Errorf("%s is locked at %q, expected %s", name, got, want)
		}
	}

	testenv.Write(t, dir, map[string]string{"pyproject.toml": project + "insister = '*'\n"})
	inVenv(t, dir, nil, "lock").MustBeRed(1, "insister", "gapped, each of these was tried: >=3,<4 || >=1,<2")
}
