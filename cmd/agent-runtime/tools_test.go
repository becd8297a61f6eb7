package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
)

func TestToolsNeedNoKeyAndNoStore(t *testing.T) {
	u := newUser(t)
	t.Setenv("OPENAI_BASE_URL", "")
	assert.Equal(t, `["add_todo","calculator","complete_todo","get_preferences","list_todos","set_preference"]`,
		u.ok("tools", "list", "--json", u.config(`store: "${UNSET_URL}"`)).get("#.name"))
	assert.Equal(t, outcome{out: "1024\n"}, u.ok("tools", "call", "calculator", `{"expression": "2 ^ 10"}`))
	assert.Equal(t, "3.5", u.pipe(`{"expression": "7 / 2"}`, "tools", "call", "calculator", "-", "--json").get("output"))
	assert.Contains(t, u.ok("tools", "call", "add_todo", `{"task": "x"}`).log, "kept only in a session")
	u.storedNothing()
}

func TestAFailedCallGivesItsCodeOnStderr(t *testing.T) {
	u := newUser(t)
	assert.Empty(t, u.fails("invalid_arguments", "tools", "call", "calculator", "{").out)
	assert.Equal(t, "unknown_tool", u.fails("nearest", "tools", "call", "calc", "--json").get("error.code"))
	u.fails("permission_denied", "tools", "call", "add_todo", `{"task": "x"}`, u.config(guardedTodos))
}

func TestAnUnknownToolInAnAgentsListsFailsStartUp(t *testing.T) {
	u := newUser(t)
	u.fails(`approval for "run_code"`, "run", "hello", u.config("agents: [{approve: [run_code]}]"))
	u.fails(`lists the tool "calc"`, "run", "hello", u.config("agents: [{tools: [calc]}]"))
}

func TestTheToolboxFindsItsPathsFromTheFilesFolder(t *testing.T) {
	u := newUser(t)
	u.write("handbook/leave.md", "25 days")
	db, err := sql.Open("sqlite", u.write("shop.db", ""))
	require.NoError(t, err)
	_, err = db.Exec("CREATE TABLE orders AS SELECT 1017 AS id")
	require.NoError(t, err)
	require.NoError(t, db.Close())
	search := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"results": [{"title": "Found it", "url": "https://example.com"}]}`)
	}))
	defer search.Close()
	t.Setenv("SEARCH_URL", search.URL)
	config := u.config(`
tools:
  read_file: {root: ./handbook, timeout: 7s, rate_limit: 100, attempts: 2, max_concurrent: 2}
  web_search: {provider: searxng, url: "${SEARCH_URL}"}
  query_database: {url: "sqlite:./shop.db"}`)
	assert.Contains(t, u.ok("tools", "call", config, "read_file", `{"path": "leave.md"}`).out, "25 days")
	assert.Contains(t, u.ok("tools", "call", config, "query_database", `{"sql": "SELECT id FROM orders"}`).out, "1017")
	assert.Contains(t, u.ok("tools", "call", config, "web_search", `{"query": "it"}`).out, "Found it")
	assert.Contains(t, u.ok("tools", "list", config, "--json").get(`#(name="read_file").description`), "7")
}

func TestASectionWithoutSettingsSwitchesItsToolOn(t *testing.T) {
	testenv.NeedProgram(t, "bwrap")
	u := newUser(t)
	assert.Contains(t, u.ok("tools", "call", u.config("tools:\n  run_code:\n"), "run_code", `{"code": "print(6 * 7)"}`).out, "42")
}

func TestAPastedMCPEntryStartsInTheFilesFolder(t *testing.T) {
	u := newUser(t)
	t.Setenv("CHILD", self(t))
	u.write("notes/a.txt", "from the child")
	u.write("child.yaml", `tools: {read_file: {root: notes}}`)
	config := u.config(`{
	"mcp_start_wait": "1m",
	"mcpServers": {
		"child": {"type": "stdio", "command": "${CHILD}", "args": ["mcp", "--config", "./child.yaml"], "env": {"` + asProgram + `": 1, "GORACE": "${env:GORACE}"}},
		"off": {"url": "${UNSET_URL}", "disabled": true}
	}
}`)
	assert.Contains(t, u.ok("tools", "call", config, "child__read_file", `{"path": "a.txt"}`).out, "from the child")
	assert.FileExists(t, filepath.Join(u.home, ".local", "share", "agent-runtime", "sessions.db"), "the child has no XDG_DATA_HOME")
}

func TestEachTenantReachesAnMCPServerWithItsOwnHeaders(t *testing.T) {
	u := newUser(t)
	remote := sdk.NewServer(&sdk.Implementation{Name: "crm"}, nil)
	sdk.AddTool(remote, &sdk.Tool{Name: "whoami"}, func(_ context.Context, r *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		names := map[string]string{"Bearer everyones-key": "everyone", "Bearer acmes-own-key": "acme"}
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: names[r.Extra.Header.Get("Authorization")]}}}, nil, nil
	})
	crm := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return remote }, &sdk.StreamableHTTPOptions{Stateless: true}))
	defer crm.Close()
	t.Setenv("SHARED_KEY", "everyones-key")
	config := u.config(`
mcp_start_wait: 1m
mcpServers:
  crm: {type: http, url: "` + crm.URL + `", headers: {Authorization: "Bearer ${SHARED_KEY}"}}
tenants:
  - {name: acme, token_env: UNSET_TOKEN, mcp_headers: {crm: {Authorization: "Bearer ${ACME_KEY}"}}}`)
	assert.Equal(t, "everyone\n", u.ok("tools", "call", config, "crm__whoami").out)
	u.fails("ACME_KEY is not set, but line 6", "tools", "call", config, "crm__whoami", "--tenant", "acme")
	t.Setenv("ACME_KEY", "acmes-own-key")
	assert.Equal(t, "acme\n", u.ok("tools", "call", config, "crm__whoami", "--tenant", "acme").out)
}

func TestAnMCPClientCanAskTheAgentButNotPassAnApproval(t *testing.T) {
	u := newUser(t)
	transport := &sdk.CommandTransport{Command: exec.Command(self(t), "mcp", u.config(guardedTodos)), TerminateDuration: patience}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	answer, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "ask_assistant", Arguments: map[string]string{"message": "hello there"}})
	require.NoError(t, err)
	assert.Contains(t, answer.Content[0].(*sdk.TextContent).Text, "hello there")
	refusal, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "add_todo", Arguments: map[string]string{"task": "x"}})
	require.NoError(t, err)
	assert.Contains(t, refusal.Content[0].(*sdk.TextContent).Text, "permission_denied")
	assert.NoError(t, session.Close(), "the command exits 0 when its input ends")
}
