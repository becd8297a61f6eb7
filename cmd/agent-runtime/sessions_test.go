package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const guardedTodos = "agents: [{approve: [add_todo]}]"

func TestSessionsCanBeListedShownAndDeleted(t *testing.T) {
	u := newUser(t)
	assert.Equal(t, "[]\n", u.ok("sessions", "list", "--json").out)
	for _, command := range []string{"show", "resume", "approve", "deny", "cancel", "delete"} {
		u.fails(`there is no session "nobody"`, "sessions", command, "nobody")
	}
	u.storedNothing()

	u.ok("run", "--session", "old", "hello")
	u.ok("run", "--session", "new", `call set_preference {"key": "tea", "value": "green"}`)
	assert.Equal(t, `["new","old"]`, u.ok("sessions", "list", "--json").get("#.id"))
	assert.Equal(t, `["new"]`, u.ok("sessions", "list", "--json", "--limit", "1").get("#.id"))
	assert.Regexp(t, `^ID +STATUS +UPDATED\nnew +idle .*\nold +idle .*\n$`, u.ok("sessions", "list").out)
	assert.JSONEq(t, `["new", "idle", ["user", "assistant", "tool", "assistant"], {"preferences": {"tea": "green"}}, []]`,
		u.ok("sessions", "show", "new", "--json").get("[id,status,history.#.role,state,pending]"))
	assert.Equal(t, "hello\n", u.ok("sessions", "resume", "old").out)

	assert.Equal(t, "deleted", u.ok("sessions", "delete", "new", "--json").get("status"))
	assert.Equal(t, `["old"]`, u.ok("sessions", "list", "--json").get("#.id"))
}

func TestReadingSessionsNeedsNoSecretAndStartsNoProgram(t *testing.T) {
	u := newUser(t)
	u.ok("run", "--session", "s", "hello")
	t.Setenv("OPENAI_BASE_URL", "")
	config := u.config(`
agents: [{model: {api_key_env: UNSET_KEY}, approve: ["child__*"]}]
tools: {read_file: {root: missing}}
mcpServers: {child: {command: sh, args: [-c, "echo > started"]}}
tenants: [{name: acme, token_env: UNSET_TOKEN}]`)
	assert.Contains(t, u.ok("sessions", "list", config).out, "idle")
	assert.Contains(t, u.ok("sessions", "show", "s", config).out, "hello")
	u.ok("sessions", "delete", "s", config)
	assert.NoFileExists(t, filepath.Join(u.home, "my project", "started"))
}

func TestEachPendingCallIsAnsweredOnItsOwn(t *testing.T) {
	u := newUser(t)
	config := u.config(`agents: [{approve: [calculator]}]`)
	asked := u.ok("run", config, "--json", "--session=-it's", "call calculator {\"expression\": \"1+1\"}\ncall calculator {\"expression\": \"2+2\"}")
	require.Equal(t, `["awaiting_approval",2]`, asked.get("[status,pending.#]"))
	assert.Equal(t, `["-it's"]`, u.ok("sessions", "list", "--status", "awaiting_approval", "--json").get("#.id"))
	assert.Equal(t, exitUsage, u.try("sessions", "approve", config, "--", "-it's").status, "two are pending")

	first := u.paste(asked.log, "sessions approve")
	assert.Contains(t, first.log, "← calculator 2\n")
	denied := u.ok("sessions", "deny", config, "--reason", "too hard", "--json", "--", "-it's")
	assert.Equal(t, `["done","2","permission_denied"]`, denied.get("[status,calls.0.output,calls.1.error.code]"))
	assert.Contains(t, denied.get("text"), "too hard")

	assert.Zero(t, u.paste(asked.log, "sessions approve").status, "the same answer again")
	assert.Contains(t, u.paste(asked.log, "sessions deny").log, "not_pending")
}

func TestAnOpenTurnDoesNotGoOnWithoutItsTools(t *testing.T) {
	u := newUser(t)
	u.write("docs/a.txt", "the secret")
	config := u.config("agents: [{approve: [read_file]}]\ntools: {read_file: {root: docs}}")
	u.ok("run", config, "--session", "s", `call read_file {"path": "a.txt"}`)
	for _, line := range []string{"sessions approve s", "sessions deny s", "sessions resume s", "run --session s hello", "chat --session s"} {
		u.fails("give the --config", strings.Fields(line)...)
	}
	u.fails("give the --config", "sessions", "approve", "s", "--config", u.write("other.yaml", "{}"))
	assert.Contains(t, u.ok("sessions", "approve", "s", config).out, "the secret")
	u.ok("run", "--session", "s", "hello")
}

func TestAnApprovedCallIsShownAlthoughAMessageIsQueuedBehindIt(t *testing.T) {
	u := newUser(t)
	config := u.config(guardedTodos)
	asked := u.ok("run", config, "--session", "s", "call add_todo {\"task\": \"pay\"}\ncall add_todo {\"task\": \"rest\"}")
	u.ok("run", config, "--session", "s", "the next one")
	assert.Contains(t, u.paste(asked.log, "sessions approve").log, "← add_todo Added: pay\n")
	last := u.ok("sessions", "approve", "s", config)
	assert.Equal(t, "→ add_todo {\"task\":\"rest\"}\n← add_todo Added: rest\n(to an earlier message) Result: Added: rest\n", last.log)
	assert.Equal(t, "the next one\n", last.out)
}

func TestCancelNeedsNoModelAndKeepsQueuedMessages(t *testing.T) {
	u := newUser(t)
	config := u.config(guardedTodos)
	u.ok("run", config, "--session", "s", `call add_todo {"task": "pay"}`)
	u.ok("run", config, "--session", "s", "the next one")
	t.Setenv("OPENAI_BASE_URL", "")
	cancelled := u.ok("sessions", "cancel", "s", config)
	t.Setenv("OPENAI_BASE_URL", u.model.URL)
	assert.Equal(t, "the next one\n", u.paste(cancelled.log, "sessions resume").out)
	assert.Equal(t, `["idle",{},[]]`, u.ok("sessions", "show", "s", "--json").get("[status,state,pending]"))
}

func TestALiveOwnersSessionCanBeReadButNotTaken(t *testing.T) {
	u := newUser(t)
	owner := u.start(nil, "run", "--session", "s", "hold")
	receive(t, u.model.held)
	assert.Equal(t, "running", u.ok("sessions", "show", "s", "--json").get("status"))
	impatient := u.config("limits: {lease_time: 1s}")
	for _, args := range [][]string{{"run", "--session", "s", "hello"}, {"sessions", "resume", "s"}, {"sessions", "delete", "s"}} {
		u.fails("session_in_use", append(args, impatient)...)
	}
	close(u.model.release)
	assert.Equal(t, "released\n", owner.wait().out)
}

func TestTenantsHaveTheirOwnSessionsAndBudgets(t *testing.T) {
	u := newUser(t)
	config := u.config("tenants: [{name: acme, token_env: UNSET_TOKEN, budget: {tokens: 5, per: month}}]")
	u.ok("run", config, "--tenant", "acme", "--session", "s", "hello")
	assert.Equal(t, "[]\n", u.ok("sessions", "list", config, "--json").out)
	assert.Equal(t, `["s"]`, u.ok("sessions", "list", config, "--json", "--tenant", "acme").get("#.id"))
	u.fails("budget_exceeded", "run", config, "--tenant", "acme", "again")
	u.ok("run", config, "again")
	assert.Equal(t, exitUsage, u.try("run", config, "--tenant", "amce", "hello").status)
}
