package smoke

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/check/audit/audittest"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestOneRunNamesEveryFailureAndItsLine(t *testing.T) {
	e := testenv.Executor(t, testenv.Image(t, "spark4"), "builtin")
	dir := testenv.Files(t, map[string]string{"app.py": "import sound\nimport helper\nimport columns\nfrom sound import misspelt\n"})
	audittest.Zip(t, filepath.Join(dir, "code.zip"), map[string]string{
		"sound.py":   "",
		"crashes.py": "import ctypes\nctypes.string_at(0)\n",
		"second.py":  "import sys\nassert 'sound' in sys.modules, 'sound must come first'\n",
		"writes.py":  "import os\nos.makedirs(os.path.expanduser('~/.cache'))\n",
		"helper.py":  "\nimport absent\n",
		"columns.py": "from pyspark.sql.functions import col\nKEY = col('key')\n",
	})
	m := &manifest.Manifest{Format: formats.PyFiles, Platform: e.Platform, Python: e.PythonVersion, Interpreter: e.Python, Image: manifest.Image{Digest: e.Digest}}
	for name, role := range map[string]manifest.Role{"code.zip": manifest.RolePyFiles, "app.py": manifest.RoleApp} {
		file, err := manifest.Describe(role, filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		m.Files = append(m.Files, file)
	}
	for i, name := range []string{"crashes", "sound", "second", "writes"} {
		m.Packages = append(m.Packages, manifest.Package{Name: name, Direct: true, Modules: []string{name}, Where: fault.Location{File: "requirements.txt", Line: i + 1}})
	}
	if err := snippet.Write(dir, m); err != nil {
		t.Fatal(err)
	}
	verdict, err := Run(t.Context(), Request{Executor: e, Dir: dir, Manifest: m, Timeout: time.Minute, Scratch: t.TempDir(), Stage: progress.Silent{}})
	if err != nil {
		t.Fatal(err)
	}
	m = m.With(verdict.Checks, verdict.Remarks)

	said := ""
	for _, check := range m.Checks {
		said += fmt.Sprintln(check.Name, check.Status, check.Where, check.Detail)
	}
	for _, warning := range m.Warnings {
		said += fmt.Sprintln("warning", warning.Where, warning.Text)
	}
	for _, want := range []string{
		"spark passed", "isolation passed", "tls roots passed",
		"imports failed requirements.txt:1 `import crashes` crashed Python with SIGSEGV",
		"imports failed requirements.txt:3 `import second` fails when it comes first: AssertionError",
		"imports failed requirements.txt:4 `import writes` fails: it writes to its own folder or the home folder",
		"job failed helper.py:2 `import absent` fails: ModuleNotFoundError",
		"job failed app.py:4 `from sound import misspelt` fails",
		"warning app.py:3 columns uses Spark as it loads",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("no check says %q", want)
		}
	}
	if t.Failed() || len(m.Failures()) != 5 || m.Verified() {
		t.Fatalf("the checks:\n%s", said)
	}
}
