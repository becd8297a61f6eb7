//go:build linux && (amd64 || arm64)

package python

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// deniedCalls are what namespaces and resource limits leave open.
var deniedCalls = []uint32{
	// Memory that no process is charged for.
	unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET, unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET,
	// Control of the sandbox's init, which ties it to the host's life.
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
	// The host's keyrings and kernel log.
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
	// Large parts of the kernel that Python has no use for. io_uring would also
	// get round this filter.
	unix.SYS_IO_URING_SETUP, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
}

// Offsets in the kernel's struct seccomp_data.
const (
	offsetCall      = 0
	offsetArch      = 4
	offsetArguments = 16
)

// seccompFilter returns the classic BPF program that bubblewrap installs. A
// refused call fails with EPERM.
func seccompFilter() ([]byte, error) {
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	deny := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	const x32Calls = 0x40000000
	const sharedAnonymous = unix.MAP_SHARED | unix.MAP_ANONYMOUS

	// Other calling conventions number their calls differently.
	program := []unix.SockFilter{
		load(offsetArch), jump(unix.BPF_JEQ, arch, 1, 0), deny,
		load(offsetCall), jump(unix.BPF_JGE, x32Calls, 0, 1), deny,
	}
	for _, call := range deniedCalls {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 1), deny)
	}
	program = append(program,
		// Only families that a network namespace confines; vsock, for one, is not.
		jump(unix.BPF_JEQ, unix.SYS_SOCKET, 0, 6),
		load(offsetArguments),
		jump(unix.BPF_JEQ, unix.AF_UNIX, 3, 0),
		jump(unix.BPF_JEQ, unix.AF_INET, 2, 0),
		jump(unix.BPF_JEQ, unix.AF_INET6, 1, 0),
		deny, allow,
		// A shared anonymous mapping keeps all its pages while one is mapped.
		jump(unix.BPF_JEQ, unix.SYS_MMAP, 0, 4),
		load(offsetArguments+3*8),
		unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND, K: sharedAnonymous},
		jump(unix.BPF_JEQ, sharedAnonymous, 0, 1),
		deny, allow,
	)
	return binary.Append(nil, binary.NativeEndian, program)
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// jump compares what was loaded with value, and skips that many instructions.
func jump(comparison uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison, K: value, Jt: ifTrue, Jf: ifFalse}
}
