package mcp_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/mcp"
)

func TestEveryKindOfResultArrives(t *testing.T) {
	const png = "iVBORw0KGgo="
	for name, c := range map[string]struct {
		reply, text, data string
		images            int
	}{
		"many texts": {reply: `"result":{"content":[` + strings.Repeat(`{"type":"text","text":"a"},`, 2000) + `{"type":"text","text":"b"}]}`, text: strings.Repeat("a\n", 2000) + "b"},
		"structured": {reply: `"result":{"structuredContent":{"id":9007199254740993,"s":"<"}}`, text: `{"id":9007199254740993,"s":"<"}`, data: `{"id":9007199254740993,"s":"<"}`},
		"both":       {reply: `"result":{"content":[{"type":"text","text":"one"}],"structuredContent":[1]}`, text: "one", data: `[1]`},
		"image":      {reply: `"result":{"content":[{"type":"image","mimeType":"image/jpeg","data":"` + png + `"}]}`, images: 1},
		"odd image":  {reply: `"result":{"content":[{"type":"image","mimeType":"image/tiff","data":"AAEC"}]}`, text: "[3 bytes of image/tiff, which cannot be shown]"},
		"audio":      {reply: `"result":{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAEC"}]}`, text: "[3 bytes of audio/wav, which cannot be shown]"},
		"link":       {reply: `"result":{"content":[{"type":"resource_link","uri":"x://1","name":"One"}]}`, text: "[resource link x://1] One"},
		"resource":   {reply: `"result":{"content":[{"type":"resource","resource":{"uri":"x://1","text":"hi"}}]}`, text: "[resource x://1]\nhi"},
		"blob":       {reply: `"result":{"content":[{"type":"resource","resource":{"uri":"x://1","blob":"` + png + `"}}]}`, text: "[resource x://1]", images: 1},
		"isError":    {reply: `"result":{"isError":true,"content":[{"type":"text","text":"100% full"}]}`, text: "error (failed): 100% full"},
		"params":     {reply: `"error":{"code":-32602,"message":"bad id"}`, text: "error (invalid_arguments): bad id"},
		"internal":   {reply: `"error":{"code":-32603,"message":"broke"}`, text: "error (failed): broke (MCP error -32603)"},
		"question":   {reply: `"result":{"resultType":"input_required","requestState":"x"}`, text: "error (failed): the tool stopped to ask for more input, which this client cannot give"},
	} {
		t.Run(name, func(t *testing.T) {
			url := canned(t, oneTool, func(http.ResponseWriter, *http.Request) string { return c.reply })
			result := start(t, servers{"s": {URL: url}}).call("s__run", `{}`)
			assert.Equal(t, c.text, result.Text())
			assert.Equal(t, c.data, string(result.Data))
			assert.Len(t, messages.Message{Result: &result}.Images(), c.images)
		})
	}
}

func TestAnHTTPStatusSaysWhetherTheCallMayHaveRun(t *testing.T) {
	for status, want := range map[int]messages.Code{
		http.StatusUnauthorized:          messages.CodePermissionDenied,
		http.StatusRequestEntityTooLarge: messages.CodeFailed,
		http.StatusTooManyRequests:       messages.CodeUnavailable,
		http.StatusInternalServerError:   messages.CodeOutcomeUnknown,
		http.StatusGatewayTimeout:        messages.CodeOutcomeUnknown,
	} {
		var calls atomic.Int32
		url := canned(t, oneTool, func(w http.ResponseWriter, _ *http.Request) string {
			calls.Add(1)
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
			return ""
		})
		result := start(t, servers{"s": {URL: url}}).call("s__run", `{}`)
		assert.Equal(t, want, code(result), result.Text())
		assert.Equal(t, want == messages.CodeUnavailable, strings.Contains(result.Text(), "try again in 7s"))
		assert.EqualValues(t, 1, calls.Load())
	}
}

func TestACallInFlightWhenTheConnectionDiesIsNotSentAgain(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, stateless bool) {
		server := newServer(nil)
		listener := listen(t, handlerOf(server, stateless))
		var calls atomic.Int32
		addTool(server, "cut", func(context.Context, *sdk.CallToolRequest) string {
			calls.Add(1)
			listener.CloseClientConnections()
			return "lost"
		})
		h := start(t, servers{"s": {URL: listener.URL, Options: []tools.Option{tools.Retry(3)}}})
		assert.Equal(t, messages.CodeOutcomeUnknown, code(h.call("s__cut", `{}`)))
		eventually(t, func() bool { return h.call("s__echo", `{}`).Error == nil })
		assert.EqualValues(t, 1, calls.Load())
	})
}

func TestACallToAServerThatIsDownIsUnavailable(t *testing.T) {
	down := listen(t, handlerOf(newServer(nil), true))
	down.Config.SetKeepAlivesEnabled(false)
	h := start(t, servers{"down": {URL: down.URL}, "up": {URL: listen(t, handlerOf(newServer(nil), true)).URL}})
	require.NoError(t, down.Listener.Close())
	result := h.call("down__echo", `{}`)
	assert.Equal(t, messages.CodeUnavailable, code(result))
	assert.Contains(t, result.Text(), "did not run")
	assert.Nil(t, h.call("up__echo", `{}`).Error)
}

func TestTheFirstCallAfterARestartGetsANewSession(t *testing.T) {
	before, after := newServer(nil), newServer(nil)
	addTool(after, "new", constant(""))
	var current atomic.Value
	current.Store(handlerOf(before, false))
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().(http.Handler).ServeHTTP(w, r) })).URL
	h := start(t, servers{"s": {URL: url}})
	current.Store(handlerOf(after, false))
	assert.Equal(t, `{}`, h.call("s__echo", `{}`).Text())
	eventually(t, func() bool { return h.has("s__new") })
	for session := range before.Sessions() {
		require.NoError(t, session.Close())
	}
}

func TestOnlyA400ThatBlamesTheSessionIsSentAgain(t *testing.T) {
	for complaint, want := range map[string]messages.Code{"No valid session ID provided": "", "the payment bounced": messages.CodeFailed} {
		var calls atomic.Int32
		handler := handlerOf(newServer(nil), false)
		url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("tools/call")) && calls.Add(1) == 1 {
				http.Error(w, complaint, http.StatusBadRequest)
				return
			}
			handler.ServeHTTP(w, r)
		})).URL
		assert.Equal(t, want, code(start(t, servers{"s": {URL: url}}).call("s__echo", `{}`)), complaint)
	}
}

func TestATimeoutCancelsTheCallAtTheServer(t *testing.T) {
	server, cancelled := newServer(nil), make(chan struct{})
	addTool(server, "hang", func(ctx context.Context, _ *sdk.CallToolRequest) string { <-ctx.Done(); close(cancelled); return "" })
	h := start(t, servers{"s": {URL: listen(t, handlerOf(server, false)).URL, Options: []tools.Option{tools.Timeout(500 * time.Millisecond)}}})
	assert.Equal(t, messages.CodeTimeout, code(h.call("s__hang", `{}`)))
	<-cancelled
}

func TestServersStartInParallelAndAHangingOneJoinsLater(t *testing.T) {
	gate, handler := make(chan struct{}), handlerOf(newServer(nil), true)
	slow := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { <-gate; handler.ServeHTTP(w, r) }))
	h := start(t, servers{"a": {URL: slow.URL}, "b": {URL: listen(t, handler).URL}}, mcp.WithStartWait(time.Millisecond))
	eventually(t, func() bool { return h.has("b__echo") })
	assert.Contains(t, h.logged(), "slow to start")
	close(gate)
	eventually(t, func() bool { return h.has("a__echo") })
}

func TestTenantsShareNoCredentialSessionOrSocket(t *testing.T) {
	server := newServer(nil)
	addTool(server, "who", func(_ context.Context, request *sdk.CallToolRequest) string {
		return request.Extra.Header.Get("Authorization") + " " + request.Extra.Header.Get("X-Shared")
	})
	var owners sync.Map
	handler := handlerOf(server, false)
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, key := range []string{r.RemoteAddr, r.Header.Get("Mcp-Session-Id")} {
			if owner, _ := owners.LoadOrStore(key, r.Header.Get("Authorization")); key != "" {
				assert.Equal(t, owner, r.Header.Get("Authorization"))
			}
		}
		handler.ServeHTTP(w, r)
	})).URL
	h := start(t, servers{"s": {
		URL: url, Headers: map[string]string{"Authorization": "host", "X-Shared": "yes"},
		TenantHeaders: func(_ context.Context, tenant string) (map[string]string, error) {
			switch tenant {
			case "":
				return nil, nil
			case "stranger":
				return nil, errors.New("not in the vault")
			}
			return map[string]string{"authorization": tenant}, nil
		},
	}})
	var calls sync.WaitGroup
	for tenant, want := range map[string]string{
		"": "host yes", "acme": "acme yes", "bolt": "bolt yes",
		"stranger": `error (permission_denied): this tenant has no credentials for the MCP server "s"`,
	} {
		for range 10 {
			calls.Go(func() {
				result, _ := h.Tenant(tenant).Call(t.Context(), "s__who", nil)
				assert.Equal(t, want, result.Text())
			})
		}
	}
	calls.Wait()
}

func TestATenantsIdleConnectionIsClosed(t *testing.T) {
	handler, ended := handlerOf(newServer(nil), false), make(chan string, 8)
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler.ServeHTTP(w, r); r.Method == http.MethodDelete {
			ended <- r.Header.Get("X-Tenant")
		}
	})).URL
	h := start(t, servers{"s": {URL: url, TenantHeaders: func(_ context.Context, tenant string) (map[string]string, error) {
		return map[string]string{"X-Tenant": tenant}, nil
	}}}, mcp.WithTiming(mcp.Timing{Idle: 20 * time.Millisecond}))
	for range 2 {
		_, err := h.Tenant("acme").Call(t.Context(), "s__echo", nil)
		require.NoError(t, err)
		assert.Equal(t, "acme", <-ended)
	}
}

func TestCredentialsFollowNoRedirectToAnotherOrigin(t *testing.T) {
	other := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin got a request") }))
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(other.URL+"?key=query-secret", http.StatusTemporaryRedirect))
	mux.Handle("/moved", http.RedirectHandler("/here", http.StatusPermanentRedirect))
	mux.Handle("/here", handlerOf(newServer(nil), true))
	url, headers := listen(t, mux).URL, map[string]string{"X-Key": "header-secret"}
	h := start(t, servers{"away": {URL: url + "/away?key=query-secret", Headers: headers}, "moved": {URL: url + "/moved", Headers: headers}})
	assert.Nil(t, h.call("moved__echo", `{}`).Error)
	assert.Contains(t, h.logged(), "redirects to another origin")
	assert.NotContains(t, h.logged(), "secret")
}

func TestCredentialsThatAServerEchoesStayOutOfErrors(t *testing.T) {
	for _, reply := range []string{
		`"error":{"code":1,"message":"bad header-secret, query-secret"}`,
		`"result":{"isError":true,"content":[{"type":"text","text":"bad header-secret, query-secret"}]}`,
	} {
		url := canned(t, oneTool, func(http.ResponseWriter, *http.Request) string { return reply })
		h := start(t, servers{"s": {URL: url + "?key=query-secret", Headers: map[string]string{"Authorization": "Bearer header-secret"}}})
		assert.Contains(t, h.call("s__run", `{}`).Text(), "bad [redacted], [redacted]")
	}
}
