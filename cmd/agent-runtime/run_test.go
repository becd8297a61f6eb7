package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const hostile = "plain \x1b]0;title\a \u009b2J \u202eevil\r\n你好 👩‍💻"

func TestRunPrintsTheAnswerAloneOnStdout(t *testing.T) {
	u := newUser(t)
	o := u.ok("run", `call calculator {"expression": "1234 * 5678"}`)
	assert.Equal(t, "Result: 7006652\n", o.out)
	assert.Contains(t, o.log, "→ calculator {\"expression\":\"1234 * 5678\"}\n← calculator 7006652\n(session ")
	assert.Equal(t, "gpt-6.2-sol", u.model.last().get("model"))
}

func TestRunWithJSONPrintsTheReply(t *testing.T) {
	u := newUser(t)
	o := u.ok("--json", "run", `call calculator {"expression": "1 / 0"}`, "--session", "s", "--model", "qwen3")
	assert.JSONEq(t, `["s", "done", "calculator", {"expression": "1 / 0"}, "failed", [], 20]`,
		o.get("[session,status,calls.0.name,calls.0.arguments,calls.0.error.code,pending,usage.total_tokens]"))
	assert.Equal(t, "qwen3", u.model.last().get("model"))
	assert.Equal(t, "[]", u.ok("run", "hello", "--json").get("calls"))
}

func TestAFailedTurnExitsOneWithTheProvidersMessage(t *testing.T) {
	u := newUser(t)
	assert.Empty(t, u.fails("no such model", "run", "refuse").out)
	assert.Equal(t, `["failed","model_error"]`, u.fails("model_error", "run", "refuse", "--json").get("[status,error.code]"))
}

func TestWithoutAKeyRunSaysWhatToSetAndStoresNothing(t *testing.T) {
	u := newUser(t)
	t.Setenv("OPENAI_BASE_URL", "")
	assert.Contains(t, u.fails("OPENAI_API_KEY", "run", "hello").log, "OPENAI_BASE_URL to a local server")
	u.storedNothing()
}

func TestThePromptCanComeOnStdin(t *testing.T) {
	u := newUser(t)
	long := strings.Repeat("长 line\n", 50_000)
	assert.Equal(t, long, u.pipe(long, "run", "-").out)
	assert.Equal(t, "hi\n", u.pipe("\xff\xfeh\x00i\x00", "run").out, "UTF-16, as PowerShell pipes it")
	assert.Contains(t, u.pipe(strings.Repeat(long, 3), "run").log, "too_large")
	assert.Equal(t, "two words\n", u.pipe("left unread", "run", "two", "words").out)
}

func TestAnImageReachesTheModel(t *testing.T) {
	u := newUser(t)
	u.ok("run", "look", "--image", u.write("dot.png", "\x89PNG\r\n\x1a\nrest"))
	assert.Contains(t, u.model.last().get("messages.0.content"), "data:image/png;base64,")
	u.fails("text/plain", "run", "look", "--image", u.write("note.png", "not a picture"))
}

func TestAPipeGetsTheAnswerOnceAndUnchangedAfterARetry(t *testing.T) {
	u := newUser(t)
	assert.Equal(t, hostile+"\n", u.ok("run", "break "+hostile).out)
}

func TestNothingForReadingHoldsAControlSequence(t *testing.T) {
	u := newUser(t)
	run := u.ok("run", "--session", "s", "--json", `call add_todo {"task": `+quote(hostile)+`}`)
	assert.Equal(t, hostile, run.get("calls.0.arguments.task"), "JSON keeps the value")
	for _, shown := range []string{run.out, run.log, u.ok("sessions", "show", "s").out, u.fails("unknown_tool", "tools", "call", hostile).log} {
		assert.False(t, strings.ContainsAny(shown, "\x1b\a\u009b\u202e\r"), shown)
		assert.Contains(t, shown, "你好")
	}
}

func TestASessionLastsInAStoreThatOnlyItsUserCanRead(t *testing.T) {
	u := newUser(t)
	u.ok("run", "--session", "s", `call add_todo {"task": "buy milk"}`)
	assert.Contains(t, u.ok("run", "--session", "s", "call list_todos {}").out, "buy milk")
	assert.NotContains(t, u.ok("run", "--session", "s", "--data-dir", t.TempDir(), "call list_todos {}").out, "buy milk")
	for _, path := range []string{"agent-runtime", "agent-runtime/sessions.db"} {
		info, err := os.Stat(filepath.Join(u.home, "data", path))
		require.NoError(t, err)
		if os.PathSeparator == '/' {
			assert.Zero(t, info.Mode().Perm()&0o077, path)
		}
	}
}

func TestChatAnswersEachPipedLineInOneSession(t *testing.T) {
	u := newUser(t)
	o := u.pipe("\ufeffone\r\n\r\ntwo\r\n/exit\r\nthree\r\n", "chat")
	assert.Equal(t, outcome{out: "one\ntwo\n", log: o.log}, o)
	assert.Equal(t, `["one","one","two"]`, u.model.last().get("messages.#.content"))

	o = u.pipe("refuse\nnever sent\n", "chat")
	assert.Equal(t, outcome{status: exitFailure, log: o.log}, o)
}

func TestChatWithoutATerminalApprovesNothing(t *testing.T) {
	u := newUser(t)
	o := u.pipe(`call add_todo {"task": "pay"}`+"\ny\n", "chat", "--session", "s", u.config("agents: [{approve: [add_todo]}]"))
	require.Zero(t, o.status, o.log)
	assert.Equal(t, `["awaiting_approval",{}]`, u.ok("sessions", "show", "s", "--json").get("[status,state]"))
	assert.Contains(t, o.log, "queued behind")

	assert.Zero(t, u.paste(o.log, "sessions approve").status)
	assert.Equal(t, `["idle","pay"]`, u.ok("sessions", "show", "s", "--json").get("[status,state.todos.0.task]"))
}
