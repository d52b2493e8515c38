package owncode

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/source/checkout"
)

// tree makes the files in a new working folder. A text that starts with "-> " is a link. With a .gitignore, it is a git checkout.
func tree(t *testing.T, files map[string]string) *checkout.Reader {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "project")
	must(t, os.Mkdir(dir, 0o755))
	t.Chdir(dir)
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(text), 0o644))
		}
	}
	if _, ok := files[".gitignore"]; ok {
		must(t, exec.Command("git", "init", "--quiet").Run())
	}
	return checkout.NewReader(".", t.TempDir())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(code Code) string { return strings.Join(code.names(), " ") }

func paths(omissions []checkout.Omission) string {
	var all []string
	for _, omission := range omissions {
		all = append(all, omission.Path)
	}
	return strings.Join(all, " ")
}

func TestWhatShips(t *testing.T) {
	type files = map[string]string
	key := "-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat("A", 64)
	for name, test := range map[string]struct {
		files          files
		pyFiles, named []string
		want, omitted  string
	}{
		"a package": {
			files: files{"a/pkg/__init__.py": "", "a/pkg/data.csv": ""}, pyFiles: []string{"a/pkg/"}, want: "pkg/__init__.py pkg/data.csv",
		},
		"a source folder": {
			files: files{"src/pkg/__init__.py": "", "src/one.py": ""}, pyFiles: []string{"src"}, want: "one.py pkg/__init__.py",
		},
		"src as a package": {
			files:   files{"src/__init__.py": "", "src/one.py": "", "app.py": "from src.one import x"},
			pyFiles: []string{"src"}, want: "src/__init__.py src/one.py",
		},
		"a namespace": {files: files{"acme/tools/x.py": ""}, pyFiles: []string{"acme"}, want: "acme/tools/x.py"},
		"a root by its imports": {
			files: files{"code/tools/x.py": "", "app.py": "import os, tools.x"}, pyFiles: []string{"code"}, want: "tools/x.py",
		},
		"the whole project": {
			files: files{
				"pkg/__init__.py": "", "pkg/.env": "", "pkg/server.pem": key, "pkg/ca.pem": "public", "pkg/__pycache__/x.pyc": "",
				".git/hooks/x.py": "", "env/pyvenv.cfg": "", "env/x.py": "", "data/big.csv": "", "README.md": "", ".env": "",
			},
			pyFiles: []string{"."}, want: "app.py pkg/__init__.py pkg/ca.pem", omitted: "pkg/.env pkg/server.pem",
		},
		"what the app imports": {
			files: files{"app.py": "import first", "first.py": "def f():\n    from second import x", "src/second/x.py": "", "unused.py": ""},
			want:  "first.py second/x.py",
		},
		"imports over several lines, and by name": {
			files: files{
				"app.py":   "from lib import (  # why\n  a,\n  b as c,\n)\nimport os, \\\n  last\nimportlib.import_module('late.x')",
				"lib/b.py": "", "last.py": "", "late/x.py": "",
			},
			want: "last.py late/x.py lib/b.py",
		},
		"a folder named like a standard module": {
			files: files{"app.py": "import csv\nfrom csv import reader", "csv/reader.py": "", "csv/customers.csv": "", "src/json/__init__.py": ""},
		},
		"a folder that lacks the imported module": {files: files{"app.py": "import yaml", "yaml/convert.py": "", "yaml/secrets.yaml": ""}},
		"a package in src before a bare folder": {
			files: files{"app.py": "import etl.run", "etl/run.py": "", "etl/dump.csv": "", "src/etl/__init__.py": ""}, want: "etl/__init__.py",
		},
		"ignored data, and a link out of the repository": {
			files: files{
				".gitignore": "prod.yaml\nscratch/\n", "app.py": "import config", "config/__init__.py": "", "config/base.yaml": "",
				"config/prod.yaml": "", "config/scratch/x.py": "", "config/cloud": "-> ../../home", "../home/credentials": "",
			},
			want: "config/__init__.py config/base.yaml", omitted: "config/cloud config/prod.yaml config/scratch",
		},
		"links within the repository": {
			files: files{
				".gitignore": "/private/\n", "app.py": "import pkg", "pkg/__init__.py": "", "shared/a.sql": "", "private/b.txt": "", ".aws/config": "",
				"pkg/sql": "-> ../shared", "pkg/b.txt": "-> ../private/b.txt", "pkg/cloud": "-> ../.aws", "pkg/history": "-> ../.git", "pkg/all": "-> /",
			},
			want: "pkg/__init__.py pkg/sql/a.sql", omitted: "pkg/all pkg/b.txt pkg/cloud pkg/history",
		},
		"ignored modules that the job imports": {
			files: files{
				".gitignore": "gen/\n*_pb2.py\nsecrets.py\n*.so\n", "app.py": "import pkg, secrets_of_nobody\nfrom gen.v1 import events_pb2",
				"gen/__init__.py": "", "gen/v1/events_pb2.py": "from . import common_pb2", "gen/v1/common_pb2.py": "", "gen/v1/other_pb2.py": "",
				"pkg/__init__.py": "import secrets\nfrom .fast import f", "pkg/secrets.py": "", "pkg/fast.cpython-311-x86_64-linux-gnu.so": "",
			},
			want:    "gen/__init__.py gen/v1/common_pb2.py gen/v1/events_pb2.py pkg/__init__.py pkg/fast.cpython-311-x86_64-linux-gnu.so",
			omitted: "gen/v1/other_pb2.py pkg/secrets.py",
		},
		"an imported package that is linked from outside": {
			files: files{"app.py": "import common.text", "common": "-> ../common", "../common/text.py": "", "../common/notes.txt": ""},
			want:  "common/text.py", omitted: "common/notes.txt",
		},
		"an ignored folder that is named": {
			files: files{".gitignore": "build/\n", "build/lib/pkg/__init__.py": "", "build/lib/pkg/a.txt": ""}, pyFiles: []string{"build/lib"},
			want: "pkg/__init__.py pkg/a.txt",
		},
		"named files": {
			files: files{
				".gitignore": "prod.yaml\nmodels/\n", "app.py": "import pkg", "src/pkg/__init__.py": "", "src/pkg/prod.yaml": "",
				"src/pkg/trust.p12": "", "src/pkg/defaults.env": "", "src/pkg/models/a.bin": "", "conf/map.json": "", "conf/prod.yaml": "",
			},
			named:   []string{"src/pkg/prod.yaml", "src/pkg/trust.p12", "src/pkg/models", "conf"},
			want:    "conf/map.json pkg/__init__.py pkg/models/a.bin pkg/prod.yaml pkg/trust.p12",
			omitted: "conf/prod.yaml src/pkg/defaults.env",
		},
	} {
		t.Run(name, func(t *testing.T) {
			all := files{"app.py": ""}
			maps.Copy(all, test.files)
			reader := tree(t, all)
			apps, err := reader.Files("app.py")
			must(t, err)
			code, omissions, err := Collect(Request{Reader: reader, Dir: ".", Apps: apps, PyFiles: test.pyFiles, Files: test.named})
			must(t, err)
			if names(code) != test.want || paths(omissions) != test.omitted {
				t.Errorf("shipped %q and omitted %q, want %q and %q", names(code), paths(omissions), test.want, test.omitted)
			}
		})
	}
}

func TestATrackedFileShipsAlthoughAPatternMatchesItAndANestedRepositoryIsAsked(t *testing.T) {
	reader := tree(t, map[string]string{
		".gitignore": "*.csv\n", "pkg/__init__.py": "", "pkg/tracked.csv": "", "pkg/local.csv": "",
		"pkg/vendor/.gitignore": "token.txt\n", "pkg/vendor/token.txt": "", "pkg/vendor/a.py": "",
	})
	must(t, exec.Command("sh", "-ec", "git add --force pkg/tracked.csv; git init --quiet pkg/vendor").Run())
	code, omissions, err := Collect(Request{Reader: reader, Dir: ".", PyFiles: []string{"pkg"}})
	must(t, err)
	if names(code) != "pkg/__init__.py pkg/tracked.csv pkg/vendor/.gitignore pkg/vendor/a.py" || paths(omissions) != "pkg/local.csv pkg/vendor/token.txt" {
		t.Errorf("shipped %q and omitted %q", names(code), paths(omissions))
	}
}

func TestACheckoutIsRefusedWhenGitCannotSayWhatItIgnores(t *testing.T) {
	reader := tree(t, map[string]string{".gitignore": "", "pkg/__init__.py": ""})
	t.Setenv("PATH", "")
	if _, _, err := Collect(Request{Reader: reader, Dir: ".", PyFiles: []string{"pkg"}}); err == nil || !strings.Contains(err.Error(), "git cannot say") {
		t.Error(err)
	}
}

func TestAPackagesSourceHasItsVersionAndOnlyTheIgnoredModulesThatAreImported(t *testing.T) {
	reader := tree(t, map[string]string{
		".gitignore": "dist/\n*_pb2.py\nprod.yaml\n", "pyproject.toml": "[tool.setuptools_scm]", "dist/old.whl": "",
		".git_archival.txt": "$Format:%H$", "scripts/run.py": "", "scripts/prod.yaml": "", "tests/a.py": "", "tests/prod.yaml": "",
		"src/etl/__init__.py": "from etl import a_pb2", "src/etl/a_pb2.py": "", "src/etl/b_pb2.py": "", "src/etl/prod.yaml": "",
	})
	must(t, exec.Command("sh", "-ec", "git add .; git -c user.name=t -c user.email=t@localhost commit -qm first; git tag v1.2.0").Run())
	code, omissions, err := PackageSource(Request{Reader: reader, Dir: "."})
	must(t, err)
	_, err = reader.Add("later.txt", strings.NewReader("another file"), false)
	must(t, err)
	if names(code) != ".git_archival.txt .gitignore pyproject.toml scripts/run.py src/etl/__init__.py src/etl/a_pb2.py tests/a.py" ||
		paths(omissions) != "src/etl/b_pb2.py src/etl/prod.yaml" || !strings.Contains(code.text(".git_archival.txt"), "describe-name: v1.2.0") {
		t.Errorf("staged %q and omitted %q, at:\n%s", names(code), paths(omissions), code.text(".git_archival.txt"))
	}
}

func TestAFileIsReadOnce(t *testing.T) {
	reader := tree(t, map[string]string{"app.py": "import first", "first.py": "", "second.py": ""})
	before, err := reader.Files("app.py")
	must(t, err)
	must(t, os.WriteFile("app.py", []byte("import second"), 0o644))
	after, err := reader.Files("app.py")
	must(t, err)
	code, _, err := Collect(Request{Reader: reader, Dir: ".", Apps: after})
	if err != nil || !slices.Equal(before, after) || names(code) != "first.py" {
		t.Errorf("%v, then %v, which ships %q: %v", before, after, names(code), err)
	}
}

func TestTwoFilesCannotShareAName(t *testing.T) {
	reader := tree(t, map[string]string{"a/util.py": "1", "b/util.py": "2"})
	if _, _, err := Collect(Request{Reader: reader, Dir: ".", PyFiles: []string{"a/util.py", "b/util.py"}}); err == nil || !strings.Contains(err.Error(), "both") {
		t.Error(err)
	}
}

func TestTheAppIsTheScriptThatStartsSparkAndThatNothingImports(t *testing.T) {
	const session = "spark = SparkSession \\\n  .builder.getOrCreate()"
	reader := tree(t, map[string]string{
		"main.py": "from session import spark", "session.py": session, "test_main.py": session, "check.py": session, "plot.py": "# SparkSession.builder",
	})
	if got := FindApps(reader, ".", "check.py"); len(got) != 1 || got[0].Path != "main.py" {
		t.Error(got)
	}
}

func TestOnlyCodeThatCannotRunFromAZipGoesInTheEnvironment(t *testing.T) {
	const beside = "HERE = os.path.dirname(__file__)\n"
	reader := tree(t, map[string]string{
		"src/native/__init__.py": "", "src/native/fast.cpython-311-x86_64-linux-gnu.so": "",
		"src/opens/__init__.py": beside + "open(HERE + '/sql/a.sql')", "src/opens/sql/a.sql": "",
		"src/nodata/__init__.py": beside, "src/nodata/py.typed": "",
		"src/resources/__init__.py": "pkgutil.get_data(__name__, 'a.sql')", "src/resources/a.sql": "",
	})
	code, _, err := Collect(Request{Reader: reader, Dir: ".", PyFiles: []string{"src"}})
	must(t, err)
	if got := code.Obstacles(); len(got) != 2 || got[0].Package != "native" || got[1].Package != "opens" || !got[1].Certain {
		t.Errorf("%+v", got)
	}
	placed := Place(code, Code{}, true)
	if !slices.Equal(placed.Embedded.Tops(), []string{"native", "opens"}) || !slices.Equal(placed.Zipped.Tops(), []string{"nodata", "resources"}) {
		t.Errorf("%+v", placed)
	}
	if placed := Place(code, Code{}, false); len(placed.Zipped.Files) != len(code.Files) {
		t.Errorf("with no environment: %+v", placed)
	}
}

func TestMoreFilesThanAZipCanHoldAreAnObstacle(t *testing.T) {
	code := Code{Files: map[string]checkout.File{}}
	for i := range maxZipEntries - 1 {
		code.Files[fmt.Sprintf("pkg/%d.txt", i)] = checkout.File{}
	}
	if got := code.Obstacles(); len(got) != 0 {
		t.Errorf("at the limit: %+v", got)
	}
	if code.Files["pkg/more/x.txt"] = (checkout.File{}); len(code.Obstacles()) != 1 {
		t.Error("no obstacle past the limit")
	}
}

func TestTheWheelReplacesFollowedCodeButNotNamedFiles(t *testing.T) {
	reader := tree(t, map[string]string{
		"app.py": "import etl", "etl/__init__.py": "", "etl/notes.txt": "", "etl/trust.p12": "", "wheel/etl/__init__.py": "built", "wheel/bin/run": "",
	})
	apps, _ := reader.Files("app.py")
	code, _, err := Collect(Request{Reader: reader, Dir: ".", Apps: apps, Files: []string{"etl/trust.p12"}})
	must(t, err)
	wheel, err := Installed("wheel")
	must(t, err)
	if placed := Place(code, wheel, true); names(placed.Zipped) != "etl/__init__.py etl/trust.p12" || placed.Zipped.text("etl/__init__.py") != "built" || placed.InstallPackage {
		t.Errorf("%+v", placed)
	}
	must(t, os.WriteFile("wheel/etl/__init__.py", []byte("from importlib.metadata import version"), 0o644))
	if placed := Place(code, wheel, true); names(placed.Zipped) != "" || names(placed.Embedded) != "etl/trust.p12" || !placed.InstallPackage {
		t.Errorf("%+v", placed)
	}
}

func TestAnInstalledPackageShadowsOnlyABareFolder(t *testing.T) {
	reader := tree(t, map[string]string{
		"app.py": "from kafka import producer\nimport redis, local, acme.tools", "kafka/producer.py": "", "redis/__init__.py": "",
		"local.py": "", "acme/tools.py": "",
	})
	apps, _ := reader.Files("app.py")
	code, _, err := Collect(Request{Reader: reader, Dir: ".", Apps: apps})
	must(t, err)
	installed := func(top string) bool { return top != "acme" }
	if got := names(code.Unshadowed([]string{"local"}, installed)); got != "acme/tools.py redis/__init__.py" {
		t.Error(got)
	}
}
