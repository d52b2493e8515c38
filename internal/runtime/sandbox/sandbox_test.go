package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// isolated are the ways into an image. "copying" is Docker without bind mounts. The slow suite adds Podman.
var isolated = []string{"builtin", "docker", "copying"}

func everyRuntime() []string { return append([]string{"host"}, isolated...) }

func open(t *testing.T, runtime string) sandbox.Sandbox {
	t.Helper()
	switch runtime {
	case "host":
		return testenv.Executor(t, "host", "").Sandbox
	case "copying":
		box := open(t, "docker")
		sandbox.Unshare(box)
		return box
	case "docker":
		testenv.Docker(t)
	case "podman":
		testenv.Podman(t)
	}
	return testenv.Executor(t, testenv.Image(t, "spark4"), runtime).Sandbox
}

func each(t *testing.T, runtimes []string, test func(t *testing.T, box sandbox.Sandbox)) {
	for _, runtime := range runtimes {
		t.Run(runtime, func(t *testing.T) {
			box := open(t, runtime)
			test(t, box)
			if runtime != "copying" && sandbox.Unshared(box) {
				t.Error("a local engine gave up on bind mounts")
			}
		})
	}
}

func start(t *testing.T, box sandbox.Sandbox, spec sandbox.Spec) sandbox.Container {
	t.Helper()
	container, err := box.Start(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { closeContainer(t, container) })
	return container
}

func closeContainer(t *testing.T, container sandbox.Container) {
	t.Helper()
	if err := container.Close(); err != nil {
		t.Error(err)
	}
}

func script(text string, args ...string) sandbox.Command {
	return sandbox.Command{Args: append([]string{"bash", "-ec", text, "-"}, args...)}
}

func expect(t *testing.T, container sandbox.Container, cmd sandbox.Command, want string) {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := container.Run(t.Context(), cmd); err != nil || strings.TrimSpace(stdout.String()) != want {
		t.Errorf("%q: %v\n got %q\nwant %q\n%s", cmd.Args, err, stdout.String(), want, stderr.String())
	}
}

func expectOwnFiles(t *testing.T, dir string) {
	t.Helper()
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			t.Errorf("%s belongs to another user", path)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestCommandsGetTheirArgumentsVariablesAndStatus(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "of this machine")
	each(t, everyRuntime(), func(t *testing.T, box sandbox.Sandbox) {
		container := start(t, box, sandbox.Spec{})
		cmd := script(`printf '[%s]' "$@" "$VALUE" "$GITHUB_TOKEN" "$PWD"; ps -eo args | grep -c "sec[r]et-${VALUE#*-}" || true`, "", "a b\n$c", "-é")
		cmd.Env, cmd.Dir = []string{"VALUE=secret-4711"}, "/usr"
		expect(t, container, cmd, "[][a b\n$c][-é][secret-4711][][/usr]0")

		for text, want := range map[string]int{"exit 7": 7, "kill -KILL $$": 137, "exec no-such-program": 127} {
			var output strings.Builder
			failing := script("echo out; echo err >&2; " + text)
			failing.Stdout, failing.Stderr = &output, &output
			exit, _ := errors.AsType[*sandbox.ExitError](container.Run(t.Context(), failing))
			if lines := strings.Fields(output.String()); exit == nil || exit.Status != want || !slices.Contains(lines, "out") || !slices.Contains(lines, "err") {
				t.Errorf("%s: got %v and %q", text, exit, output.String())
			}
		}

		// Each waits for the other, so they must run at once and see the same files.
		var group sync.WaitGroup
		for _, pair := range [][]string{{"a", "b"}, {"b", "a"}} {
			group.Go(func() {
				expect(t, container, script(`touch "$1"; until [ -e "$2" ]; do sleep 0.05; done`, pair...), "")
			})
		}
		group.Wait()
	})
}

func TestWritableMountsCarryChangesBothWays(t *testing.T) {
	each(t, everyRuntime(), func(t *testing.T, box sandbox.Sandbox) {
		dir := filepath.Join(testenv.Files(t, map[string]string{
			`o,dd: "name"/work/00/given`: "given", `o,dd: "name"/work/00/doomed/file`: "", `o,dd: "name"/work/00/tool`: "#!/bin/sh\necho ran",
		}), `o,dd: "name"`)
		mount := sandbox.Mount{Name: "store", Source: dir, Writable: true, Exchange: "work/00"}
		near, far := filepath.Join(dir, "work/00"), box.Path(mount)+"/work/00"
		container := start(t, box, sandbox.Spec{Mounts: []sandbox.Mount{mount}})
		expect(t, container, script(`cd "$1"; ./tool; cat given; rm -r doomed; touch doomed; echo cached >../../cached
			mkdir -p new/deep; echo made >new/deep/$'od\nd'; ln -s deep new/link; cp tool new/tool`, far), "ran\ngiven")
		if made, err := os.ReadFile(filepath.Join(near, "new/link/od\nd")); string(made) != "made\n" {
			t.Errorf("got %q, %v", made, err)
		}
		if info, err := os.Stat(filepath.Join(near, "doomed")); err != nil || info.IsDir() {
			t.Errorf("the folder did not become a file: %v", err)
		}
		expectOwnFiles(t, dir)

		if err := errors.Join(os.RemoveAll(filepath.Join(near, "new/deep")), os.WriteFile(filepath.Join(near, "given"), []byte("again"), 0o600)); err != nil {
			t.Fatal(err)
		}
		expect(t, container, script(`cd "$1"; ls new; cat given; mv new moved`, far), "link\ntool\nagain")
		if info, err := os.Stat(filepath.Join(near, "moved/tool")); err != nil || info.Mode()&0o100 == 0 {
			t.Errorf("the moved program: %v, %v", info, err)
		}
		closeContainer(t, container)
		expect(t, start(t, box, sandbox.Spec{Mounts: []sandbox.Mount{mount}}), script(`cat "$1/cached"`, box.Path(mount)), "cached")
	})
}

func TestAnExecutorHasNoRootHomeNetworkOrWritableImage(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	port := server.URL[strings.LastIndex(server.URL, ":")+1:]
	each(t, isolated, func(t *testing.T, box sandbox.Sandbox) {
		private, results := testenv.Files(t, map[string]string{"file": "private"}), t.TempDir()
		if err := errors.Join(os.Chmod(private, 0o700), os.Chmod(private+"/file", 0o600), os.Chmod(results, 0o700)); err != nil {
			t.Fatal(err)
		}
		container := start(t, box, sandbox.Spec{AsExecutor: true, Mounts: []sandbox.Mount{
			{Name: "in", Source: private}, {Name: "out", Source: results, Writable: true},
		}})
		expect(t, container, script(`
			[ "$(id -u)" != 0 ]; id -un >/dev/null; getent hosts localhost "$(hostname)" >/dev/null; cat /sparkpack/in/file; echo
			for dir in "$HOME" / /etc /opt/spark /var/tmp /dev /sparkpack /sparkpack/in /sparkpack/out /tmp /dev/shm; do
				if mkdir -p "$dir/written" 2>/dev/null; then echo "$dir"; fi
			done
			printf '#!/bin/sh\n' >/tmp/program; chmod +x /tmp/program; /tmp/program
			python3 -c 'import socket; own = socket.create_server(("127.0.0.1", 0)); socket.create_connection(own.getsockname())'
			if (: >"/dev/tcp/127.0.0.1/$1") 2>/dev/null; then echo reached; fi`, port), "private\n/sparkpack/out\n/tmp\n/dev/shm")
		closeContainer(t, container)
		if _, err := os.Stat(results + "/written"); err != nil {
			t.Error(err)
		}
		expectOwnFiles(t, results)
	})
}

func TestABuildReachesThisMachineAndLeavesTheImageUntouched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	defer server.Close()
	each(t, isolated, func(t *testing.T, box sandbox.Sandbox) {
		source, results := testenv.Files(t, map[string]string{"file": "kept"}), t.TempDir()
		container := start(t, box, sandbox.Spec{Network: true, Mounts: []sandbox.Mount{
			{Name: "source", Source: source}, {Name: "out", Source: results, Writable: true},
		}})
		url := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
		expect(t, container, script(`python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())' "$1"`, url), "served")

		setUp := script(`id -u; useradd --system builder; echo added >/usr/added; chown builder: /usr/added; rm /opt/entrypoint.sh
			mkdir /sparkpack/out/by-root; (echo changed >/sparkpack/source/file) 2>/dev/null || true`)
		setUp.AsRoot = true
		expect(t, container, setUp, "0")
		expect(t, container, script(`cat /usr/added; touch /sparkpack/out/by-root/file`), "added")
		expectOwnFiles(t, results)
		if kept, _ := os.ReadFile(source + "/file"); string(kept) != "kept" {
			t.Errorf("a read-only mount now holds %q", kept)
		}
		expect(t, start(t, box, sandbox.Spec{}), script(`test ! -e /usr/added; ls /opt/entrypoint.sh`), "/opt/entrypoint.sh")
	})
}

func TestTheHostRefusesSetUpCommands(t *testing.T) {
	err := start(t, open(t, "host"), sandbox.Spec{}).Run(context.Background(), sandbox.Command{Args: []string{"true"}, AsRoot: true})
	if err == nil || !strings.Contains(err.Error(), "need an image") {
		t.Fatal(err)
	}
}
