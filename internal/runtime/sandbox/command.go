package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

//go:embed scripts/command.sh
var commandScript string

// grace is how long a cancelled command, or a closing container, gets before it is ended by force.
const grace = 2 * time.Second

// bash is the command line for one of our scripts, which no start-up file of the image may disturb.
func bash(script string, args ...string) []string {
	return append([]string{"bash", "--norc", "-p", "-c", script, "sparkpack"}, args...)
}

// streams are a process's standard input, output and error.
type streams [3]*os.File

// launcher starts command.sh, which is where the runtimes differ. The context ends it by force.
type launcher func(context.Context, streams) (wait func() (status int, err error), err error)

// runner runs a container's commands through command.sh.
type runner struct {
	home, temp string
	closing    context.Context
	beginClose context.CancelFunc
	running    sync.RWMutex // read-locked by each command
}

func newRunner(spec Spec, temp string) *runner {
	r := &runner{home: temp, temp: temp}
	if spec.AsExecutor {
		r.home = "/nonexistent"
	}
	r.closing, r.beginClose = context.WithCancel(context.Background())
	return r
}

// stop cancels the running commands, and waits for them.
func (r *runner) stop() {
	r.beginClose()
	r.running.Lock()
	defer r.running.Unlock()
}

var errClosed = errors.New("the container is closed")

func (r *runner) run(ctx context.Context, cmd Command, launch launcher) error {
	r.running.RLock()
	defer r.running.RUnlock()
	if r.closing.Err() != nil {
		return errClosed
	}
	request, err := r.encode(cmd)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.closing, cancel)()

	pipes, err := connect(cmd.Stdout, cmd.Stderr)
	if err != nil {
		return err
	}
	force, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	wait, err := launch(force, pipes.child)
	pipes.closeChildEnds()
	if err != nil {
		return errors.Join(err, pipes.finish())
	}
	defer context.AfterFunc(ctx, func() {
		_ = pipes.input.Close()
		time.AfterFunc(grace, kill)
	})()
	_, _ = io.WriteString(pipes.input, request) // a shell that died early tells why through its status
	status, err := wait()
	err = errors.Join(err, pipes.finish())
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil && status != 0:
		return &ExitError{status}
	}
	return err
}

// encode writes the command as command.sh reads it.
func (r *runner) encode(cmd Command) (string, error) {
	dir, home := cmd.Dir, r.home
	if dir == "" {
		dir = r.temp
	}
	if cmd.AsRoot {
		home = "/root"
	}
	env := append([]string{"HOME=" + home, "TMPDIR=" + r.temp}, cmd.Env...)
	fields := slices.Concat([]string{dir, strconv.Itoa(len(env))}, env, []string{strconv.Itoa(len(cmd.Args))}, cmd.Args)
	if len(cmd.Args) == 0 || strings.Contains(strings.Join(fields, ""), "\x00") {
		return "", fault.Input("a command is empty or holds a NUL character")
	}
	return strings.Join(fields, "\x00") + "\x00", nil
}
