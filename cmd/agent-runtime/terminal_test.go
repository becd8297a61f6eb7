package main

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/internal/testenv"
)

// screen is the command in a real terminal, which a tmux server of its own provides.
type screen struct {
	*testing.T
	program, socket string
}

func (u *user) inTerminal(args ...string) screen {
	s := screen{T: u.T, program: testenv.NeedProgram(u, "tmux"), socket: filepath.Join(u.home, "t")}
	script := "trap : INT; " + terminal.Command(append([]string{self(u)}, args...)...) + `; echo "exit status $?"; read -r _`
	s.tmux("new-session", "-d", "-x", "200", "-y", "100", "sh", "-c", script)
	u.Cleanup(func() { s.tmux("kill-server") })
	return s
}

func (s screen) tmux(args ...string) string {
	out, err := exec.Command(s.program, append([]string{"-u", "-f", "/dev/null", "-S", s.socket}, args...)...).CombinedOutput()
	require.NoError(s, err, string(out))
	return string(out)
}

func (s screen) enter(line string) { s.tmux("send-keys", "-l", line+"\r") }

func (s screen) press(key string) { s.tmux("send-keys", key) }

func (s screen) shows(text string) string {
	s.Helper()
	return eventually(s, text, func() string { return strings.TrimSpace(s.tmux("capture-pane", "-p")) + "$" })
}

func TestChatAsksAtTheTerminalWithTheExactArguments(t *testing.T) {
	u := newUser(t)
	const question = "a reason to refuse]$"
	s := u.inTerminal("chat", "--session", "s", u.config(guardedTodos))
	s.shows(">$")
	s.enter(`call add_todo {"task": "first"}` + "\ry")
	assert.Contains(t, s.shows(question), "ignoring what was typed", "a yes typed ahead approves nothing")
	s.enter("not today")
	assert.Regexp(t, "Result: .*permission_denied.*not today", s.shows(">$"))

	s.enter("call add_todo {\"task\": \"pay\u200b\u202e1001\"}")
	assert.Contains(t, s.shows(question), `"task": "pay\u200b\u202e1001"`)
	s.enter("y")
	s.shows(">$")

	if runtime.GOOS == "linux" {
		s.enter(strings.Repeat("x", 5000))
		s.shows("so it was not sent")
	}

	s.enter("hold")
	receive(t, u.model.held)
	s.press("C-c")
	assert.Contains(t, s.shows(">$"), "cancelled")

	s.enter(`call add_todo {"task": "later"}`)
	s.shows(question)
	s.press("C-d")
	assert.Contains(t, s.shows("exit status 0"), "sessions approve s ")
	assert.Equal(t, `[1,"later"]`, u.ok("sessions", "show", "s", "--json").get("[state.todos.#,pending.0.arguments.task]"))
}

func TestACancelledAnswerIsNotSaidToStartAgain(t *testing.T) {
	s := newUser(t).inTerminal("run", "trail")
	s.shows("so far")
	s.press("C-c")
	assert.NotContains(t, s.shows("exit status 1"), "starts again")
}

func TestAModelCannotDriveTheTerminal(t *testing.T) {
	s := newUser(t).inTerminal("run", "break before \x1b[2J\x1b[H after")
	shown := s.shows("exit status 0")
	assert.Equal(t, 1, strings.Count(shown, `before \u001b[2J\u001b[H after`), shown)
}

func TestSimulateShowsABarAndStillReportsAfterCtrlC(t *testing.T) {
	s := newUser(t).inTerminal("simulate", "--sessions", "5", "--duration", "1h")
	s.shows("░░░░░")
	s.press("C-c")
	shown := s.shows("exit status 0")
	assert.Contains(t, shown, "Throughput")
	assert.NotContains(t, shown, "░")
}
