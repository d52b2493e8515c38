package sandbox

import (
	"context"
	"os/exec"
	"syscall"
)

// detached makes a process that a terminal's Ctrl-C does not reach, so that sparkpack ends it in order.
func detached(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = grace
	return cmd
}

// launchProcess launches a program of this machine.
func launchProcess(env, args []string) launcher {
	return func(ctx context.Context, files streams) (func() (int, error), error) {
		cmd := detached(ctx, args...)
		cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, files[0], files[1], files[2]
		return func() (int, error) {
			if err := cmd.Wait(); cmd.ProcessState == nil {
				return 0, err
			}
			status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
			return exitStatus(status), nil
		}, cmd.Start()
	}
}

func exitStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
