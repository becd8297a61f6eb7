package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
)

func TestWrongUsageExitsTwoAndSaysWhatWouldBeRight(t *testing.T) {
	u := newUser(t)
	for line, complaint := range map[string]string{
		"":                            "the command is missing",
		"simulat":                     "did you mean simulate?",
		"tools":                       "the command is missing",
		"sessions shw":                "did you mean show?",
		"help sessions shw":           "did you mean show?",
		"help nothing":                "unknown command",
		"completion cmd":              "unknown command",
		"run":                         "the prompt is missing",
		"run hello --loud":            "unknown flag: --loud",
		"run hello --session":         "needs an argument",
		"sessions list --tenant=":     "--tenant is empty",
		"chat hello":                  `unexpected argument "hello"`,
		"tools call":                  "want: agent-runtime tools call NAME [JSON]",
		"sessions show":               "want: agent-runtime sessions show ID",
		"sessions delete a b":         `unexpected argument "b"`,
		"sessions list --status busy": "want one of idle, running",
		"simulate --latency 5":        "missing unit",
		"simulate --faults 5":         "from 0 to 1",
		"simulate --sessions 0":       "1 or more",
		"simulate --rate -1":          "0 or more",
		"serve --addr 8080":           "want HOST:PORT",
		"serve --real run_code":       "goes with --demo",
	} {
		o := u.try(strings.Fields(line)...)
		assert.Equal(t, exitUsage, o.status, line)
		assert.Contains(t, o.log, complaint, line)
		assert.Empty(t, o.out, line)
	}
	u.storedNothing()
}

func TestHelpVersionAndCompletionGoToStdout(t *testing.T) {
	u := newUser(t)
	assert.Contains(t, u.ok("--help").out, "agent-runtime serve --demo")
	assert.Contains(t, u.ok("help", "sessions", "deny").out, "--reason")
	assert.Regexp(t, `^agent-runtime \S+\n$`, u.ok("--version").out)
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, u.ok("completion", shell).out, "__complete")
	}
	u.ok("run", "--session", "shopping", "hello")
	u.ok("run", "--session", "sh$(oe)", "hello")
	assert.Equal(t, "shopping\tidle\n:4\n", u.ok("__complete", "sessions", "show", "sh").out)
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "cli.md"))
	require.NoError(t, err)
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		assert.True(t, strings.Contains(string(manual), strings.TrimPrefix(cmd.CommandPath(), "agent-runtime ")), cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { assert.True(t, strings.Contains(string(manual), "--"+flag.Name), flag.Name) })
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(new(app).rootCommand())
}
