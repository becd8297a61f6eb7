package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheEnvironmentsKeyNeverGoesToAServerThatTheFileNames(t *testing.T) {
	u := newUser(t)
	t.Setenv("OPENAI_API_KEY", "ambient")
	u.ok("run", "hello")
	assert.Equal(t, "Bearer ambient", u.model.last().header.Get("Authorization"))
	u.ok("run", "hello", u.config(`agents: [{model: {base_url: "${TEST_MODEL_URL}"}}]`))
	assert.Empty(t, u.model.last().header.Get("Authorization"))

	own := u.config(`agents: [{model: {base_url: "${TEST_MODEL_URL}", api_key_env: MY_KEY}}]`)
	u.fails("MY_KEY is not set, but line 1", "run", "hello", own)
	t.Setenv("MY_KEY", "mine")
	u.ok("run", "hello", own)
	assert.Equal(t, "Bearer mine", u.model.last().header.Get("Authorization"))
}

func TestAnAgentsSettingsReachItsModel(t *testing.T) {
	u := newUser(t)
	u.ok("run", "hello", u.config(`
agents:
  - instructions: Be brief.
    tools: ["*_todo*"]
    model:
      name: 4.10
      temperature: 0
      max_output_tokens: 99
      reasoning_effort: low
      headers: {X-Team: blue}
      extra_body: {top_k: 3, nested: {on: true}}
      limits: {concurrent: 1}`))
	request := u.model.last()
	assert.JSONEq(t, `["4.10", 0, 99, "low", 3, {"on": true}, "Be brief.", ["add_todo", "complete_todo", "list_todos"]]`,
		request.get("[model,temperature,max_tokens,reasoning_effort,top_k,nested,messages.0.content,tools.#.function.name]"))
	assert.Equal(t, "blue", request.header.Get("X-Team"))

	u.ok("run", "hello", u.config(`agents: [{model: {prompted_tools: true}}]`))
	assert.Empty(t, u.model.last().get("tools"))
	assert.Contains(t, u.model.last().get("messages.0.content"), "calculator")
}

func TestLimitsInTheFileHold(t *testing.T) {
	u := newUser(t)
	const call = `call list_todos {}`
	u.fails("max_steps", "run", call, u.config("agents: [{max_steps: 1}]"))
	u.fails("budget_exceeded", "run", call, u.config("agents: [{budget: {turn_tokens: 5}}]"))
	u.fails("too_large", "run", call, u.config("limits: {message_bytes: 4B}"))
}

func TestAFallbackOfAnotherProviderTakesOver(t *testing.T) {
	u := newUser(t)
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "/v1/messages", r.URL.Path)
		assert.Contains(t, string(body), `"budget_tokens":2000`)
		assert.NotContains(t, string(body), "cache_control")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer down.Close()
	o := u.ok("run", "hello", u.config(fmt.Sprintf(`
agents:
  - model:
      {provider: anthropic, name: claude, base_url: %q, retries: 0, thinking_budget: 2000, prompt_caching: false, fallback: [spare]}`, down.URL)))
	assert.Equal(t, "hello\n", o.out)
	assert.Equal(t, "spare", u.model.last().get("model"))
}

func TestEachProviderAsksForItsOwnKey(t *testing.T) {
	u := newUser(t)
	u.fails("GEMINI_API_KEY", "run", "hello", u.config("agents: [{model: {provider: gemini, name: g}}]"))
	u.fails("ANTHROPIC_API_KEY", "run", "hello", u.config("agents: [{model: {provider: anthropic, name: c}}]"))
	u.fails("provider: anthropic", "run", "hello", u.config("agents: [{model: {thinking: true}}]"))
	u.storedNothing()
}

func TestAnAgentReachesOnlyTheAgentsThatItLists(t *testing.T) {
	u := newUser(t)
	config := u.config(`
agents:
  - {name: front, tools: [], sub_agents: [maths], hand_offs: [billing]}
  - {name: maths, approve: [calculator]}
  - {name: billing, model: big}`)
	asked := u.ok("run", config, "--session", "s", `call maths {"task": `+quote(`call calculator {"expression": "6*7"}`)+`}`)
	assert.NotRegexp(t, "maths|billing", u.model.last().get("tools.#.function.name"))
	assert.Equal(t, "Result: Result: 42\n", u.paste(asked.log, "sessions approve").out)
	assert.Equal(t, `["hand_off_to_billing","maths"]`, u.model.last().get("tools.#.function.name"))

	u.ok("run", config, "--session", "s", "call hand_off_to_billing {}")
	assert.Equal(t, "billing", u.ok("sessions", "show", "s", "--json").get("agent"))
	u.ok("run", config, "--agent", "billing", "hello")
	assert.Equal(t, "big", u.model.last().get("model"))
}

func TestTheStoreIsWhereTheFileSays(t *testing.T) {
	u := newUser(t)
	u.ok("run", "hello", u.config("store: state/own.db"))
	assert.FileExists(t, filepath.Join(u.home, "my project", "state", "own.db"))
	assert.Equal(t, "1", u.ok("sessions", "list", "--json", u.config("store: sqlite:./state/own.db")).get("#"))
	assert.NotContains(t, u.fails("want a postgres:// URL", "run", "hello", u.config("store: mysql://me:hunter2@db/x")).log, "hunter2")
	u.storedNothing()
}

func TestSpansReachTheCollectorWithoutContentUnlessAsked(t *testing.T) {
	u := newUser(t)
	var received output
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/v1/traces blue", r.URL.Path+" "+r.Header.Get("X-Team"))
		_, _ = io.Copy(&received, r.Body)
	}))
	defer collector.Close()
	tracing := fmt.Sprintf("tracing:\n  endpoint: %s\n  headers: {X-Team: blue}\n", collector.URL)
	u.ok("run", `call add_todo {"task": "private"}`, u.config(tracing))
	assert.Contains(t, received.String(), "add_todo")
	assert.NotContains(t, received.String(), "private")
	u.ok("run", `call add_todo {"task": "private"}`, u.config(tracing+"  content: true"))
	assert.Contains(t, received.String(), "private")
}
