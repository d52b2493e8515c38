//go:build slow

// Package dockerfile_test builds the Dockerfile on a real engine, from stand-ins for its base images, and uses the result.
package dockerfile_test

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	baseImage = "sparkpack-test/base"
	goImage   = "sparkpack-test/go"
	image     = "sparkpack-test/sparkpack"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, stdin io.Reader, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Stdin = stdin
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// makeBase stands in for python:slim and for docker:cli. It trusts the certificates that this machine does.
func makeBase(t *testing.T) {
	client, err := exec.LookPath("docker")
	must(t, err)
	bundle := cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt")
	dir := testenv.Part(t, "dockerfile-base", func(dir string) error {
		run(t, nil, "mmdebstrap", "--variant=minbase", "--include=ca-certificates,python3-pip",
			`--aptopt=Acquire::Check-Valid-Until "false"`, `--aptopt=Acquire::Check-Date "false"`,
			"--customize-hook=upload "+bundle+" /etc/machine.crt",
			fmt.Sprintf(`--customize-hook=install %q "$1/usr/local/bin/docker"`, client),
			"bookworm", filepath.Join(dir, "root.tar"))
		return nil
	})
	if exec.CommandContext(t.Context(), "docker", "image", "inspect", baseImage).Run() != nil {
		run(t, nil, "docker", "import", "--change", "ENV SSL_CERT_FILE=/etc/machine.crt PIP_CERT=/etc/machine.crt", filepath.Join(dir, "root.tar"), baseImage)
	}
}

// makeGo stands in for golang, with this machine's toolchain.
func makeGo(t *testing.T) {
	dockerfile := fmt.Sprintf("FROM %s\nCOPY . /usr/local/go\nENV PATH=/usr/local/go/bin:/usr/bin:/bin GOPROXY=%s\n", baseImage, run(t, nil, "go", "env", "GOPROXY"))
	run(t, strings.NewReader(dockerfile), "docker", "build", "--tag", goImage, "--file", "-", run(t, nil, "go", "env", "GOROOT"))
}

// build runs `sparkpack build` in the image as a CI job would, on a copy of the project.
func build(t *testing.T, project string, dockerOptions []string, options ...string) (*manifest.Manifest, string) {
	work := t.TempDir()
	must(t, os.CopyFS(work, os.DirFS(project)))
	must(t, os.Chmod(work, 0o777))
	executor := strings.TrimPrefix(testenv.Image(t, "spark4"), "oci:")
	log := run(t, nil, slices.Concat(
		[]string{"docker", "run", "--rm", "--network=host", "--volume", work + ":/work", "--volume", executor + ":/executor:ro"},
		dockerOptions, []string{image, "sparkpack", "build"}, options)...)
	out := filepath.Join(work, "sparkpack-out")
	m, err := manifest.Read(out)
	must(t, err)
	must(t, m.CheckFiles(out))
	if !m.Verified() {
		t.Fatal(log)
	}
	return m, out
}

func TestTheImageRunsTheMainJob(t *testing.T) {
	testenv.Docker(t)
	makeBase(t)
	makeGo(t)
	run(t, nil, "docker", "build", "--network=host", "--tag", image, "--build-arg", "BASE_IMAGE="+baseImage,
		"--build-arg", "DOCKER_IMAGE="+baseImage, "--build-arg", "GO_IMAGE="+goImage, testenv.Root())
	small := testenv.Files(t, map[string]string{"requirements.txt": "six\n"})

	t.Run("its tools are in its cache", func(t *testing.T) {
		tools := run(t, nil, "docker", "run", "--rm", "--network=none", "--user=4321", image, "sh", "-c",
			"cd /var/cache/sparkpack/tools && uv-*/uv-*/scripts/uv --version && micromamba-*/bin/micromamba --version && git --version && docker --version")
		if strings.Count(tools, "\n") != 3 {
			t.Error(tools)
		}
	})
	t.Run("the example, through the engine's socket", func(t *testing.T) {
		socket := strings.TrimPrefix(cmp.Or(os.Getenv("DOCKER_HOST"), "/var/run/docker.sock"), "unix://")
		_, out := build(t, filepath.Join(testenv.Root(), "examples", "pandas-udf"), []string{"--volume", socket + ":/var/run/docker.sock"},
			"--image=oci:/executor", "--runtime=docker")
		ran := testenv.RunIn(t, testenv.Image(t, "spark4"), map[string]string{"out": out}, "/sparkpack/out/submit.sh --master 'local[2]' /sparkpack/out/*.py")
		if ran.Status != 0 || !strings.Contains(ran.Stdout, "1.5") || !strings.Contains(ran.Stdout, "6.0") {
			t.Error(ran)
		}
	})
	t.Run("with no socket and no privilege, on host", func(t *testing.T) {
		if m, _ := build(t, small, []string{"--user=nobody"}, "--image=host", "--format=venv"); m.Image.Ref != manifest.HostImage {
			t.Error(m.Image)
		}
	})
}
