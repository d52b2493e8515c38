//go:build !linux

package sandbox

import "os/exec"

// dieWithParent has no means here.
func dieWithParent(*exec.Cmd) {}
