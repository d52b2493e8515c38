package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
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
type program struct {
	args, env []string
	before    func() error // if set, prepares each run and is not timed
}

func command(args ...string) program { return program{args: args} }

func (p program) with(env ...string) program {
	return program{p.args, slices.Concat(p.env, env), p.before}
}

func (s *subject) sparkpack(args ...string) program {
	return command(append([]string{s.cli}, args...)...).with("XDG_CACHE_HOME=" + testenv.Dir())
}

func (s *subject) inImage(args ...string) program {
	return s.sparkpack(append(args, "--image", s.image, "--cache-size", "200GB")...)
}

func (s *subject) build(file, format, out string, more ...string) program {
	return s.inImage(append([]string{"build", file, "--format", format, "--out", s.path(out)}, more...)...)
}

// cost is what one run took.
type cost struct {
	seconds float64
	memory  int64 // the peak of the process itself, without its children
}

func (s *subject) run(p program) (cost, error) {
	if p.before != nil {
		if err := p.before(); err != nil {
			return cost{}, err
		}
	}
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

// timed gives the best time and the most memory of a few runs, since the first may have to read the disk.
// Before each run it removes the named files.
func (s *subject) timed(p program, remove ...string) (cost, error) {
	best := cost{seconds: math.Inf(1)}
	for runs, spent := 0, 0.0; runs < s.repeats && spent < long.Seconds() && (runs < 2 || spent < enough.Seconds()); runs++ {
		for _, name := range remove {
			if !filepath.IsAbs(name) {
				name = s.path(name)
			}
			if err := cache.RemoveAll(name); err != nil {
				return cost{}, err
			}
		}
		syscall.Sync() // or this run would pay for the last one's writes
		c, err := s.run(p)
		if err != nil {
			return c, err
		}
		best, spent = cost{min(best.seconds, c.seconds), max(best.memory, c.memory)}, spent+c.seconds
	}
	return best, nil
}

// timedWithout is timed, but each run starts without those kinds of sparkpack's cache. They are put back afterwards.
func (s *subject) timedWithout(kinds []string, p program, remove ...string) (_ cost, err error) {
	for _, name := range kinds {
		dir, aside := filepath.Join(s.cache, name), s.path("kept-"+filepath.Base(name))
		if err := os.Rename(dir, aside); err != nil {
			return cost{}, err
		}
		defer func() {
			_ = cache.RemoveAll(dir) // if it stays, Rename says so
			err = errors.Join(err, os.Rename(aside, dir))
		}()
		remove = append(remove, dir)
	}
	return s.timed(p, remove...)
}
