package e2e_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// lockedProject is a project with a sound lock, which a test then damages.
type lockedProject struct {
	t         *testing.T
	dir, lock string
	env       []string
}

func lockProject(t *testing.T, dir string, env ...string) *lockedProject {
	t.Helper()
	p := &lockedProject{t: t, dir: dir, env: env}
	p.run("lock").MustBeGreen()
	p.lock = testenv.ReadFile(t, dir, manifest.LockName)
	return p
}

func (p *lockedProject) run(command string) testenv.Run {
	p.t.Helper()
	return testenv.Command(p.t, p.dir, p.env, command, "--image", testenv.Image(p.t, "spark4"), "--runtime", "builtin")
}

var hashLine = regexp.MustCompile(`(?m)^hash(es)? = .*\n`)

// mustRefuse drops the "pin" or the "hash" of a package from the sound lock, and expects the build to name it.
func (p *lockedProject) mustRefuse(part, name string) {
	p.t.Helper()
	tables := strings.Split(p.lock, "\n\n")
	isPin := regexp.MustCompile(`name = "` + name + `"|file = "[\w-]+/` + name + `-\d`)
	i := slices.IndexFunc(tables, isPin.MatchString)
	if i < 0 {
		p.t.Fatalf("the lock has no %s:\n%s", name, p.lock)
	}
	if tables[i] = hashLine.ReplaceAllString(tables[i]+"\n", ""); part == "pin" {
		tables[i] = ""
	}
	testenv.Write(p.t, p.dir, map[string]string{manifest.LockName: strings.Join(tables, "\n\n")})
	p.run("build").MustBeRed(2, "no "+part+" for "+name, "sparkpack lock")
}

func (p *lockedProject) mustRepair() {
	p.t.Helper()
	p.run("lock").MustBeGreen()
	tables := func(lock string) []string { // conda's solver may order them another way
		return slices.Sorted(strings.SplitSeq(strings.TrimSpace(lock), "\n\n"))
	}
	if repaired := testenv.ReadFile(p.t, p.dir, manifest.LockName); !slices.Equal(tables(repaired), tables(p.lock)) {
		p.t.Fatalf("the repaired lock is:\n%s\nand was:\n%s", repaired, p.lock)
	}
}

func TestALockThatLostAWheelOrAHashIsRefusedAndRepaired(t *testing.T) {
	index := testenv.NewIndex(t, false)
	index.Add(t, "top", "1.0", "deep (>=1)", `on-linux; sys_platform == "linux"`, `on-windows; sys_platform == "win32"`,
		`top[fast]; extra == "all"`, `speedy; extra == 'fast'`, `unasked; extra == "docs"`, `top[docs]; os_name == "nt"`,
		"pyspark", "py4j", "overruled", "replaced<1", "corrected")
	index.Add(t, "corrected", "1.0", "imaginary")
	for _, name := range []string{"deep", "on-linux", "speedy", "replaced", "really-needed"} {
		index.Add(t, name, "1.0")
	}
	dir := testenv.Files(t, map[string]string{"sparkpack.toml": "format = 'venv'\n", "pyproject.toml": `
[project]
name = "job"
version = "1"
dependencies = ["top[all]", "pyspark", "linked", "for-mac; sys_platform == 'darwin'"]
[tool.uv]
find-links = ["links"]
override-dependencies = ["overruled; sys_platform == 'never'", "replaced==1.0"]
dependency-metadata = [{name = "corrected", version = "1.0", requires-dist = ["really-needed"]}]
`})
	testenv.Wheel(t, filepath.Join(dir, "links"), "linked", "1.0", map[string]string{"linked.py": ""})
	p := lockProject(t, dir, "UV_DEFAULT_INDEX="+index.Simple())
	for _, name := range []string{"top", "deep", "on-linux", "speedy", "replaced", "really-needed"} {
		p.mustRefuse("pin", name)
	}
	p.mustRepair()
	p.mustRefuse("hash", "linked")
	p.mustRefuse("hash", "deep")
	p.mustRepair()

	index.Close()
	p.run("build").MustBeGreen().MustShip(map[string]string{"speedy": "1.0", "unasked": ""})
	p.mustRefuse("pin", "deep")
}

func TestPinsFromPathsAndAddressesAreSoundUntilOneIsLost(t *testing.T) {
	index := testenv.NewIndex(t, false)
	index.Add(t, "under-path", "1.0")
	address := index.URL + "/files/" + filepath.Base(index.Add(t, "by-address", "1.0"))
	dir := testenv.Files(t, map[string]string{
		"sparkpack.toml": "format = 'venv'\n", "requirements.txt": address + "\n./by_path-1.0-py3-none-any.whl\n",
	})
	testenv.Wheel(t, dir, "by-path", "1.0", map[string]string{"by_path.py": ""}, "under-path")
	p := lockProject(t, dir, "UV_DEFAULT_INDEX="+index.Simple())
	p.run("build").MustBeGreen()
	p.mustRefuse("pin", "under-path")
	p.mustRefuse("hash", "by-address")

	without := regexp.MustCompile(`\[\[build.wheel\]\]\nname = "by-path"\n(.+\n)+`).ReplaceAllString(p.lock, "")
	testenv.Write(t, dir, map[string]string{manifest.LockName: without})
	p.run("build").MustBeRed(2, "requirements.txt:2", "no pin for by_path-1.0")
}

func TestALockThatLostACondaPackageIsRefusedAndAPatchedDependencyIsNot(t *testing.T) {
	index := testenv.NewIndex(t, false)
	index.AddConda(t, "team", "needed", "1.0")
	index.AddConda(t, "team", "asked", "1.0", "patched-away", "needed >=1", "__unix")
	listing := filepath.Join("team", "noarch", "repodata.json")
	patched := strings.Replace(testenv.ReadFile(t, index.Dir, listing), `"patched-away",`, "", 1)
	testenv.Write(t, index.Dir, map[string]string{listing: patched})
	p := lockProject(t, testenv.Files(t, map[string]string{
		"environment.yml": "channels: [" + index.URL + "/files/team, conda-forge]\ndependencies: [asked]\n",
	}))
	for _, name := range []string{"asked", "needed", "libzlib", "python"} {
		p.mustRefuse("pin", name)
	}
	p.mustRefuse("hash", "needed")
	p.mustRepair()

	index.Close()
	p.run("build").MustBeGreen()
	p.mustRefuse("pin", "needed")
}

// addJar publishes org.example:NAME:1 in a Maven repository.
func addJar(t *testing.T, repository, name, dependencies string) {
	t.Helper()
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	if _, err := archive.Create(name + ".txt"); err != nil || archive.Close() != nil {
		t.Fatal("cannot write the jar")
	}
	stem := fmt.Sprintf("org/example/%s/1/%[1]s-1", name)
	pom := "<project><modelVersion>4.0.0</modelVersion>" + artifact(name) + "<dependencies>" + dependencies + "</dependencies></project>"
	testenv.Write(t, repository, map[string]string{stem + ".jar": jar.String(), stem + ".pom": pom})
}

func artifact(name string) string {
	return "<groupId>org.example</groupId><artifactId>" + name + "</artifactId><version>1</version>"
}

func TestALockThatLostAJarIsRefusedAndAnExcludedJarIsNot(t *testing.T) {
	index := testenv.NewIndex(t, false)
	const exclusion = "<exclusions><exclusion><groupId>org.example</groupId><artifactId>excluded</artifactId></exclusion></exclusions>"
	addJar(t, index.Dir, "connector", "<dependency>"+artifact("client")+exclusion+"</dependency>")
	addJar(t, index.Dir, "client", "<dependency>"+artifact("excluded")+"</dependency>")
	addJar(t, index.Dir, "excluded", "")
	dir := testenv.Files(t, map[string]string{
		"app.py": "", "sparkpack.toml": "format = 'py-files'\npackages = ['org.example:connector:1']\n",
	})
	p := lockProject(t, dir, "DEFAULT_ARTIFACT_REPOSITORY="+index.URL+"/files/")
	p.mustRefuse("pin", "org.example:client")
	p.mustRefuse("hash", "org.example:connector")
	p.mustRepair()
	p.run("drift").MustBeGreen().MustShip(map[string]string{"org.example:client": "1", "org.example:excluded": ""}) // with no cached jars
}
