package mcp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"
)

// inherited is all that a child gets of the host's environment.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL",
	// On Windows.
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
	"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
}

func environment(configured map[string]string) []string {
	env := []string{} // nil would inherit everything
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range configured {
		env = append(env, name+"="+value)
	}
	return env
}

// child is a running server process.
type child struct {
	tree          *processTree
	stdin, stdout *os.File
	stderr        *os.File
	grace         time.Duration

	exited  chan struct{}
	exitErr error // set before exited is closed
	logged  chan struct{}
}

func (l *link) openChild(*connection) (wire sdk.Connection, release func(), err error) {
	cmd := exec.Command(l.remote.Command, l.remote.Args...)
	cmd.Dir, cmd.Env = l.remote.Dir, environment(l.remote.Env)
	c := &child{grace: l.remote.timing.grace, exited: make(chan struct{}), logged: make(chan struct{})}

	// The pipes are our own, since cmd.Wait would close its before all is read.
	var childIn, childOut, childErr *os.File
	var errs [3]error
	childIn, c.stdin, errs[0] = os.Pipe()
	c.stdout, childOut, errs[1] = os.Pipe()
	c.stderr, childErr, errs[2] = os.Pipe()
	defer closeAll(childIn, childOut, childErr)
	if err = errors.Join(errs[:]...); err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childErr
		c.tree, err = startTree(cmd)
	}
	if err != nil {
		closeAll(c.stdin, c.stdout, c.stderr)
		return nil, nil, err
	}
	log := l.outputLog()
	go func() {
		defer close(c.logged)
		for lines := bufio.NewReader(c.stderr); ; {
			line, err := readLine(lines, maxLogLineBytes)
			if log("stderr", line); err != nil && !errors.Is(err, errLongLine) {
				return
			}
		}
	}()
	go func() {
		c.exitErr = cmd.Wait()
		close(c.exited)
		c.tree.kill() // what it left behind may hold its output open
		_ = c.stdout.SetReadDeadline(time.Now().Add(c.grace))
	}()
	return newPipe(c, log), func() {}, nil
}

// stop ends the child's input, which asks it to exit, and then insists.
func (c *child) stop() {
	c.tree.survey()
	closeAll(c.stdin)
	if !c.within(c.exited) {
		c.tree.terminate()
		c.within(c.exited)
	}
	c.tree.kill()
	<-c.exited
	c.within(c.logged)
	closeAll(c.stdout, c.stderr)
	<-c.logged
}

func (c *child) within(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(c.grace):
		return false
	}
}

// explain replaces the error of a pipe with the child's exit status, if it has one.
func (c *child) explain(err error) error {
	switch {
	case errors.Is(err, errLongLine):
		return fmt.Errorf("the server sent a message of over %d MiB", maxMessageBytes>>20)
	case !c.within(c.exited):
		return fmt.Errorf("the pipe to the server's process broke: %w", err)
	case c.exitErr != nil:
		return fmt.Errorf("the server's process ended: %w", c.exitErr)
	default:
		return errors.New("the server's process ended")
	}
}

const maxLogLineBytes = 16 << 10

// outputLog returns a function that logs what a child prints, at a limited rate.
func (l *link) outputLog() func(stream string, line []byte) {
	limiter := rate.NewLimiter(100, 1000)
	warn := sync.OnceFunc(func() { l.log.Warn("MCP server prints over 100 lines a second; the excess is not logged") })
	return func(stream string, line []byte) {
		switch {
		case len(line) == 0:
		case limiter.Allow():
			l.log.Info("MCP server printed", stream, l.secrets.hide(string(line)))
		default:
			warn()
		}
	}
}

func closeAll(files ...io.Closer) {
	for _, file := range files {
		_ = file.Close()
	}
}
