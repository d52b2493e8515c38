package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sparkpack/sparkpack/internal/store/cache"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

const (
	// enough is the time after which a command is not run a third time, and long that after which it is not run a second.
	enough = 10 * time.Second
	long   = time.Minute
)

// program is a command line with added variables.
type program struct{ args, env []string }

func command(args ...string) program { return program{args: args} }

func (p program) with(env ...string) program { return program{p.args, slices.Concat(p.env, env)} }

func (s *subject) sparkpack(args ...string) program {
	return command(append([]string{s.cli}, args...)...).with("XDG_CACHE_HOME=" + testenv.Dir())
}

func (s *subject) inImage(args ...string) program {
	return s.sparkpack(append(args, "--image", s.image, "--cache-size", "200GB")...)
}

// build is a whole build: its time limit is new, so sparkpack cannot reuse an earlier result.
func (s *subject) build(file, format, out string, more ...string) program {
	limit := time.Hour + time.Duration(time.Now().UnixMilli()%1e6)*time.Millisecond
	return s.inImage(slices.Concat([]string{"build", file, "--format", format, "--out", s.path(out), "--timeout", limit.String()}, more)...)
}

// cost is what one run took.
type cost struct {
	seconds float64
	memory  int64 // the peak of the process itself, without its children
}

func (s *subject) run(p program) (cost, error) {
	var output bytes.Buffer
	process := exec.CommandContext(s.ctx, p.args[0], p.args[1:]...)
	process.Dir, process.Env, process.Stdout, process.Stderr = s.dir, slices.Concat(os.Environ(), p.env), &output, &output
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	process.WaitDelay = 10 * time.Second
	start := time.Now()
	if err := process.Start(); err != nil {
		return cost{}, err
	}
	ended := make(chan error)
	go func() { ended <- process.Wait() }()
	var c cost
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			c.memory = max(c.memory, peakMemory(process.Process.Pid))
		case err := <-ended:
			c.seconds = time.Since(start).Seconds()
			if err != nil {
				err = fmt.Errorf("%s: %w\n%s", strings.Join(p.args, " "), err, output.Bytes()[max(0, output.Len()-3000):])
			}
			return c, err
		}
	}
}

// peakMemory is read while the process runs, since the figure that wait gives would be the JVM's.
func peakMemory(pid int) (peak int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // the process may just have ended
	_, line, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, _ = fmt.Sscan(string(line), &peak)
	return peak << 10
}

// timed gives the best time and the most memory of the program that next makes, since a first run may
// have to read the disk. Before each run it removes the named files.
func (s *subject) timed(next func() program, remove ...string) (cost, error) {
	best := cost{seconds: math.Inf(1)}
	for runs, spent := 0, 0.0; runs < s.repeats && spent < long.Seconds() && (runs < 2 || spent < enough.Seconds()); runs++ {
		for _, name := range remove {
			if err := cache.RemoveAll(s.path(name)); err != nil {
				return cost{}, err
			}
		}
		syscall.Sync() // or this run would pay for the last one's writes
		c, err := s.run(next())
		if err != nil {
			return c, err
		}
		best, spent = cost{min(best.seconds, c.seconds), max(best.memory, c.memory)}, spent+c.seconds
	}
	return best, nil
}

func (p program) again() program { return p }

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
