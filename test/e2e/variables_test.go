package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// copyingBackend builds a package by handing over the wheel that lies in its folder.
const copyingBackend = `import glob, shutil

def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    name = glob.glob("*.whl")[0]
    shutil.copy(name, wheel_directory)
    return name
`

// sourcePackage writes a package that builds with no index. More of its pyproject.toml may follow the dependencies.
func sourcePackage(t *testing.T, dir, name, more string, requires ...string) {
	t.Helper()
	list := ""
	for _, requirement := range requires {
		list += fmt.Sprintf("%q,", requirement)
	}
	testenv.Write(t, dir, map[string]string{"backend.py": copyingBackend, "pyproject.toml": fmt.Sprintf(
		"[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"+
			"[project]\nname = %q\nversion = '1.0'\ndependencies = [%s]\n%s", name, list, more)})
	testenv.Wheel(t, dir, name, "1.0", map[string]string{name + ".py": ""}, requires...)
}

func TestNoVariablesValueIsStored(t *testing.T) {
	const mark = "zq7" // is in every value, and shorter than anything that counts as a secret
	server := testenv.NewIndex(t, false)
	for name, folder := range map[string]string{"plain": "zq7", "whole": "zq7", "encoded": "zq7 é", "unnamed": "zq7 é", "inner": "zq7"} {
		testenv.Write(t, server.Dir, map[string]string{folder + "/.keep": ""})
		testenv.Wheel(t, filepath.Join(server.Dir, folder), name, "1.0", map[string]string{name + ".py": ""})
	}
	for _, name := range []string{"cloned", "wholegit"} {
		source := t.TempDir()
		sourcePackage(t, filepath.Join(source, "sub"), name, "")
		testenv.Exec(t, source, "sh", "-ec", `git init -q -b zq7-branch . && git add . && git -c user.name=t -c user.email=t@localhost commit -qm first
			git tag other && git clone -q --bare . "$0" && git -C "$0" update-server-info`, filepath.Join(server.Dir, "zq7", name+".git"))
	}
	files := server.URL + "/files/"
	dir := testenv.Files(t, map[string]string{"requirements.txt": strings.Join([]string{
		"--index-url " + server.Simple(),
		"plain @ " + files + "${ENTITLEMENT}/plain-1.0-py3-none-any.whl",
		"${WHOLE}",
		"encoded @ " + files + "${ENCODED}/encoded-1.0-py3-none-any.whl",
		files + "${RAW}/unnamed-1.0-py3-none-any.whl",
		"cloned @ git+" + files + "${ENTITLEMENT}/cloned.git@${BRANCH}#subdirectory=sub",
		"wholegit @ ${WHOLE_GIT}",
		"./libs/${FLAVOUR}/local",
	}, "\n")})
	sourcePackage(t, filepath.Join(dir, "libs", "zq7", "local"), "local", "[tool.uv.sources]\nsibling = {path = '../sibling'}\n",
		"sibling", "inner @ "+files+"${ENTITLEMENT}/inner-1.0-py3-none-any.whl")
	sourcePackage(t, filepath.Join(dir, "libs", "zq7", "sibling"), "sibling", "")
	env := []string{
		"ENTITLEMENT=zq7", "ENCODED=zq7%20%c3%a9", "RAW=zq7%20é", "BRANCH=zq7-branch", "FLAVOUR=zq7",
		"WHOLE=" + strings.Replace(files, "://", "://ci:zq7-password@", 1) + "zq7/whole-1.0-py3-none-any.whl",
		"WHOLE_GIT=git+" + files + "zq7/wholegit.git@zq7-branch#subdirectory=sub",
	}

	pins := lockedWheels(t, dir, env...)
	lock := testenv.ReadFile(t, dir, manifest.LockName)
	if len(pins) != 9 || len(pins["cloned"].Revision) != 40 || strings.Contains(lock, mark) {
		t.Fatalf("the lock is:\n%s", lock)
	}

	// The entitlement is replaced, and the old one stops working. The lock still holds.
	if err := os.Rename(filepath.Join(server.Dir, "zq7"), filepath.Join(server.Dir, "zq7-new")); err != nil {
		t.Fatal(err)
	}
	for i := range env {
		env[i] = strings.NewReplacer("ENTITLEMENT=zq7", "ENTITLEMENT=zq7-new", "/zq7/", "/zq7-new/").Replace(env[i])
	}
	run := inVenv(t, dir, env, "build").MustBeGreen()
	for name := range pins {
		if run.Version(name) != "1.0" {
			t.Errorf("%s is not shipped", name)
		}
	}
	if !run.Package("whole").Direct || !run.Package("local").Direct || run.Package("inner").Direct {
		t.Errorf("the wrong packages are direct: %+v", run.Manifest.Packages)
	}
	for _, name := range []string{manifest.LockName, "manifest.json", manifest.SBOMName, manifest.ReportName} {
		if text := testenv.ReadFile(t, run.OutDir(), name); strings.Contains(text, mark) {
			t.Errorf("%s holds a value:\n%s", name, text)
		}
	}

	inVenv(t, dir, append(env, "BRANCH=other"), "build").MustBeRed(2, "out of date")
}
