//go:build slow

package faults_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"io/fs"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/store/archive"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

// Every planted secret starts with this, so that one search finds any of them.
const planted = "pl4nted-"

func private(t *testing.T, secret, name string) *testenv.Index {
	t.Helper()
	index := testenv.NewIndex(t, true)
	index.Add(t, name, "1.0")
	index.RequirePassword(planted + secret)
	return index
}

func withLogin(address, secret string) string {
	return strings.Replace(address, "://", "://ci:"+secret+"@", 1)
}

// bundle is the test servers' own CA, after this machine's.
func bundle(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "company.pem")
	system, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	must(t, os.WriteFile(path, append(system, testenv.CompanyCA()...), 0o644))
	return path
}

func TestPrivateSourcesWorkAndNoSecretGetsOut(t *testing.T) {
	pipConf, uvToml, variable := private(t, "pip-conf", "by-pip-conf"), private(t, "uv-toml", "by-uv-toml"), private(t, "variable", "by-variable")
	inFile, conda, maven := private(t, "in-file", "by-file"), private(t, "condarc", "unused"), private(t, "maven", "unused")
	conda.AddConda(t, "team", "by-conda", "1.0")
	addJar(t, maven.Dir)
	git := private(t, "git", "unused")
	source := testenv.Files(t, map[string]string{"pyproject.toml": snoopProject, "backend.py": snoopBackend})
	testenv.Exec(t, source, "sh", "-ec", `git init -q . && git add . && git -c user.name=t -c user.email=t@localhost commit -qm first
		git clone -q --bare . "$0/snoop.git" && git -C "$0/snoop.git" update-server-info`, git.Dir)
	netrc := private(t, "netrc", "by-netrc")
	byName := func(address string) string { return strings.Replace(address, "127.0.0.1", "localhost", 1) }
	plainNetrc := httptest.NewServer(netrc) // netrc goes by host name, and the certificate is for 127.0.0.1 only
	defer plainNetrc.Close()

	home := testenv.Files(t, map[string]string{
		".config/pip/pip.conf": "[global]\nextra-index-url =\n    " + withLogin(pipConf.Simple(), planted+"pip-conf") + "\n",
		".config/uv/uv.toml":   "[[index]]\nurl = '" + withLogin(uvToml.Simple(), planted+"uv-toml") + "'\n",
		".condarc":             "custom_channels:\n  team: " + withLogin(conda.URL, planted+"condarc") + "/files\n",
		".netrc":               "machine localhost login ci password " + planted + "netrc\nmachine unrelated.invalid login me password " + planted + "unrelated\n",
		".m2/settings.xml": "<settings><servers><server><id>team</id><username>ci</username><password>${env.MAVEN_PASSWORD}</password></server></servers>" +
			"<profiles><profile><activation><activeByDefault>true</activeByDefault></activation><repositories><repository><id>team</id><url>" +
			maven.URL + "/files</url></repository></repositories></profile></profiles></settings>",
	})
	dir := testenv.Files(t, map[string]string{
		".git/config": "extraheader = " + planted + "checkout", ".env": "KEY=" + planted + "dotenv",
		"environment.yml": "channels: [team, conda-forge]\ndependencies:\n- by-conda\n- pip:\n" +
			"  - --extra-index-url " + withLogin(inFile.Simple(), "${INDEX_TOKEN}") + "\n  - --extra-index-url " + byName(plainNetrc.URL) + "/simple\n" +
			"  - by-pip-conf\n  - by-uv-toml\n  - by-variable\n  - by-file\n  - by-netrc\n" +
			"  - snoop @ git+" + withLogin(git.URL, "${GIT_TOKEN}") + "/files/snoop.git\n",
	})
	ca, cache := bundle(t), testenv.Cache(t)
	env := []string{
		"HOME=" + home, "XDG_CONFIG_HOME=", "SSL_CERT_FILE=" + ca, "GIT_SSL_CAINFO=" + ca,
		"UV_INDEX=team=" + variable.Simple(), "UV_INDEX_TEAM_USERNAME=ci", "UV_INDEX_TEAM_PASSWORD=" + planted + "variable",
		"INDEX_TOKEN=" + planted + "in-file", "GIT_TOKEN=" + planted + "git", "MAVEN_PASSWORD=" + planted + "maven",
		"GITHUB_TOKEN=" + planted + "workflow", "AWS_SECRET_ACCESS_KEY=" + planted + "cloud", "GITHUB_OUTPUT=" + filepath.Join(dir, "outputs"),
	}
	started, seen := time.Now(), watchProcessList(t)
	run := testenv.Command(t, dir, env, "build", "--image", testenv.Image(t, "spark4"), "--runtime", "builtin", "--packages", "com.example:team:1.0").MustBeGreen()
	run.MustShip(map[string]string{"by-pip-conf": "1.0", "by-uv-toml": "1.0", "by-variable": "1.0", "by-file": "1.0", "by-netrc": "1.0", "by-conda": "1.0", "snoop": "1.0", "com.example:team": "1.0"})

	testenv.Write(t, dir, map[string]string{"environment.yml": testenv.ReadFile(t, dir, "environment.yml") + "  - gone @ " + withLogin(inFile.URL, "${INDEX_TOKEN}") + "/files/gone-1-py3-none-any.whl\n"})
	red := testenv.Command(t, dir, env, "build", "--image", testenv.Image(t, "spark4"), "--runtime", "builtin")
	if red.Green() || strings.Contains(run.String()+red.String(), planted) {
		t.Errorf("a missing wheel was green, or a secret was printed:\n%s\n%s", run.Result, red.Result)
	}
	if line := seen.Load(); line != nil {
		t.Errorf("a process list showed %v", line)
	}
	for _, folder := range []string{run.OutDir(), run.OutDir() + ".failed", filepath.Join(cache, "stores"), filepath.Join(cache, "jars")} {
		mustHoldNoSecret(t, folder, started)
	}
}

const snoopProject = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n[project]\nname = 'snoop'\nversion = '1.0'\n"

// snoopBackend fails the build if its code is handed anything but the logins of the package sources.
const snoopBackend = `import os, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    handed = repr(os.environ) + open(os.environ["NETRC"]).read()
    for word in ("workflow", "cloud", "unrelated", "checkout", "dotenv"):
        assert "-".join(["pl4nted", word]) not in handed, word
    assert "GITHUB_OUTPUT" not in os.environ and not os.path.exists("/var/run/docker.sock")
    with zipfile.ZipFile(folder + "/snoop-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("snoop.py", "")
        wheel.writestr("snoop-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: snoop\nVersion: 1.0\n")
        wheel.writestr("snoop-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("snoop-1.0.dist-info/RECORD", "snoop.py,,\n")
    return "snoop-1.0-py3-none-any.whl"
`

func addJar(t *testing.T, repository string) {
	t.Helper()
	dir := filepath.Join(repository, "com/example/team/1.0")
	testenv.Write(t, dir, map[string]string{
		"team-1.0.pom": "<project><modelVersion>4.0.0</modelVersion><groupId>com.example</groupId><artifactId>team</artifactId><version>1.0</version></project>",
		"team.txt":     "a resource",
	})
	testenv.Exec(t, dir, "python3", "-m", "zipfile", "-c", "team-1.0.jar", "team.txt")
}

// watchProcessList looks at command lines until the test ends, and keeps one that shows a secret.
func watchProcessList(t *testing.T) *atomic.Value {
	seen := &atomic.Value{}
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, path := range lines {
				if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(planted)) {
					seen.Store(string(line))
				}
			}
		}
	}()
	return seen
}

// mustHoldNoSecret searches the files written since then, and inside the shipped archive.
func mustHoldNoSecret(t *testing.T, dir string, since time.Time) {
	t.Helper()
	search := func(name string, content io.Reader) {
		if data, _ := io.ReadAll(content); bytes.Contains(data, []byte(planted)) {
			at := bytes.Index(data, []byte(planted))
			t.Errorf("%s holds %q", name, data[at:min(at+24, len(data))])
		}
	}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // another test's work folder has just gone
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.ModTime().After(since) {
			data, _ := os.ReadFile(path)
			search(path, bytes.NewReader(data))
			if strings.Contains(path, "-amd64-") && strings.HasSuffix(path, ".tar.gz") {
				return archive.Walk(context.Background(), path, func(member archive.Entry) error {
					if member.Content != nil {
						search(member.Name, io.NewSectionReader(member.Content, 0, member.Size))
					}
					return nil
				})
			}
		}
		return nil
	}))
}

func TestAPackageTiedToASourceNeverFallsBackAndAProxyIsUsed(t *testing.T) {
	tied, other := testenv.NewIndex(t, false), testenv.NewIndex(t, false)
	other.Add(t, "internal-lib", "9.0")
	tied.RequirePassword(planted + "poetry")
	var proxied atomic.Int32
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { proxied.Add(1); r.Out.URL = r.In.URL }})
	defer proxy.Close()
	dir := testenv.Files(t, map[string]string{"pyproject.toml": "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\n" +
		"internal-lib = { version = '*', source = 'my-team' }\n[[tool.poetry.source]]\nname = 'my-team'\npriority = 'explicit'\nurl = '" + tied.Simple() + "'\n"})
	lock := func(env ...string) testenv.Run {
		return testenv.Command(t, dir, append(env, "PIP_EXTRA_INDEX_URL="+other.Simple(), "HTTP_PROXY="+withLogin(proxy.URL, planted+"proxy")),
			"lock", "--image", testenv.Image(t, "spark4"), "--runtime", "builtin", "--format", "venv")
	}
	login := []string{"POETRY_HTTP_BASIC_MY_TEAM_USERNAME=ci", "POETRY_HTTP_BASIC_MY_TEAM_PASSWORD=" + planted + "poetry"}
	if run := lock(); run.Green() || !strings.Contains(run.Stderr, "401") {
		t.Errorf("with no login:\n%s", run.Result)
	}
	lock(login...).MustBeRed(2, "internal-lib")
	tied.Add(t, "internal-lib", "1.0")
	run := lock(login...).MustBeGreen().MustShip(map[string]string{"internal-lib": "1.0"})
	if asked := other.Requests(); len(asked) > 0 || proxied.Load() == 0 || strings.Contains(run.String()+testenv.ReadFile(t, dir, run.Lock), planted) {
		t.Errorf("the other index was asked for %v; the proxy saw %d requests; or a secret shows", asked, proxied.Load())
	}
}

func TestAnImageRegistrysPasswordIsInNoOutputOrCache(t *testing.T) {
	_, dir, args := tiny(t)
	args[1] = testenv.NewRegistry(t).Push(t, args[1])
	cache := t.TempDir()
	run := testenv.Command(t, dir, nil, append([]string{"build", "--cache-dir", cache}, args...)...).MustBeGreen()
	testenv.Write(t, dir, map[string]string{"printed.txt": run.String()})
	testenv.Exec(t, dir, "sh", "-c", "mkdir unpacked && tar -xzf sparkpack-out/*.tar.gz -C unpacked")
	encoded := base64.StdEncoding.EncodeToString([]byte("user:" + testenv.RegistryPassword))
	config := os.Getenv("DOCKER_CONFIG")
	found := testenv.Exec(t, dir, "grep", "-rlF", "-e", testenv.RegistryPassword, "-e", encoded, config, dir, cache)
	if found != filepath.Join(config, "config.json")+"\n" {
		t.Errorf("the password is in:\n%s", found)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
