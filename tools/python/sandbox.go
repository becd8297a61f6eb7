//go:build linux && (amd64 || arm64)

package python

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

//go:embed start.py
var startProgram string

// nobody is the user that the code runs as.
const nobody = 65534

// sandbox is how bubblewrap is started for each call.
type sandbox struct {
	config     Config
	command    []string
	credential *syscall.Credential
	filter     []byte
}

func newSandbox(ctx context.Context, config Config) (*sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, fmt.Errorf("code runs only in a sandbox; install bubblewrap 0.8 or later (apt install bubblewrap): %w", err)
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return nil, fmt.Errorf("the memory limit needs /proc and a kernel built with CONFIG_PROC_CHILDREN: %w", err)
	}
	py, err := locate(ctx, config.Interpreter)
	if err != nil {
		return nil, err
	}
	filter, err := seccompFilter()
	if err != nil {
		return nil, err
	}
	box := &sandbox{config: config, command: command(bwrap, py, config), filter: filter}
	if os.Geteuid() == 0 {
		// The kernel exempts root from the process limit, even in a user namespace.
		box.credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	if err := box.verify(ctx); err != nil {
		return nil, fmt.Errorf("no sandbox for %s: %w; %s", py.Executable, err, box.advice(err.Error()))
	}
	return box, nil
}

// command refers to the descriptors that [sandbox.run] passes.
func command(bwrap string, py interpreter, config Config) []string {
	arguments := slices.Concat(
		[]string{bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"},
		[]string{"--uid", strconv.Itoa(nobody), "--gid", strconv.Itoa(nobody), "--hostname", "sandbox"},
		[]string{"--info-fd", "4", "--seccomp", "5", "--file", "6", "/code/main.py"},
		[]string{"--size", strconv.FormatInt(config.MaxScratch, 10), "--tmpfs", "/tmp", "--chdir", "/tmp"},
		// No /proc, which names host paths, and no /dev/zero, whose shared mappings
		// hold memory that no process is charged for.
		[]string{"--dev-bind", "/dev/null", "/dev/null", "--dev-bind", "/dev/urandom", "/dev/urandom"},
		[]string{"--symlink", "/tmp", "/dev/shm"},
		py.mounts(),
		[]string{"--remount-ro", "/"},
	)
	for _, variable := range [][2]string{
		{"HOME", "/tmp"},
		{"PATH", filepath.Dir(py.Executable)},
		{"LD_LIBRARY_PATH", strings.Join(py.Libraries, ":")},
		{"PYTHONPATH", "/tmp"}, // modules that the code writes
		{"PYTHONUTF8", "1"},
		{"PYTHONUNBUFFERED", "1"}, // what was printed before a timeout arrives
		// Per-thread arenas and a thread for each core would use up the limits.
		{"MALLOC_ARENA_MAX", "1"},
		{"OMP_NUM_THREADS", "1"},
	} {
		arguments = append(arguments, "--setenv", variable[0], variable[1])
	}
	return append(arguments, "--", py.Executable, "-I", "-S", "-c", startProgram,
		strconv.FormatInt(config.MaxMemory, 10), strconv.Itoa(config.MaxProcesses))
}

// Some container runtimes map every user to root, or ignore the limit.
const verifyProgram = `
import os, resource, sys
resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
try:
    if os.fork():
        sys.exit("the kernel does not apply the process limit to this user")
except BlockingIOError:
    pass
`

func (s *sandbox) verify(ctx context.Context) error {
	ran, err := s.run(ctx, verifyProgram)
	if err == nil && ran.ExitStatus != 0 {
		err = fmt.Errorf("a trial ended with status %d: %s", ran.ExitStatus, strings.TrimSpace(ran.Stderr))
	}
	return err
}

// advice says what to do about a sandbox that did not start.
func (s *sandbox) advice(failure string) string {
	switch {
	case strings.Contains(failure, "Unknown option"):
		return "install bubblewrap 0.8 or later"
	case s.credential != nil && strings.Contains(failure, "Permission denied") &&
		(strings.Contains(failure, "source") || strings.Contains(failure, "exec")):
		return "under root the sandbox runs as the user nobody, so bubblewrap and Python must be where every user can read them: " +
			"set interpreter to /usr/bin/python3, or install yours outside root's home, such as in /opt"
	case strings.Contains(failure, "MemoryError"), strings.Contains(failure, "map segment"), s.config.MaxMemory < 16<<20:
		return "raise the memory limit, which is " + size(s.config.MaxMemory)
	}
	return "bubblewrap needs unprivileged user namespaces: on Ubuntu 24.04 give it an AppArmor profile that allows userns, " +
		"and in a container use seccomp and AppArmor profiles that allow them"
}
