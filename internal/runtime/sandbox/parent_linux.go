package sandbox

import (
	"os/exec"
	"syscall"
)

// dieWithParent ends a client, such as a long pull, even when sparkpack is killed.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL }
