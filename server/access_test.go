package server_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestServerCannotBeMadeWithoutAuthentication(t *testing.T) {
	_, err := server.New(newRuntime(t, echo()), nil)
	assert.ErrorContains(t, err, "Authenticator")
	_, err = server.New(newRuntime(t, echo()), tokens, server.WithKeepAlive(0))
	assert.ErrorContains(t, err, "positive")
}

func TestBearerTokens(t *testing.T) {
	authenticate := server.BearerTokens(map[string]string{"": "nobody", "from-a-file\r\n": "acme"})
	for header, want := range map[string]bool{
		"Bearer from-a-file": true, "bearer  from-a-file": true,
		"": false, "Bearer": false, "Bearer ": false, "Basic from-a-file": false, "from-a-file": false, "Bearer from-a-fil": false,
	} {
		tenant, err := authenticate(&http.Request{Header: http.Header{"Authorization": {header}}})
		assert.Equal(t, want, err == nil, header)
		assert.Equal(t, want, tenant == "acme", header)
	}
}

func TestEveryRouteButTheProbesAndTheConsoleNeedsAToken(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	var public []string
	for pattern, described := range operations(t) {
		if described.Security != nil {
			public = append(public, pattern)
			assert.Equal(t, http.StatusOK, c.as("").do(wildcard.ReplaceAllString(pattern, "main.js"), "").StatusCode, pattern)
			continue
		}
		for _, token := range []string{"", "wrong"} {
			got := c.as(token).do(wildcard.ReplaceAllString(pattern, "1")+"?token=acme-token", "{}")
			got.refused(http.StatusUnauthorized, "unauthenticated")
			assert.Equal(t, "Bearer", got.Header.Get("WWW-Authenticate"))
		}
	}
	assert.ElementsMatch(t, []string{"GET /", "GET /console/{file}", "GET /healthz", "GET /readyz"}, public)
}

func TestAnotherTenantsSessionLooksLikeNone(t *testing.T) {
	c := serve(t, newRuntime(t, scripted.New(calls("pay", "{}"), scripted.Text("globex's own"))))
	other := c.as("globex-token")
	probe := func(call string) map[string]string {
		answers := map[string]string{}
		for pattern := range operations(t) {
			if strings.Contains(pattern, "{id}") && !strings.HasSuffix(pattern, "/messages") {
				got := other.do(strings.NewReplacer("{id}", "s", "{turn}", "1", "{call}", call).Replace(pattern), `{"approve":true}`)
				answers[pattern] = got.refused(http.StatusNotFound, messages.CodeNotFound)
			}
		}
		return answers
	}
	before := probe("unknown")
	waiting := c.send("s", "a secret")
	assert.Equal(t, before, probe(waiting.Pending[0].ID))
	assert.JSONEq(t, `{"sessions":[]}`, other.do("GET /v1/sessions", "").body)

	assert.Equal(t, "globex's own", other.send("s", "hello").Text)
	assert.NotContains(t, other.do("GET /v1/sessions/s", "").body, "secret")
	assert.Equal(t, waiting.Pending, decoded[runtime.Transcript](c.do("GET /v1/sessions/s", "")).Pending)
}

func TestTheTokenDecidesTheTenantOfToolsMetricsChatAndMCP(t *testing.T) {
	rt := newRuntime(t, echo())
	require.NoError(t, rt.Tenant("acme").Register(t.Context(),
		tools.New("acme_only", "Names its caller", func(context.Context, struct{}) (string, error) { return "acme's", nil })))
	c := serve(t, rt)
	c.do("POST /v1/chat/completions", chatBody("hello", false), "X-Agent-Session", "chatted")
	for _, probe := range []struct{ request, body, mark string }{
		{"GET /v1/tools", "", "acme_only"},
		{"POST /v1/tools/acme_only/call", "{}", "acme's"},
		{"GET /v1/sessions", "", "chatted"},
		{"GET /v1/service", "", "acme"},
		{"GET /v1/stats", "", `"turns":{"ok":1}`},
		{"GET /metrics", "", `agent_runtime_turns_total{outcome="ok"} 1`},
		{"GET /metrics", "", `agent_runtime_turn_duration_seconds_bucket{le="81.92"} 1`},
		{"POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "acme_only"},
	} {
		headers := []string{"Content-Type", "application/json"}
		if probe.request == "POST /mcp" {
			headers = append(headers, "Accept", "application/json, text/event-stream")
		}
		assert.Contains(t, c.do(probe.request, probe.body, headers...).body, probe.mark)
		assert.NotContains(t, c.as("globex-token").do(probe.request, probe.body, headers...).body, probe.mark)
	}
}

func TestPagesOfOtherOriginsAreRefused(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	for _, header := range [][]string{{"Origin", "https://elsewhere.example"}, {"Sec-Fetch-Site", "same-site"}} {
		c.do("POST /v1/sessions/s/messages", `{"text":"hi"}`, header...).refused(http.StatusForbidden, messages.CodePermissionDenied)
		for _, request := range []string{"OPTIONS /v1/sessions/s/messages", "GET /v1/tools"} {
			assert.Empty(t, c.do(request, "", header...).Header.Get("Access-Control-Allow-Origin"))
		}
	}
}

func TestWrongRoutesHaveTheShapeOfAnyError(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	for _, path := range []string{"/v2", "/v1/sessions/", "/v1//sessions", "/v1/tools/../sessions", "/console/none.js", "/console/..%2Fauth.go", "/debug/pprof"} {
		c.do("GET "+path, "").refused(http.StatusNotFound, messages.CodeNotFound)
	}
	got := c.do("PUT /v1/sessions/s", "")
	got.refused(http.StatusMethodNotAllowed, "method_not_allowed")
	assert.Equal(t, "GET, DELETE", got.Header.Get("Allow"))
}

func TestThePrefixMayBeStrippedWithItsSlash(t *testing.T) {
	rt := newRuntime(t, echo())
	_, err := rt.Tenant("acme").Session("a/b").Send(t.Context(), "hi")
	require.NoError(t, err)
	handler := http.StripPrefix("/agents/", newServer(t, rt))
	for _, path := range []string{"/agents/", "/agents/v1/sessions/a%2Fb"} {
		request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer acme-token")
		handler.ServeHTTP(response, request)
		assert.Equal(t, http.StatusOK, response.Code, path)
	}
}

func TestOversizedInputIs413(t *testing.T) {
	c := serve(t, newRuntime(t, echo(), runtime.WithLimits(runtime.Limits{MessageBytes: 100})), server.WithBodyLimit(1000))
	body := func(size int) string { return `{"text":"` + strings.Repeat("a", size) + `"}` }
	assert.Contains(t, c.do("POST /v1/sessions/s/messages", body(101)).refused(http.StatusRequestEntityTooLarge, messages.CodeTooLarge), "100")
	for _, path := range []string{"/v1/sessions/s/messages", "/v1/chat/completions", "/v1/tools/note/call", "/mcp"} {
		assert.Contains(t, c.do("POST "+path, body(1000)).refused(http.StatusRequestEntityTooLarge, messages.CodeTooLarge), "1000")
	}

	unannounced, err := http.NewRequest(http.MethodPost, c.url+"/v1/sessions/s/messages", io.MultiReader(strings.NewReader(body(1000))))
	require.NoError(t, err)
	unannounced.Header.Set("Authorization", "Bearer acme-token")
	response, err := c.http.Do(unannounced)
	require.NoError(t, err)
	response.Body.Close()
	assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)

	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, c.open("GET /healthz", "", "Cookie", strings.Repeat("a", 64<<10)).StatusCode)
	assert.Equal(t, "re: still fine", c.send("s", "still fine").Text)
}
