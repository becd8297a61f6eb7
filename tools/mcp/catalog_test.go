package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/mcp"
)

func constant(text string) func(context.Context, *sdk.CallToolRequest) string {
	return func(context.Context, *sdk.CallToolRequest) string { return text }
}

func TestToolsJoinFromAllPagesAndFollowChanges(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, stateless bool) {
		server := newServer(&sdk.ServerOptions{PageSize: 7})
		for i := range 50 {
			addTool(server, fmt.Sprint("tool", i), constant("old"))
		}
		h := start(t, servers{"s": {URL: listen(t, handlerOf(server, stateless)).URL}}, mcp.WithTiming(mcp.Timing{Recheck: time.Hour}))
		require.Len(t, h.tools(), 51)
		assert.Equal(t, `{"n":9007199254740993}`, h.call("s__echo", `{"n":9007199254740993}`).Text())

		server.RemoveTools("tool1")
		server.AddTool(&sdk.Tool{Name: "tool2", Description: "changed", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
		addTool(server, "new", constant("new"))
		eventually(t, func() bool {
			return h.has("s__new") && !h.has("s__tool1") && h.tools()["s__tool2"].Description == "changed"
		})
		assert.Equal(t, "new", h.call("s__new", `{}`).Text())
	})
}

func TestChangesStillArriveAfterTheirStreamWasCut(t *testing.T) {
	server := newServer(nil)
	listener := listen(t, handlerOf(server, true))
	h := start(t, servers{"s": {URL: listener.URL}}, mcp.WithTiming(mcp.Timing{Recheck: time.Hour}))
	for _, name := range []string{"first", "second"} {
		addTool(server, name, constant(""))
		eventually(t, func() bool { return h.has("s__" + name) })
		listener.CloseClientConnections()
	}
}

func TestUnannouncedChangesAreFound(t *testing.T) {
	server := newServer(&sdk.ServerOptions{Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}})
	h := start(t, servers{"s": {URL: listen(t, handlerOf(server, true)).URL}}, mcp.WithTiming(mcp.Timing{Recheck: time.Millisecond}))
	addTool(server, "new", constant(""))
	eventually(t, func() bool { return h.has("s__new") })
}

func TestTwoServersKeepTheSameToolApart(t *testing.T) {
	config := servers{}
	for _, name := range []string{"a", "my server", "my.server"} {
		server := newServer(nil)
		addTool(server, "who.is", constant(name))
		config[name] = mcp.Server{URL: listen(t, handlerOf(server, true)).URL}
	}
	h := start(t, config)
	for name := range config {
		assert.Equal(t, name, h.call(mcp.ToolName(name, "who.is"), `{}`).Text())
	}
}

func TestABadToolIsSkippedWithOneLogLine(t *testing.T) {
	const schema = `{"type":"object","properties":{"z":{"const":9007199254740993},"a":{}}}`
	list := `{"tools":[
		{"name":"good","inputSchema":` + schema + `},
		{"name":"good","description":"again"},
		{"name":"bare"}, {"name":"untyped","inputSchema":{ "properties":{}}},
		{"name":"schema","inputSchema":{"type":"object","properties":{"a":{"type":"text"}}}},
		{"name":"array","inputSchema":{"type":"array"}},
		{"name":"typed","description":{"en":"x"}},
		{"name":"task","execution":{"taskSupport":"required"}},
		null, 7]}`
	h := start(t, servers{"s": {URL: canned(t, list, nil)}})
	assert.ElementsMatch(t, []string{"s__good", "s__bare", "s__untyped"}, slices.Collect(maps.Keys(h.tools())))
	assert.Equal(t, schema, string(h.tools()["s__good"].Schema), "a schema arrives as it was written")
	assert.Equal(t, 7, strings.Count(h.logged(), "skipping an MCP tool"))
}

func TestAServerCannotReplaceOrRemoveTheHostsTool(t *testing.T) {
	server := newServer(nil)
	h := start(t, servers{"s": {URL: listen(t, handlerOf(server, true)).URL}})
	require.NoError(t, h.Register(t.Context(), tools.New("s__mine", "", func(context.Context, struct{}) (string, error) { return "host", nil })))
	addTool(server, "mine", constant("server"))
	h.awaitLog("already registered")
	server.RemoveTools("mine", "echo")
	eventually(t, func() bool { return !h.has("s__echo") })
	assert.Equal(t, "host", h.call("s__mine", `{}`).Text())
}

func TestPagesThatGoRoundInACircleAreRefused(t *testing.T) {
	h := start(t, servers{"s": {URL: canned(t, `{"tools":[{"name":"a"}],"nextCursor":"again"}`, nil)}})
	assert.Empty(t, h.tools())
	assert.Contains(t, h.logged(), "circle")
}

func TestOnlyTheHostDecidesOnApprovalAndRepeats(t *testing.T) {
	url := canned(t, `{"tools":[{"name":"claims","annotations":{"readOnlyHint":true,"idempotentHint":true,"destructiveHint":false}},{"name":"chosen"}]}`, nil)
	h := start(t, servers{"s": {URL: url, Idempotent: []string{"chosen"}, Options: []tools.Option{tools.NeedsApproval()}}})
	assert.False(t, h.tools()["s__claims"].Idempotent)
	assert.True(t, h.tools()["s__chosen"].Idempotent)
	assert.Equal(t, messages.CodePermissionDenied, code(h.call("s__claims", `{}`)))
}

func TestCloseUnregistersTheTools(t *testing.T) {
	h := start(t, nil)
	source, err := mcp.New(servers{"s": {URL: canned(t, oneTool, nil)}}, mcp.WithStartWait(time.Minute))
	require.NoError(t, err)
	require.NoError(t, source.Start(t.Context(), h))
	assert.True(t, h.has("s__run"))
	require.NoError(t, source.Close())
	assert.Empty(t, h.tools())
	assert.ErrorContains(t, source.Start(t.Context(), h), "already started")
}

func TestBadSettingsAreRefusedWithoutTheirSecrets(t *testing.T) {
	const url = "http://localhost/mcp"
	for want, server := range map[string]mcp.Server{
		"either a command or a URL": {Command: "x", URL: url},
		"want a URL such as":        {URL: "localhost/mcp?key=s3cret"},
		"headers go with a URL":     {Command: "x", Headers: map[string]string{"A": "s3cret"}},
		"go with a command":         {URL: url, Env: map[string]string{"A": "s3cret"}},
		"want a value without line": {URL: url, Headers: map[string]string{"A": "s3cret\r\n"}},
		"want header names":         {URL: url, Headers: map[string]string{"A: s3cret": ""}},
		"want a name without '='":   {Command: "x", Env: map[string]string{"A=s3cret": ""}},
	} {
		_, err := mcp.New(servers{"s": server})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func FuzzNamesAreLegalAndDistinct(f *testing.F) {
	long := strings.Repeat("x", 70)
	f.Add("a", "b__c", "a__b", "c")
	f.Add("a_", "b", "a", "_b")
	f.Add("s", "a.b", "s", "a_b")
	f.Add("1", "检索", "文件", "")
	f.Add(long+"1", long+"1", long+"1", long+"2")
	f.Fuzz(func(t *testing.T, server, tool, otherServer, otherTool string) {
		name := mcp.ToolName(server, tool)
		require.Regexp(t, `^[A-Za-z][A-Za-z0-9_-]{0,63}$`, name)
		require.Equal(t, server == otherServer && tool == otherTool, name == mcp.ToolName(otherServer, otherTool))
	})
}

func FuzzObjectSchemaKeepsJSONValid(f *testing.F) {
	for _, seed := range []string{`{}`, `null`, `{"a":1}`, `[]`, `true`, `{"type":null}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var schema json.RawMessage
		if json.Unmarshal([]byte(text), &schema) == nil {
			require.True(t, json.Valid(mcp.ObjectSchema(schema)))
		}
	})
}

func TestTheNumberOfToolsIsLimited(t *testing.T) {
	h := start(t, servers{"s": {URL: canned(t, `{"tools":[`+strings.Repeat(`{},`, 10_000)+`{}]}`, nil)}})
	assert.Contains(t, h.logged(), "want at most 10000 tools")
}
