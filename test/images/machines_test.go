//go:build slow

package images_test

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"

	"github.com/sparkpack/sparkpack/internal/runtime/executor"
	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func mustRun(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(cmd.Dir, "sparkpack-out.failed", "build.log"))
		t.Fatalf("%v\n%s\n%s", err, output, log[max(len(log)-4000, 0):])
	}
}

func TestPodmanKeepsTheSandboxContract(t *testing.T) {
	testenv.Exec(t, testenv.Root(), "go", "test", "-count=1", "-tags=slow", "-run=/podman", "./internal/runtime/sandbox")
}

// The CLI sees its cache at a path where the daemon sees something else, as in a job's container.
func TestAnEngineThatCannotSeeOurFoldersGetsCopies(t *testing.T) {
	testenv.Docker(t)
	volumes := func() []string {
		return strings.Fields(testenv.Exec(t, ".", "docker", "volume", "ls", "--quiet", "--filter", "name=sparkpack-cache-"))
	}
	for name, engineSees := range map[string]map[string]string{"nothing": nil, "another folder": {"stores/linux-amd64/file": ""}} {
		t.Run(name, func(t *testing.T) {
			alias, before := testenv.Files(t, engineSees), len(volumes())
			cmd := testenv.SparkpackCommand(t, project(t), nil, "build", "--image", testenv.Image(t, "spark4"), "--runtime", "docker", "--cache-dir", alias)
			hidden := exec.CommandContext(t.Context(), "unshare", append([]string{
				"--mount", "sh", "-ec", `mount --bind "$1" "$2"; shift 2; exec "$@"`, "-", testenv.Cache(t), alias,
			}, cmd.Args...)...)
			hidden.Dir, hidden.Env = cmd.Dir, cmd.Env
			mustRun(t, hidden)
			if len(volumes()) <= before {
				t.Error("the engine keeps no cache of its own")
			}
			_ = exec.CommandContext(t.Context(), "docker", append([]string{"volume", "rm"}, volumes()...)...).Run()
		})
	}
}

func TestEachRuntimePullsWithALoginAndThenNeedsNoRegistry(t *testing.T) {
	registry := testenv.NewRegistry(t)
	for _, runtime := range []string{"builtin", "docker", "podman"} {
		t.Run(runtime, func(t *testing.T) {
			engine(t, runtime)
			recipe := testenv.ImageRecipe(t, "bare")
			recipe.Layers = append(recipe.Layers, testenv.FilesLayer(t, map[string]string{"unique": time.Now().String()}))
			registry.Intercept(nil)
			store, err := cache.Open(t.TempDir())
			check(t, err)
			defer store.Close()
			request := executor.Request{Ref: registry.Push(t, recipe.Write(t, t.TempDir())), Runtime: runtime, Cache: store}

			var byEngine atomic.Bool
			registry.Intercept(func(w http.ResponseWriter, r *http.Request, proper http.Handler) {
				byEngine.CompareAndSwap(false, strings.HasPrefix(r.UserAgent(), "docker/"))
				proper.ServeHTTP(w, r)
			})
			opened, err := executor.Open(t.Context(), request)
			if check(t, err); opened.Glibc != "2.36" || byEngine.Load() != (runtime == "docker") {
				t.Errorf("%+v; pulled by Docker: %v", opened.Facts, byEngine.Load())
			}
			registry.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("the registry was asked") })
			request.Digest = opened.Digest
			_, err = executor.Open(t.Context(), request)
			check(t, err)
		})
	}
}

func TestAZstdLayerOfSeveralGigabytesTakesLittleMemory(t *testing.T) {
	const size = 4<<30 + 1
	path := filepath.Join(t.TempDir(), "layer")
	file, err := os.Create(path)
	check(t, err)
	zeros, err := os.Open("/dev/zero")
	check(t, err)
	defer zeros.Close()
	packed, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest))
	check(t, err)
	hash := sha256.New()
	out := tar.NewWriter(io.MultiWriter(packed, hash))
	check(t, out.WriteHeader(&tar.Header{Name: "zeros", Mode: 0o644, Size: size}))
	_, err = io.CopyN(out, zeros, size)
	check(t, err, out.Close(), packed.Close(), file.Close())
	layer := testenv.PlainLayer(t, path)
	layer.Blob.MediaType, layer.DiffID.Hex = types.OCILayerZStd, fmt.Sprintf("%x", hash.Sum(nil))
	recipe := testenv.ImageRecipe(t, "bare")
	recipe.Layers = append(recipe.Layers, layer)

	// The build stops for want of Spark, once it has entered the image.
	store := t.TempDir()
	cmd := testenv.SparkpackCommand(t, project(t), nil, "build", "--image", recipe.Write(t, t.TempDir()), "--runtime", "builtin", "--cache-dir", store)
	// Linux starts a child's peak memory at its parent's, so a small process stands between this one and the build.
	const measure = "import resource, subprocess, sys; status = subprocess.call(sys.argv[2:]); " +
		"print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, file=open(sys.argv[1], 'w'), flush=True); sys.exit(status)"
	measured := filepath.Join(t.TempDir(), "peak")
	cmd.Path, cmd.Args = "/usr/bin/env", append([]string{"env", "python3", "-c", measure, measured}, cmd.Args...)
	output, _ := cmd.CombinedOutput()
	unpacked := testenv.Exec(t, store, "sh", "-c", "stat -c %s images/*/zeros")
	var peak int64
	_, err = fmt.Sscan(testenv.ReadFile(t, measured), &peak)
	check(t, err)
	if t.Logf("peak memory: %d MB", peak/1e6); unpacked != fmt.Sprintln(size) || peak > 300e6 || cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("unpacked %s bytes\n%s", unpacked, output)
	}
}

func TestAnInterruptedBuildEndsAtOnceAndLeavesNoProcess(t *testing.T) {
	for _, runtime := range []string{"builtin", "docker", "podman"} {
		t.Run(runtime, func(t *testing.T) {
			engine(t, runtime)
			mark := fmt.Sprintf("600.%d", time.Now().UnixNano())
			sleeping := func() bool { return strings.Contains(testenv.Exec(t, ".", "ps", "-eo", "args"), "\nsleep "+mark+"\n") }
			cmd := testenv.SparkpackCommand(t, project(t), nil, "build", "--image", testenv.Image(t, "spark4"), "--runtime", runtime, "--setup", "sleep "+mark)
			check(t, cmd.Start())
			for deadline := time.Now().Add(5 * time.Minute); !sleeping(); time.Sleep(200 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("the set-up command did not start")
				}
			}
			sent := time.Now()
			check(t, cmd.Process.Signal(syscall.SIGTERM))
			err := cmd.Wait()
			if t.Log("ended after", time.Since(sent)); err == nil || time.Since(sent) > 5*time.Second || sleeping() {
				t.Errorf("%v; still sleeping: %v", err, sleeping())
			}
		})
	}
}

func TestProgramsInRootsHomeServeAnExecutorThatIsNotRoot(t *testing.T) {
	testenv.Docker(t)
	recipe := testenv.ImageRecipe(t, "bare")
	recipe.Layers = append(recipe.Layers, testenv.FilesLayer(t, map[string]string{"root/conda/bin/program": "#!/bin/sh\ntest $(id -u) != 0"}))
	image := recipe.Write(t, t.TempDir())
	for _, runtime := range []string{"builtin", "docker"} {
		container, err := testenv.Executor(t, image, runtime).Sandbox.Start(t.Context(), sandbox.Spec{AsExecutor: true})
		check(t, err)
		check(t, container.Run(t.Context(), sandbox.Command{Args: []string{"/root/conda/bin/program"}}), container.Close())
	}
}
