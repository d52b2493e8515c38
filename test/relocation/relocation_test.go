//go:build slow

// Package relocation proves on real conda packages that a packed environment works wherever it is unpacked.
package relocation

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/bundle/bytecode"
	"github.com/sparkpack/sparkpack/internal/bundle/pack"
	"github.com/sparkpack/sparkpack/internal/bundle/relocate"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	specs = []string{"python=3.12", "pycurl", "curl", "pyproj", "file"}
	// needRelocation are the probes that fail in an environment that was only moved.
	needRelocation = []string{
		"public_roots", "company_ca_in_python", "company_ca_in_libcurl", "company_ca_in_a_program", "time_zones",
		"build_variables", "activation", "program_with_data", "console_script", "cxx_runtime", "bytecode",
	}
	allProbes = append([]string{"unknown_ca_is_refused", "node_programs_are_unharmed", "data_folder"}, needRelocation...)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// selfSigned gives a certificate for a server on loopback, which is its own CA, and its key.
func selfSigned(t *testing.T, name string) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	encoded, keyErr := x509.MarshalPKCS8PrivateKey(private)
	must(t, errors.Join(err, keyErr))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// node makes an executor image that trusts only a company's CA, and the folder of what the probe needs.
func node(t *testing.T, prefix string) (image, fixtures string) {
	company, companyKey := selfSigned(t, "company")
	stranger, strangerKey := selfSigned(t, "stranger")
	fixtures = testenv.Files(t, map[string]string{"company.pem": company + companyKey, "stranger.pem": stranger + strangerKey})
	must(t, os.CopyFS(fixtures, os.DirFS("testdata")))
	shell(t, `cp -L "$1/lib/libz.so.1" "$2"; "$3/bin/patchelf" --set-soname libwheel.so "$2"; "$3/bin/patchelf" --add-needed libstdc++.so.6 "$2"
		"$3/bin/patchelf" --remove-rpath "$2"; "$3/bin/patchelf" --set-rpath /nowhere "$2"`,
		prefix, fixtures+"/libwheel.so", testenv.Conda(t, "python=3.10", "patchelf"))

	recipe := testenv.ImageRecipe(t, "spark4")
	recipe.Layers = append(recipe.Layers, testenv.FilesLayer(t, map[string]string{
		"etc/ssl/certs/ca-certificates.crt": company, "usr/lib/ssl/cert.pem": "-> /etc/ssl/certs/ca-certificates.crt",
	}))
	return recipe.Write(t, t.TempDir()), fixtures
}

func packInto(t *testing.T, dir string, req pack.Request) []byte {
	var data bytes.Buffer
	result, err := pack.Environment(t.Context(), req, &data)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "env.tar.gz"), data.Bytes(), 0o644)))
	if len(result.Warnings) > 0 {
		t.Errorf("warns of a sound environment: %q", result.Warnings)
	}
	shell(t, `cd "$1"; mkdir env; gzip -dc env.tar.gz | tar -xf - -C env`, dir)
	return data.Bytes()
}

func expectProbes(t *testing.T, result testenv.Result, names []string, pass bool) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(result.Stdout), "\n")
	if result.Status != 0 || len(lines) != len(names) {
		t.Fatal(result)
	}
	for i, name := range names {
		if (lines[i] == name+": ok") != pass {
			t.Errorf("want passing to be %t: %s", pass, lines[i])
		}
	}
}

func TestAMovedCondaEnvironmentWorksOnlyWhenItWasPacked(t *testing.T) {
	prefix := testenv.Conda(t, specs...)
	image, fixtures := node(t, prefix)
	probe := func(t *testing.T, dir string, names []string) testenv.Result {
		return testenv.RunIn(t, image, map[string]string{"shipped": dir, "fixtures": fixtures}, `[ "$UID" != 0 ] && [ ! -w /sparkpack/shipped/env ] && cd / &&
			env -i /sparkpack/shipped/env/bin/python /sparkpack/fixtures/probe.py /sparkpack/fixtures `+strings.Join(names, " "))
	}

	t.Run("only moved", func(t *testing.T) {
		dir := t.TempDir()
		shell(t, `mkdir "$2/env"; tar -C "$1" --mtime=2000-01-01 -cf - . | tar -xf - -C "$2/env"`, prefix, dir)
		expectProbes(t, probe(t, dir, needRelocation), needRelocation, false)
	})
	for _, slim := range []string{"safe", "max"} {
		t.Run("packed with slim "+slim, func(t *testing.T) {
			dir := t.TempDir()
			const list = `find "$1" -printf '%p %s %T@\n' | sort`
			before := shell(t, list, prefix)
			packInto(t, dir, pack.Request{Prefix: prefix, Slim: slim})
			if shell(t, list, prefix) != before {
				t.Error("packing changed the prefix")
			}
			if left := shell(t, `grep -rlF "$1" "$2/env" || true`, prefix, dir); left != "" {
				t.Errorf("these still name the prefix:\n%s", left)
			}
			expectProbes(t, probe(t, dir, allProbes), allProbes, true)
			if slim == "safe" {
				expectProbes(t, testenv.RunIn(t, image, map[string]string{"shipped": dir, "fixtures": fixtures}, `cd /tmp &&
					spark-submit --master 'local-cluster[1,1,1024]' --archives /sparkpack/shipped/env.tar.gz#environment --conf spark.log.level=ERROR \
					--conf spark.pyspark.driver.python=/sparkpack/shipped/env/bin/python --conf spark.pyspark.python=./environment/bin/python \
					/sparkpack/fixtures/job.py /sparkpack/fixtures/probe.py /sparkpack/fixtures `+strings.Join(allProbes, " ")), allProbes, true)
			}
		})
	}
}

func TestTwoInstallsAtDifferentPrefixesGiveTheSameArchive(t *testing.T) {
	list := filepath.Join(t.TempDir(), "explicit.txt")
	shell(t, `micromamba env export --prefix "$1" --explicit >"$2"`, testenv.Conda(t, specs...), list)
	host, err := testenv.Executor(t, "host", "").Sandbox.Start(t.Context(), sandbox.Spec{Network: true})
	must(t, err)
	defer host.Close()

	var archives [][]byte
	var folders []string
	for umask, name := range map[string]string{"022": "with space", "077": strings.Repeat("long", 30)} {
		prefix, dir := filepath.Join(t.TempDir(), name), t.TempDir()
		shell(t, fmt.Sprintf(`umask %s; micromamba create --yes --quiet --no-pyc --prefix "$1" --file "$2"`, umask), prefix, list)
		must(t, relocate.RecordActivation(t.Context(), host, prefix, prefix))
		must(t, bytecode.Compile(t.Context(), host, bytecode.Request{Prefix: prefix, HostPrefix: prefix, Memo: cache.Memo(t.TempDir())}))
		archives, folders = append(archives, packInto(t, dir, pack.Request{Prefix: prefix, BuiltAt: prefix})), append(folders, dir+"/env")
	}
	if !slices.Equal(archives[0], archives[1]) {
		t.Errorf("the archives differ:\n%s", shell(t, `diff -rq --no-dereference "$@" || true`, folders...))
	}
}

func TestAVirtualenvAndAVenvWithRealScriptsWorkWhenMoved(t *testing.T) {
	tools := testenv.Pip(t, "virtualenv", "uv")
	wheel := testenv.Wheel(t, t.TempDir(), "tool", "1", map[string]string{
		"tool.py":                           "def main():\n    import sys\n    print(sys.prefix)\n",
		"tool-1.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main\n",
	})
	for maker, script := range map[string]string{
		"virtualenv":  `"$1/bin/virtualenv" -q "$2" && "$2/bin/pip" install -q --no-index "$3"`,
		"venv copies": `python3 -m venv --copies "$2" && "$2/bin/pip" install -q --no-index "$3"`,
		"uv":          `"$1/bin/uv" venv -q --python "$1/bin/python" "$2" && "$1/bin/uv" pip install -q --no-index --python "$2" "$3"`,
	} {
		prefix, dir := filepath.Join(t.TempDir(), strings.Repeat("long", 35), "with space"), t.TempDir()
		shell(t, script, tools, prefix, wheel)
		var data bytes.Buffer
		_, err := pack.Environment(t.Context(), pack.Request{Prefix: prefix}, &data)
		must(t, errors.Join(err, os.WriteFile(dir+"/env.tar.gz", data.Bytes(), 0o644), os.RemoveAll(prefix)))
		if got := shell(t, `cd "$1"; tar -xzf env.tar.gz; grep -rl longlong . || true; env -i bin/tool`, dir); got != dir+"\n" {
			t.Errorf("%s: %s", maker, got)
		}
	}
}
