//go:build unix

package mcp

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// guardScript ends its process group once its input does, which only the host's
// death brings about. That covers SIGKILL, and grandchildren, as Pdeathsig does not.
const guardScript = `trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0`

// processTree is a child and its descendants, in a process group of their own.
type processTree struct {
	root, group int
	guard       *exec.Cmd // nil on a system without a shell
	lifeline    io.Closer

	mu      sync.Mutex
	members []*os.Process // found by survey, in the group or not
	killed  bool
}

func startTree(cmd *exec.Cmd) (*processTree, error) {
	t := new(processTree)
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.Env, guard.Dir, guard.SysProcAttr = environment(nil), "/", &syscall.SysProcAttr{Setpgid: true}
	if lifeline, err := guard.StdinPipe(); err == nil && guard.Start() == nil {
		t.guard, t.lifeline, t.group = guard, lifeline, guard.Process.Pid
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: t.group}
	if err := cmd.Start(); err != nil {
		if t.guard != nil {
			t.kill()
		}
		return nil, err
	}
	if t.root = cmd.Process.Pid; t.guard == nil {
		t.group = t.root
	}
	t.members = []*os.Process{cmd.Process}
	return t, nil
}

// survey notes the descendants while they can still be traced to the child, for
// the sake of those that left the group, as browsers do. It finds them only on Linux.
func (t *processTree) survey() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.killed {
		return
	}
	for queue := childrenOf(t.root); len(queue) > 0; queue = queue[1:] {
		if process, err := os.FindProcess(queue[0]); err == nil { // a handle that no reused id can confuse
			t.members = append(t.members, process)
		}
		queue = append(queue, childrenOf(queue[0])...)
	}
}

func childrenOf(parent int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, path := range lists {
		list, _ := os.ReadFile(path) // the thread may have ended since
		for field := range strings.FieldsSeq(string(list)) {
			if id, err := strconv.Atoi(field); err == nil {
				children = append(children, id)
			}
		}
	}
	return children
}

func (t *processTree) terminate() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.killed {
		_ = syscall.Kill(-t.group, syscall.SIGTERM)
	}
}

func (t *processTree) kill() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.killed {
		return
	}
	t.killed = true
	_ = syscall.Kill(-t.group, syscall.SIGKILL)
	for _, process := range t.members {
		_ = process.Kill()
	}
	if t.guard != nil {
		_ = t.lifeline.Close()
		_ = t.guard.Wait()
	}
}
