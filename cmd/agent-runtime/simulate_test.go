package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSimulateReportsAsTextJSONAndHTML(t *testing.T) {
	u := newUser(t)
	t.Setenv("OPENAI_BASE_URL", "")
	page := filepath.Join(t.TempDir(), "report.html")
	o := u.ok("simulate", "--sessions", "10", "--turns", "2", "--latency", "0", "--json", "--html", page)
	assert.Equal(t, "[20,0]", o.get("[turns,violations]"))
	assert.Empty(t, o.log, "a pipe gets no progress bar")
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(html), "<svg")
	assert.Contains(t, u.ok("simulate", "--sessions", "2", "--latency", "0", "--wire").out, "No violations")
	u.storedNothing()
}

func TestSimulateFakesTheFilesToolsOnAThrowawayStore(t *testing.T) {
	u := newUser(t)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	u.write("empty/.keep", "")
	args := []string{"simulate", "--sessions", "8", "--latency", "0", "--json", u.config(`
agents: [{model: {api_key_env: UNSET_KEY}, tools: [read_file]}]
tools: {read_file: {root: empty}}
store: real.db`)}
	faked := u.ok(args...)
	assert.NotEqual(t, "0", faked.get("tool_calls"))
	assert.Equal(t, "{}", faked.get("call_errors"))
	assert.NotEqual(t, "{}", u.ok(append(args, "--real", "read_*")...).get("call_errors"), "the made-up files do not exist")
	assert.NoFileExists(t, filepath.Join(u.home, "my project", "real.db"))
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAViolationExitsOneWithACommandThatReplaysIt(t *testing.T) {
	u := newUser(t)
	o := u.fails("violations", "simulate", "--sessions", "3", "--seed", "7", "--latency", "1m", "--patience", "20ms", u.config(guardedTodos))
	before, _, _ := strings.Cut(o.out, "\n  replay: ")
	violation := before[strings.LastIndex(before, "\n")+1:]
	require.Contains(t, violation, "progress in ")

	again := u.paste(o.out, "simulate")
	assert.Equal(t, exitFailure, again.status, again.log)
	assert.Contains(t, again.out, violation)
	assert.Contains(t, again.out, "seed 7")
	assert.Equal(t, 1, strings.Count(again.out, "progress in "), "only that session runs")
}

func TestRunWorksAgainstTheSimulatedModel(t *testing.T) {
	u := newUser(t)
	endpoint := u.start(nil, "simulate", "model", "--latency", "0")
	t.Setenv("OPENAI_BASE_URL", strings.TrimSpace(eventually(t, "\n", endpoint.out.String)))
	assert.Equal(t, "done", u.ok("run", "hello", "--json").get("status"))
	assert.Zero(t, endpoint.end().status)
}
