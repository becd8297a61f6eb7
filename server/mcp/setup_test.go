package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server/mcp"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestMain(m *testing.M) {
	if os.Getenv("TEST_SERVE_STDIO") != "" {
		rt, err := newShop()
		if err != nil || mcp.Serve(context.Background(), rt, "acme", os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

type sum struct {
	A int64 `json:"a"`
	B int64 `json:"b"`
}

func simple[Out any](name string, run func(context.Context) (Out, error), options ...tools.Option) tools.Tool {
	return tools.New(name, "The "+name+" tool.", func(ctx context.Context, _ struct{}) (Out, error) { return run(ctx) }, options...)
}

func saying(name, text string, options ...tools.Option) tools.Tool {
	return simple(name, func(context.Context) (string, error) { return text, nil }, options...)
}

// parrot calls the tool that a message "use NAME" names, and otherwise repeats the conversation so far.
var parrot = scripted.Func(func(request *models.Request) scripted.Step {
	var texts []string
	for _, message := range request.Messages {
		texts = append(texts, message.Text())
	}
	if name, ok := strings.CutPrefix(texts[len(texts)-1], "use "); ok {
		return scripted.Calls(scripted.Call(name, `{}`))
	}
	return scripted.Text(request.Instructions + strings.Join(texts, "|"))
})

var notes = tools.NewKey[[]string]("notes")

func newShop(options ...runtime.Option) (rt *runtime.Runtime, err error) {
	rt, err = runtime.New(runtime.Agent{Model: parrot, Approve: []string{"refund"}}, append(options, runtime.WithTools(
		tools.New("add", "Adds.", func(_ context.Context, in sum) (map[string]int64, error) {
			return map[string]int64{"sum": in.A + in.B}, nil
		}),
		saying("refund", "refunded"),
		simple("note", func(ctx context.Context) (string, error) { return "noted", tools.Append(ctx, notes, "x") }),
		simple("tenant", func(ctx context.Context) (string, error) { return tools.CallFrom(ctx).Tenant, nil }),
		simple("grow", func(ctx context.Context) (string, error) { return "", rt.Register(ctx, saying("grown", "new")) }),
	))...)
	return rt, err
}

func shop(t *testing.T, options ...runtime.Option) *runtime.Runtime {
	rt, err := newShop(options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rt.Close(context.Background())) })
	return rt
}

// tenantInQuery stands in for a host's authentication.
func tenantInQuery(r *http.Request) (string, error) {
	if tenant := r.URL.Query().Get("tenant"); tenant != "" {
		return tenant, nil
	}
	return "", errors.New("a detail for the host")
}

func handler(t *testing.T, rt *runtime.Runtime, options ...mcp.Option) *mcp.Handler {
	h, err := mcp.NewHandler(rt, tenantInQuery, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	return h
}

// listen returns a URL that lacks only the tenant's name.
func listen(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL + "/mcp?tenant="
}

const older, newer = "2025-11-25", "2026-07-28"

func inBothRevisions(t *testing.T, test func(t *testing.T, revision string)) {
	for _, revision := range []string{older, newer} {
		t.Run(revision, func(t *testing.T) { test(t, revision) })
	}
}

type client struct {
	*sdk.ClientSession
	t *testing.T
}

func connect(t *testing.T, transport sdk.Transport, revision string, options *sdk.ClientOptions) client {
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	require.Equal(t, revision, session.InitializeResult().ProtocolVersion)
	return client{session, t}
}

func dial(t *testing.T, url, revision string) client {
	return connect(t, &sdk.StreamableClientTransport{Endpoint: url}, revision, nil)
}

// call returns the result's texts, one a line, and its structured content.
func (c client) call(name, arguments string) (text, structured string) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	require.NoError(c.t, err)
	var texts []string
	for _, content := range result.Content {
		texts = append(texts, content.(*sdk.TextContent).Text)
	}
	text = strings.Join(texts, "\n")
	assert.Equal(c.t, strings.HasPrefix(text, "error ("), result.IsError)
	encoded, err := json.Marshal(result.StructuredContent)
	require.NoError(c.t, err)
	return text, string(encoded)
}

func (c client) text(name, arguments string) string {
	c.t.Helper()
	text, _ := c.call(name, arguments)
	return text
}

func (c client) names() (names []string) {
	for tool, err := range c.Tools(c.t.Context(), nil) {
		require.NoError(c.t, err)
		names = append(names, tool.Name)
	}
	return names
}
