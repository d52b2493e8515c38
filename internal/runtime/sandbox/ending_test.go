package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sparkpack/sparkpack/internal/runtime/sandbox"
)

// family starts sleepers that are hard to end: one ignores signals, one has a process group of its
// own and one a session. The odd duration marks them in this machine's process list.
func family(stdout io.Writer, mark string) sandbox.Command {
	cmd := script(`trap '' TERM INT HUP; sleep "$1" & set -m; (sleep "$1" &); set +m; setsid sleep "$1" & echo started; wait`, mark)
	cmd.Stdout = stdout
	return cmd
}

func newMark() string { return fmt.Sprintf("600.%09d", rand.IntN(1e9)) }

func sleepers(mark string) (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); string(line) == "sleep\x00"+mark+"\x00" {
			count++
		}
	}
	return count
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func TestCancellingEndsACommandsChildrenButNotTheContainer(t *testing.T) {
	each(t, everyRuntime(), func(t *testing.T, box sandbox.Sandbox) {
		container, mark := start(t, box, sandbox.Spec{}), newMark()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error)
		go func() { ended <- container.Run(ctx, family(nil, mark)) }()
		eventually(t, "all started", func() bool { return sleepers(mark) == 3 })
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		eventually(t, "all ended", func() bool { return sleepers(mark) == 0 })
		expect(t, container, script("echo alive"), "alive")

		go func() { ended <- container.Run(t.Context(), family(nil, mark)) }()
		eventually(t, "all started again", func() bool { return sleepers(mark) == 3 })
		closeContainer(t, container)
		if <-ended == nil {
			t.Error("a command that Close ended has succeeded")
		}
		eventually(t, "Close ended all", func() bool { return sleepers(mark) == 0 })
	})
}

func TestNothingOutlivesAKilledProcess(t *testing.T) {
	if runtime := os.Getenv("VICTIM_RUNTIME"); runtime != "" {
		spec := sandbox.Spec{Mounts: []sandbox.Mount{{Name: os.Getenv("VICTIM_MARK"), Source: os.Getenv("VICTIM_DIR")}}}
		t.Fatal(start(t, open(t, runtime), spec).Run(t.Context(), family(os.Stdout, os.Getenv("VICTIM_MARK"))))
	}
	for _, runtime := range everyRuntime() {
		if runtime == "copying" {
			continue // its containers live and end as Docker's others do
		}
		t.Run(runtime, func(t *testing.T) {
			open(t, runtime)
			mark, dir := newMark(), t.TempDir()
			victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNothingOutlivesAKilledProcess$")
			victim.Env = append(os.Environ(), "VICTIM_RUNTIME="+runtime, "VICTIM_MARK="+mark, "VICTIM_DIR="+dir)
			output, err := victim.StdoutPipe()
			if err = errors.Join(err, victim.Start()); err != nil {
				t.Fatal(err)
			}
			if line, _ := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
				t.Fatalf("the process said %q", line)
			}
			eventually(t, "all started", func() bool { return sleepers(mark) == 3 })
			listed := func() bool {
				mounts, _ := exec.CommandContext(t.Context(), runtime, "ps", "--all", "--no-trunc", "--format", "{{.Mounts}}").Output()
				return strings.Contains(string(mounts), dir) || strings.Contains(string(mounts), mark)
			}
			engine := runtime == "docker" || runtime == "podman"
			if engine && !listed() {
				t.Fatal("the container is not listed while it runs")
			}
			_ = victim.Process.Kill()
			_ = victim.Wait()
			eventually(t, "all ended", func() bool { return sleepers(mark) == 0 })
			eventually(t, "the container was removed", func() bool { return !engine || !listed() })
		})
	}
}
