package inventory

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

const site = "lib/python3.12/site-packages/"

type prefix struct {
	*testing.T
	dir string
}

func newPrefix(t *testing.T) prefix { return prefix{t, t.TempDir()} }

func (p prefix) write(name, text string) {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		p.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		p.Fatal(err)
	}
}

// wheel installs a distribution, and lists its files relative to the prefix.
func (p prefix) wheel(name, version, installer string, files ...string) (installed []string) {
	info := strings.ReplaceAll(name, "-", "_") + "-" + version + ".dist-info/"
	files = append(files, info+"METADATA", info+"INSTALLER")
	for _, file := range files {
		p.write(site+file, "x")
		installed = append(installed, site+file)
	}
	p.write(site+info+"METADATA", "Name: "+name+"\r\nVersion: "+version+"\r\nLicense-Expression: MIT\r\n\r\nName: not a header\n")
	p.write(site+info+"INSTALLER", installer)
	p.write(site+info+"RECORD", strings.Join(files, ",,\n")+",,\n../../../../outside,,\n")
	return installed
}

func (p prefix) conda(name, version string, depends, files []string) {
	var paths []map[string]any
	for _, file := range files {
		data, _ := os.ReadFile(filepath.Join(p.dir, file))
		paths = append(paths, map[string]any{"_path": file, "sha256": fmt.Sprintf("%x", sha256.Sum256(data)), "size_in_bytes": len(data)})
	}
	record, _ := json.Marshal(map[string]any{
		"name": name, "version": version, "depends": depends, "files": files, "paths_data": map[string]any{"paths": paths},
		"channel": "https://user:word@mirror.example/t/token/team/linux-64", "subdir": "linux-64",
	})
	p.write("conda-meta/"+name+"-"+version+"-0.json", string(record))
}

func (p prefix) read() *Inventory {
	inv, err := Read(p.dir)
	if err != nil {
		p.Fatal(err)
	}
	return inv
}

func TestModulesThatStandForADistribution(t *testing.T) {
	for name, c := range map[string]struct{ files, want string }{
		"scikit-learn":         {"sklearn/__init__.py sklearn/svm/__init__.py scikit_learn.libs/libgomp-1.so.1", "sklearn"},
		"PyYAML":               {"yaml/__init__.py _yaml/__init__.py", "yaml"},
		"synapseml":            {"synapse/ml/a/__init__.py synapse/ml/b/__init__.py synapse/ml/c/__init__.py synapse/ml/d/__init__.py", "synapse.ml"},
		"google-cloud-storage": {"google/cloud/storage/__init__.py google/cloud/_storage/__init__.py", "google.cloud.storage"},
		"torch":                {"torch/__init__.py torchgen/__init__.py functorch/__init__.py", "torch"},
		"sloppy":               {"thing/__init__.py tests/__init__.py docs/conf.py setup.py", "thing"},
		"ujson":                {"ujson.cpython-312-x86_64-linux-gnu.so", "ujson"},
		"jaraco.context":       {"jaraco/context.py", "jaraco.context"},
		"generated":            {"api/a_pb2.py api/b_pb2.py api/c_pb2.py api/c_grpc.py", "api"},
		"bindings":             {"_bindings/__init__.py", "_bindings"},
		"nvidia-cublas":        {"nvidia/cublas/lib/libcublas.so nvidia/cublas/lib/libcublas.so.12", ""},
		"types-requests":       {"requests-stubs/__init__.pyi", ""},
		"psycopg-binary":       {"psycopg_binary/__init__.py", ""},
	} {
		p := newPrefix(t)
		p.wheel(name, "1.0", "uv", strings.Fields(c.files)...)
		if got := strings.Join(p.read().Find(name).Modules, " "); got != c.want {
			t.Errorf("%s has modules %q, expected %q", name, got, c.want)
		}
	}
}

func TestACondaLinkAddsNothingToItsPackagesSize(t *testing.T) {
	p := newPrefix(t)
	p.write("conda-meta/blas-1-0.json", `{"name": "blas", "version": "1", "files": ["lib/libblas.so.3", "lib/libblas.so"], "paths_data": {"paths": [
		{"_path": "lib/libblas.so.3", "path_type": "hardlink", "size_in_bytes": 40}, {"_path": "lib/libblas.so", "path_type": "softlink", "size_in_bytes": 40}]}}`)
	if size := p.read().Packages[0].Size; size != 40 {
		t.Errorf("the size is %d", size)
	}
}

func TestAFolderThatAPthFileAddsIsARoot(t *testing.T) {
	p := newPrefix(t)
	p.wheel("rerun-sdk", "1.0", "uv", "rerun_sdk/rerun/__init__.py", "rerun_sdk.pth")
	p.write(site+"rerun_sdk.pth", "rerun_sdk\n")
	if got := p.read().Packages[0].Modules; !slices.Equal(got, []string{"rerun"}) {
		t.Errorf("modules are %v", got)
	}
}

func TestWhatIsReallyInstalledIsListedOnce(t *testing.T) {
	p := newPrefix(t)
	p.conda("python", "3.12.4", nil, nil)
	p.conda("pyarrow", "20", []string{"pyarrow-core 20 *", "python"}, nil)
	p.conda("pyarrow-core", "20", nil, p.wheel("pyarrow", "20", "conda", "pyarrow/__init__.py"))
	p.conda("built-by-pip", "1", nil, p.wheel("built-by-pip", "1", "pip", "built.py"))
	p.conda("six", "1.15", nil, p.wheel("six", "1.15", "conda", "six.py"))
	if err := os.RemoveAll(filepath.Join(p.dir, site, "six-1.15.dist-info")); err != nil {
		t.Fatal(err)
	}
	p.wheel("six", "1.17", "uv", "six.py")
	p.conda("idna", "3.7", nil, p.wheel("idna", "3.7", "conda", "idna/__init__.py"))
	p.wheel("idna", "3.7", "uv", "idna/__init__.py")
	if err := os.Symlink("python3.12", filepath.Join(p.dir, "lib/python3.1")); err != nil {
		t.Fatal(err)
	}

	inv := p.read()
	var got []string
	for _, pkg := range inv.Packages {
		got = append(got, fmt.Sprint(pkg.Name, " ", pkg.Version, " ", pkg.Source, " ", pkg.Modules))
		if pkg.Source == manifest.SourceConda && pkg.Channel != "team" {
			t.Errorf("%s has channel %q", pkg.Name, pkg.Channel)
		}
	}
	want := []string{
		"built-by-pip 1 conda [built]", "idna 3.7 pypi [idna]", "pyarrow 20 conda [pyarrow]", "pyarrow-core 20 conda [pyarrow]",
		"python 3.12.4 conda []", "six 1.17 pypi [six]",
	}
	if !slices.Equal(got, want) || inv.Python != "3.12.4" || inv.SitePackages+"/" != site {
		t.Errorf("got %q, Python %s in %s", got, inv.Python, inv.SitePackages)
	}
}

func TestTwoOwnersOfOneFile(t *testing.T) {
	p := newPrefix(t)
	p.wheel("one", "1", "uv", "shared/core.py", "shared/__init__.py", "tests/util.py")
	p.wheel("two", "1", "uv", "shared/core.py", "shared/__init__.py")
	p.wheel("sloppy", "1", "uv", "sloppy.py", "tests/util.py")
	inv := p.read()
	moved := inv.Locate("/any/where/" + site + "shared/core.py")
	if file, owners := inv.Clash([]string{moved}, ""); file != site+"shared/core.py" || !slices.Equal(owners, []string{"one", "two"}) {
		t.Errorf("the clash is %s of %v", file, owners)
	}
	if file, _ := inv.Clash(nil, "sloppy"); file != "" {
		t.Errorf("a stray test file is blamed: %s", file)
	}
	if (*Inventory)(nil).Owners("x") != nil {
		t.Error("no inventory has owners")
	}
}

func TestEditableInstallsAreNamed(t *testing.T) {
	p := newPrefix(t)
	p.wheel("mine", "1", "uv")
	p.write(site+"mine-1.dist-info/direct_url.json", `{"dir_info": {"editable": true}}`)
	p.write(site+"older.egg-link", "/src/older")
	if got := p.read().Editable; !slices.Equal(got, []string{"mine", "older"}) {
		t.Errorf("editable: %v", got)
	}
}
