package mcp_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/server/mcp"
)

const whoAmI = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"tenant"}}`

// post returns the response's status and body. Headers come in pairs.
func post(t *testing.T, url, body string, headers ...string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestAHandlerNeedsADecisionOnAuthentication(t *testing.T) {
	_, err := mcp.NewHandler(shop(t), nil)
	assert.ErrorContains(t, err, "authenticates")
}

func TestBadRequestsAreRefused(t *testing.T) {
	rt := shop(t)
	url := listen(t, handler(t, rt))
	status, body := post(t, url, whoAmI)
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.NotContains(t, body, "detail")
	status, _ = post(t, url+"acme", whoAmI, "Origin", "https://other.example")
	assert.Equal(t, http.StatusForbidden, status)
	status, _ = post(t, url+"acme", whoAmI, "Host", "public.example")
	assert.Equal(t, http.StatusForbidden, status)
	status, _ = post(t, listen(t, handler(t, rt, mcp.BehindProxy()))+"acme", whoAmI, "Host", "public.example")
	assert.Equal(t, http.StatusOK, status)
	status, _ = post(t, url+"acme", "{not JSON")
	assert.Equal(t, http.StatusBadRequest, status)

	oversized := httptest.NewRequest(http.MethodPost, url+"acme", strings.NewReader(`"`+strings.Repeat("x", 5<<20)))
	oversized.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	recorder := httptest.NewRecorder()
	handler(t, rt).ServeHTTP(recorder, oversized)
	assert.Equal(t, http.StatusRequestEntityTooLarge, recorder.Code)
}

func TestAuthenticationDecidesTheTenantOfEveryRequest(t *testing.T) {
	rt := shop(t)
	require.NoError(t, rt.Tenant("acme").Register(t.Context(), saying("ours", "")))
	url := listen(t, handler(t, rt))
	acme, bolt := dial(t, url+"acme", older), dial(t, url+"bolt", older)
	assert.Contains(t, acme.names(), "ours")
	assert.NotContains(t, bolt.names(), "ours")
	_, err := bolt.CallTool(t.Context(), &sdk.CallToolParams{Name: "ours"})
	assert.ErrorContains(t, err, "unknown_tool")

	require.NotEmpty(t, acme.ID())
	_, body := post(t, url+"bolt", whoAmI, "Mcp-Session-Id", acme.ID())
	assert.Contains(t, body, `"text":"bolt"`)
}

func TestAClientOutlastsARestart(t *testing.T) {
	rt := shop(t)
	var current atomic.Pointer[mcp.Handler]
	current.Store(handler(t, rt))
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }))
	c := connect(t, &sdk.StreamableClientTransport{Endpoint: url + "acme", DisableStandaloneSSE: true}, older, nil)
	require.NoError(t, current.Swap(handler(t, rt)).Close())
	assert.Equal(t, "acme", c.text("tenant", `{}`))
}

func TestCloseEndsOpenStreams(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		h := handler(t, shop(t))
		server := httptest.NewServer(h)
		c := connect(t, &sdk.StreamableClientTransport{Endpoint: server.URL + "?tenant=acme"}, revision,
			&sdk.ClientOptions{ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {}})
		assert.NotEmpty(t, c.names())
		require.NoError(t, h.Close())
		status, _ := post(t, server.URL+"?tenant=acme", whoAmI)
		assert.Equal(t, http.StatusServiceUnavailable, status)
		server.Close() // waits for every request
	})
}
