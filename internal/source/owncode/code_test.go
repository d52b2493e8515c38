package owncode

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func tree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLayouts(t *testing.T) {
	key := "-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat("A", 64)
	for name, test := range map[string]struct {
		files   map[string]string
		pyFiles []string
		want    string
	}{
		"a package":       {map[string]string{"a/pkg/__init__.py": "", "a/pkg/data.csv": ""}, []string{"a/pkg/"}, "pkg/__init__.py pkg/data.csv"},
		"a source folder": {map[string]string{"src/pkg/__init__.py": "", "src/one.py": ""}, []string{"src"}, "one.py pkg/__init__.py"},
		"src as a package": {
			map[string]string{"src/__init__.py": "", "src/one.py": "", "app.py": "from src.one import x"}, []string{"src"}, "src/__init__.py src/one.py",
		},
		"a namespace":           {map[string]string{"acme/tools/x.py": ""}, []string{"acme"}, "acme/tools/x.py"},
		"a root by its imports": {map[string]string{"code/tools/x.py": "", "app.py": "import os, tools.x"}, []string{"code"}, "tools/x.py"},
		"the whole project": {map[string]string{
			"pkg/__init__.py": "", "pkg/.env": "", "pkg/server.pem": key, "pkg/ca.pem": "public", "pkg/__pycache__/x.pyc": "", ".git/hooks/x.py": "",
			"env/pyvenv.cfg": "", "env/x.py": "", "data/big.csv": "", "README.md": "",
		}, []string{"."}, "app.py pkg/__init__.py pkg/ca.pem"},
		"what the app imports": {
			map[string]string{"app.py": "import first", "first.py": "def f():\n    from second import x", "src/second/x.py": "", "unused.py": ""},
			nil, "first.py second/x.py",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"app.py": ""}
			maps.Copy(files, test.files)
			tree(t, files)
			code, err := Collect(t.Context(), ".", test.pyFiles, []string{"app.py"})
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(slices.Sorted(maps.Keys(code.Files)), " "); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestTwoFilesCannotShareAName(t *testing.T) {
	tree(t, map[string]string{"a/util.py": "1", "b/util.py": "2"})
	if _, err := Collect(t.Context(), ".", []string{"a/util.py", "b/util.py"}, nil); err == nil || !strings.Contains(err.Error(), "both") {
		t.Error(err)
	}
}

func TestTheAppIsTheScriptThatStartsSparkAndThatNothingImports(t *testing.T) {
	const session = "spark = SparkSession \\\n  .builder.getOrCreate()"
	tree(t, map[string]string{"main.py": "from session import spark", "session.py": session, "test_main.py": session, "check.py": session, "plot.py": "# SparkSession.builder"})
	if got := FindApps(".", "check.py"); !slices.Equal(got, []string{"main.py"}) {
		t.Error(got)
	}
}

func TestObstaclesToAZip(t *testing.T) {
	const beside = "HERE = os.path.dirname(__file__)\n"
	tree(t, map[string]string{
		"src/native/__init__.py": "", "src/native/fast.cpython-311-x86_64-linux-gnu.so": "",
		"src/opens/__init__.py": beside + "open(HERE + '/sql/a.sql')", "src/opens/sql/a.sql": "",
		"src/nodata/__init__.py": beside, "src/nodata/py.typed": "",
		"src/resources/__init__.py": "pkgutil.get_data(__name__, 'a.sql')", "src/resources/a.sql": "",
	})
	code, err := Collect(t.Context(), ".", []string{"src"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := code.Obstacles(); len(got) != 2 || got[0].Top != "native" || got[1].Top != "opens" || !got[1].Certain {
		t.Errorf("%+v", got)
	}
}
