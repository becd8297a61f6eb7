package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools/mcp"
)

func TestMain(m *testing.M) {
	if role := os.Getenv("TEST_ROLE"); role != "" {
		play(role)
		return
	}
	goleak.VerifyTestMain(m)
}

type servers = map[string]mcp.Server

// host is a runtime with an MCP source, and the source's log.
type host struct {
	*runtime.Runtime
	t *testing.T

	mu  sync.Mutex
	log bytes.Buffer
}

func start(t *testing.T, config servers, options ...mcp.Option) *host {
	t.Helper()
	h := &host{t: t}
	source, err := mcp.New(config, append([]mcp.Option{
		mcp.WithLogger(slog.New(slog.NewTextHandler(h, nil))), mcp.WithStartWait(time.Minute),
	}, options...)...)
	require.NoError(t, err)
	h.Runtime, err = runtime.New(runtime.Agent{Model: scripted.New()}, runtime.WithSources(source))
	require.NoError(t, err)
	t.Cleanup(func() {
		if assert.NoError(t, h.Close(context.Background())); t.Failed() {
			t.Log(h.logged())
		}
	})
	return h
}

func (h *host) Write(line []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(line)
}

func (h *host) logged() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.String()
}

func (h *host) awaitLog(text string) {
	h.t.Helper()
	eventually(h.t, func() bool { return strings.Contains(h.logged(), text) })
}

func (h *host) call(name, arguments string) messages.Result {
	result, _ := h.Call(h.t.Context(), name, json.RawMessage(arguments))
	return result
}

func (h *host) tools() map[string]runtime.ToolInfo {
	infos, err := h.Tools(h.t.Context())
	assert.NoError(h.t, err)
	byName := map[string]runtime.ToolInfo{}
	for _, info := range infos {
		byName[info.Name] = info
	}
	return byName
}

func (h *host) has(name string) bool { return h.tools()[name].Name != "" }

func code(result messages.Result) messages.Code {
	if result.Error == nil {
		return ""
	}
	return result.Error.Code
}

// eventually is for what happens in other processes or behind sockets.
func eventually(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, 30*time.Second, 5*time.Millisecond)
}

func newServer(options *sdk.ServerOptions) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, options)
	addTool(server, "echo", func(_ context.Context, request *sdk.CallToolRequest) string { return string(request.Params.Arguments) })
	return server
}

func addTool(server *sdk.Server, name string, run func(context.Context, *sdk.CallToolRequest) string) {
	server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(ctx, request)}}}, nil
		})
}

func handlerOf(server *sdk.Server, stateless bool) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
}

func listen(t *testing.T, handler http.Handler) *httptest.Server {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	return listener
}

// inBothRevisions runs a test against a server with sessions, and against one of revision 2026-07-28.
func inBothRevisions(t *testing.T, test func(t *testing.T, stateless bool)) {
	t.Run("sessions", func(t *testing.T) { test(t, false) })
	t.Run("stateless", func(t *testing.T) { test(t, true) })
}

// canned is a server that answers tools/list and tools/call with the given JSON.
func canned(t *testing.T, list string, call func(http.ResponseWriter, *http.Request) (reply string)) string {
	return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		reply := `"error":{"code":-32601,"message":"no such method"}`
		switch request.Method {
		case "initialize":
			reply = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"canned"}}`
		case "tools/list":
			reply = `"result":` + list
		case "tools/call":
			reply = call(w, r)
		}
		if request.ID != nil && reply != "" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"jsonrpc":"2.0","id":` + string(request.ID) + `,` + reply + `}`))
		}
	})).URL
}

const oneTool = `{"tools":[{"name":"run","inputSchema":{"type":"object"}}]}`
