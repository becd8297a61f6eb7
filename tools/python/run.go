//go:build linux && (amd64 || arm64)

package python

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// run runs code in a new sandbox, and returns once all its processes are gone.
// If the code was stopped, the outcome holds its output until then.
func (s *sandbox) run(ctx context.Context, code string) (outcome, error) {
	// The signal for a parent's death is sent when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &output{limit: s.config.MaxOutput}, &output{limit: s.config.MaxOutput}
	cmd := exec.CommandContext(ctx, s.command[0], s.command[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = []string{}, "/", stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential, Setpgid: true, Pdeathsig: syscall.SIGKILL}
	// The group includes a sandbox that is still being set up.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	var hostEnds descriptors
	defer hostEnds.close()
	if err := s.start(cmd, code, &hostEnds); err != nil {
		return outcome{}, errors.Join(context.Cause(ctx), fmt.Errorf("starting bubblewrap: %w", err))
	}
	control, info := hostEnds[0], hostEnds[1]
	defer context.AfterFunc(ctx, func() { control.Close() })()

	init, startErr := awaitInit(control, info)
	if startErr == nil {
		defer init.end()
		go watchMemory(ctx, init.pid, s.config.MaxMemory, stop)
		_, startErr = control.Write([]byte{'.'})
	}
	control.Close()
	waitErr := cmd.Wait()

	ran := outcome{ExitStatus: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
	switch {
	case waitErr != nil && ctx.Err() != nil:
		return ran, context.Cause(ctx)
	case startErr != nil:
		return ran, fmt.Errorf("the sandbox did not start (%w): %s", startErr, strings.TrimSpace(ran.Stderr))
	case ran.ExitStatus < 0:
		return ran, fmt.Errorf("the sandbox was ended from outside: %w", waitErr)
	}
	return ran, nil
}

type descriptors []*os.File

func (d *descriptors) close() {
	for _, file := range *d {
		file.Close()
	}
}

// start starts bubblewrap with descriptors 3 to 6: a socket to start.py, a socket
// for its own report, the seccomp filter and the code.
func (s *sandbox) start(cmd *exec.Cmd, code string, hostEnds *descriptors) error {
	var passed descriptors
	defer passed.close()
	for range 2 {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		err = unix.SetNonblock(pair[0], true) // so that Close ends a Read
		*hostEnds = append(*hostEnds, os.NewFile(uintptr(pair[0]), "sandbox"))
		passed = append(passed, os.NewFile(uintptr(pair[1]), "host"))
		if err != nil {
			return err
		}
	}
	for _, content := range [][]byte{s.filter, []byte(code)} {
		fd, err := unix.MemfdCreate("run_code", unix.MFD_CLOEXEC)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), "input")
		passed = append(passed, file)
		if _, err := file.WriteAt(content, 0); err != nil {
			return err
		}
	}
	cmd.ExtraFiles = passed
	return cmd.Start()
}

// initProcess is process 1 of a sandbox. When it ends, the kernel kills the rest.
type initProcess struct{ pid, pidfd int }

// awaitInit waits until start.py is ready. That then waits for an answer, so the
// init is alive and its number cannot have passed to another process.
func awaitInit(control, info io.Reader) (initProcess, error) {
	if _, err := control.Read(make([]byte, 1)); err != nil {
		return initProcess{}, errors.New("it ended early")
	}
	var report struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(info).Decode(&report); err != nil {
		return initProcess{}, fmt.Errorf("bubblewrap's report: %w", err)
	}
	pidfd, err := unix.PidfdOpen(report.PID, 0)
	return initProcess{pid: report.PID, pidfd: pidfd}, os.NewSyscallError("pidfd_open", err)
}

// end returns when the sandbox is empty. Bubblewrap itself does not wait for that.
func (p initProcess) end() {
	defer unix.Close(p.pidfd)
	_ = unix.PidfdSendSignal(p.pidfd, unix.SIGKILL, nil, 0) // it may be gone already
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	// A host that is process 1 of a container inherits it, and must reap it.
	_ = unix.Waitid(unix.P_PIDFD, p.pidfd, nil, unix.WEXITED|unix.WNOHANG, nil)
}
