package sandbox

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ownerCalls are the system calls that name another user or group, which a container with only one
// of each would refuse. The older chown and lchown exist on amd64 alone.
var ownerCalls = map[string]struct {
	arch    uint32
	numbers []uint32
}{
	"amd64": {unix.AUDIT_ARCH_X86_64, []uint32{92, 94}},
	"arm64": {unix.AUDIT_ARCH_AARCH64, nil},
}

var commonOwnerCalls = []uint32{
	unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_SETGROUPS,
	unix.SYS_SETUID, unix.SYS_SETREUID, unix.SYS_SETRESUID, unix.SYS_SETGID, unix.SYS_SETREGID, unix.SYS_SETRESGID,
}

// pretendToChangeOwners makes those calls succeed and do nothing, in this thread and the processes
// that it starts. That is enough for package managers, which give files to system users.
func pretendToChangeOwners() error {
	const numberOffset, archOffset = 0, 4 // in struct seccomp_data
	native := ownerCalls[runtime.GOARCH]
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: archOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: native.arch, Jt: 1},
		allow,
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: numberOffset},
	}
	for _, number := range append(native.numbers, commonOwnerCalls...) {
		program = append(program,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO}, // with error number 0
		)
	}
	program = append(program, allow)
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return fmt.Errorf("installing a system call filter: %w", errno)
	}
	return nil
}
