package websearch_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/websearch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	key     = "key-5ecret"
	anyArgs = `{"query": "go"}`
	nothing = `{"type": "search", "results": []}`
)

func serve(t *testing.T, provider websearch.Provider, handler http.HandlerFunc) tools.Tool {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	tool, err := websearch.New(websearch.Config{Provider: provider, URL: server.URL + "/", APIKey: key + "\n", RateLimit: 1000, Attempts: 2})
	require.NoError(t, err)
	return tool
}

func reply(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func search(t *testing.T, tool tools.Tool, arguments string) string {
	t.Helper()
	output, err := tool.Call(t.Context(), []byte(arguments))
	require.NoError(t, err)
	return output.Parts[0].Text
}

func TestEachProviderGetsItsRequestAndGivesTheSameResults(t *testing.T) {
	const query = "a&b=c 世界"
	for provider, handler := range map[websearch.Provider]http.HandlerFunc{
		websearch.SearXNG: func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "GET /search json "+query, r.Method+" "+r.URL.Path+" "+r.FormValue("format")+" "+r.FormValue("q"))
			assert.NotContains(t, r.UserAgent(), "Go-http-client")
			fmt.Fprint(w, `{"query": "x", "results": [{"url": "https://a.example", "title": "A & B", "content": "it's", "publishedDate": null},
				{"url": "https://b.example", "title": "B"}, {"url": "https://c.example"}], "unresponsive_engines": [["bing", "timeout"]]}`)
		},
		websearch.Brave: func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "GET /res/v1/web/search 2 false "+query,
				r.Method+" "+r.URL.Path+" "+r.FormValue("count")+" "+r.FormValue("text_decorations")+" "+r.FormValue("q"))
			assert.Equal(t, key, r.Header.Get("X-Subscription-Token"))
			fmt.Fprint(w, `{"type": "search", "web": {"results": [{"url": "https://a.example", "title": "A &amp; B", "description": "it&#x27;s"},
				{"url": "https://b.example", "title": "B"}]}}`)
		},
		websearch.Tavily: func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.JSONEq(t, `{"query": "`+query+`", "max_results": 2}`, string(body))
			assert.Equal(t, "POST /search Bearer "+key, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"))
			fmt.Fprint(w, `{"answer": null, "response_time": 1.2, "results": [{"url": "https://a.example", "title": "A & B", "content": "it's", "score": 0.9},
				{"url": "https://b.example", "title": "B", "content": "", "raw_content": null}]}`)
		},
	} {
		assert.JSONEq(t, `{"results": [{"title": "A & B", "url": "https://a.example", "snippet": "it's"}, {"title": "B", "url": "https://b.example", "snippet": ""}]}`,
			search(t, serve(t, provider, handler), `{"query": "`+query+`", "max_results": 2}`), provider)
	}
}

func TestResultsAreFiveByDefaultAndFitInAResult(t *testing.T) {
	page := fmt.Sprintf(`{"url": "https://a.example/%s", "title": %[2]q, "content": %[2]q}`, strings.Repeat("a", 2000), strings.Repeat("世", 10_000))
	tool := serve(t, websearch.SearXNG, reply(`{"results": [`+strings.Repeat(page+",", 29)+page+`]}`))
	var found struct{ Results []json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(search(t, tool, anyArgs)), &found))
	assert.Len(t, found.Results, 5)
	assert.Less(t, len(search(t, tool, `{"query": "go", "max_results": 20}`)), 128<<10)
}

func TestNothingFoundIsAnEmptyList(t *testing.T) {
	assert.JSONEq(t, `{"results": []}`, search(t, serve(t, websearch.Brave, reply(`{"type": "search", "query": {}}`)), anyArgs))
	assert.JSONEq(t, `{"results": []}`, search(t, serve(t, websearch.SearXNG, reply(nothing)), anyArgs))
}

func TestFailuresSayWhyWithoutTheKeyAndRepeatOnlyIfPassing(t *testing.T) {
	for _, test := range []struct {
		provider   websearch.Provider
		status     int
		body, want string
		code       messages.Code
	}{
		{websearch.Tavily, 401, `{"detail": {"error": "bad key ` + key + `"}}`, "bad key [redacted]", messages.CodePermissionDenied},
		{websearch.Tavily, 400, `{"error": "Query is too long"}`, "Query is too long", messages.CodeFailed},
		{websearch.Tavily, 432, `{"error": {"message": "over the cap"}}`, "(over the cap); the plan's searches are used up", messages.CodeFailed},
		{websearch.Brave, 422, `{"error": {"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": "no"}}`, "check the credentials", messages.CodePermissionDenied},
		{websearch.Brave, 422, `{"error": {"code": "VALIDATION", "detail": "bad count"}}`, "VALIDATION: bad count", messages.CodeFailed},
		{websearch.Brave, 200, `{}`, "not search results", messages.CodeFailed},
		{websearch.Brave, 302, ``, "redirect", messages.CodeFailed},
		{websearch.SearXNG, 403, `<html>Forbidden`, "search.formats", messages.CodePermissionDenied},
		{websearch.SearXNG, 500, `{"error": "search error"}`, "search error", messages.CodeUnavailable},
		{websearch.SearXNG, 200, `<html>Sign in`, "not search results", messages.CodeFailed},
		{websearch.SearXNG, 200, `{"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}`, "did not answer", messages.CodeUnavailable},
		{websearch.SearXNG, 200, strings.Repeat(" ", 5<<20), "limit of 4 MiB", messages.CodeFailed},
	} {
		var requests atomic.Int32
		_, err := serve(t, test.provider, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		}).Call(t.Context(), []byte(anyArgs))
		require.ErrorContains(t, err, test.want)
		assert.NotContains(t, err.Error(), key)
		assert.Equal(t, test.code, messages.AsError(err, "").Code, test.want)
		assert.Equal(t, test.code == messages.CodeUnavailable, requests.Load() > 1, test.want)
	}
}

func TestBrokenConnectionShowsNoCredentials(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	address := strings.Replace(server.URL, "//", "//me:"+key+"@", 1) + "?token=" + key
	tool, err := websearch.New(websearch.Config{Provider: websearch.SearXNG, URL: address, Attempts: 1})
	require.NoError(t, err)
	_, err = tool.Call(t.Context(), []byte(anyArgs))
	require.ErrorContains(t, err, "cannot reach SearXNG")
	assert.NotContains(t, err.Error(), key)
}

func TestBadQueryIsRefusedBeforeAnyRequest(t *testing.T) {
	tool := serve(t, websearch.Brave, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	for query, want := range map[string]string{"  ": "at least one word", strings.Repeat("a ", 51): "at most 50 words"} {
		_, err := tool.Call(t.Context(), []byte(`{"query": "`+query+`"}`))
		assert.ErrorContains(t, err, want)
	}
}

func TestBadConfigSaysWhatIsWanted(t *testing.T) {
	for _, test := range []struct {
		config websearch.Config
		want   string
	}{
		{websearch.Config{Provider: "bing"}, "want searxng, brave or tavily"},
		{websearch.Config{Provider: websearch.SearXNG}, "url: want"},
		{websearch.Config{Provider: websearch.SearXNG, URL: "http://me:" + key + "/x@localhost"}, "url: want"},
		{websearch.Config{Provider: websearch.Tavily}, "needs an API key"},
		{websearch.Config{Provider: websearch.Brave, APIKey: key + "\nx"}, "control character"},
		{websearch.Config{Provider: websearch.Brave, APIKey: key, RateLimit: -1}, "must be positive"},
	} {
		_, err := websearch.New(test.config)
		require.ErrorContains(t, err, test.want)
		assert.NotContains(t, err.Error(), key)
	}
}

// inProcess answers without a socket, so that waits follow synctest's clock.
type inProcess http.HandlerFunc

func (handler inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handler(recorder, r)
	return recorder.Result(), nil
}

func onFakeClock(t *testing.T, provider websearch.Provider, handler inProcess) tools.Tool {
	tool, err := websearch.New(websearch.Config{Provider: provider, URL: "http://localhost", APIKey: key, HTTPClient: &http.Client{Transport: handler}})
	require.NoError(t, err)
	return tool
}

func TestRetryWaitsAsLongAsTheServiceAsks(t *testing.T) {
	for _, test := range []struct {
		header  map[string]string
		seconds float64 // 0 if too long to wait for
	}{
		{map[string]string{"Retry-After": "7"}, 7},
		{map[string]string{"Retry-After": "Sat, 01 Jan 2000 00:00:09 GMT"}, 9},
		{map[string]string{"X-RateLimit-Reset": "2, 86400", "X-RateLimit-Remaining": "0, 500"}, 2},
		{map[string]string{"X-RateLimit-Reset": "2, 86400", "X-RateLimit-Remaining": "0, 0", "X-RateLimit-Limit": "50, 0"}, 2},
		{map[string]string{"X-RateLimit-Reset": "2, 86400", "X-RateLimit-Remaining": "1, 0"}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, requests := time.Now(), 0
			tool := onFakeClock(t, websearch.Brave, func(w http.ResponseWriter, _ *http.Request) {
				if requests++; requests == 1 {
					for name, value := range test.header {
						w.Header().Set(name, value)
					}
					w.WriteHeader(http.StatusTooManyRequests)
				}
				fmt.Fprint(w, nothing)
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := tool.Call(ctx, []byte(anyArgs))
			assert.Equal(t, test.seconds == 0, err != nil, err)
			assert.InDelta(t, test.seconds, time.Since(start).Seconds(), 0.2)
		})
	}
}

func TestTavilyStaysUnderADevelopmentKeysLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, tool := time.Now(), onFakeClock(t, websearch.Tavily, inProcess(reply(nothing)))
		for range 100 {
			search(t, tool, anyArgs)
		}
		assert.Greater(t, time.Since(start), time.Minute)
	})
}
