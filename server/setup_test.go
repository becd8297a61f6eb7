package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const prefix = "/some/prefix"

var (
	quiet  = slog.New(slog.DiscardHandler)
	tokens = server.BearerTokens(map[string]string{"acme-token": "acme", "globex-token": "globex"})
	notes  = tools.NewKey[[]string]("notes")
)

type note struct {
	Text string `json:"text" jsonschema_description:"What to remember"`
}

type payment struct {
	Account int64  `json:"account,omitempty"`
	Memo    string `json:"memo,omitempty"`
}

func testTools() runtime.Option {
	return runtime.WithTools(
		tools.New("note", "Remembers a text", func(ctx context.Context, in note) (string, error) {
			return "noted " + in.Text, tools.Append(ctx, notes, in.Text)
		}),
		tools.New("broken", "Always fails", func(context.Context, struct{}) (string, error) { return "", errors.New("out of order") }),
		tools.New("pay", "Moves money", func(context.Context, payment) (string, error) { return "paid", nil }, tools.NeedsApproval()),
	)
}

func echo() *scripted.Model {
	return scripted.Func(func(request *models.Request) scripted.Step {
		return scripted.Text("re: " + request.Last().Text())
	})
}

func calls(name, arguments string) scripted.Step {
	return scripted.Calls(scripted.Call(name, arguments))
}

// halting streams "Hello", waits for gate, and streams " world".
func halting(gate <-chan struct{}) models.Model {
	return models.Func(func(ctx context.Context, request *models.Request) (*models.Response, error) {
		request.Emit(models.DeltaText, "Hello")
		select {
		case <-gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		request.Emit(models.DeltaText, " world")
		return &models.Response{Message: messages.Assistant("Hello world")}, nil
	})
}

func newRuntime(t testing.TB, model models.Model, options ...runtime.Option) *runtime.Runtime {
	t.Helper()
	rt, err := runtime.New(runtime.Agent{Model: model}, append([]runtime.Option{runtime.WithLogger(quiet), testTools()}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { halt(rt) })
	return rt
}

func halt(rt *runtime.Runtime) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = rt.Close(ended)
}

func newServer(t testing.TB, rt *runtime.Runtime, options ...server.Option) *server.Server {
	t.Helper()
	s, err := server.New(rt, tokens, append([]server.Option{server.WithLogger(quiet)}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

// client talks to a server as one tenant, and checks all that it gets against the OpenAPI document.
type client struct {
	t     *testing.T
	http  *http.Client
	url   string
	token string
}

// serve mounts a server under a prefix, as a host would.
func serve(t *testing.T, rt *runtime.Runtime, options ...server.Option) client {
	t.Helper()
	return mount(t, newServer(t, rt, options...), false)
}

func mount(t *testing.T, handler http.Handler, http2 bool) client {
	host := httptest.NewUnstartedServer(nil)
	host.Config = server.HTTPServer(http.StripPrefix(prefix, handler))
	if host.EnableHTTP2 = http2; http2 {
		host.StartTLS()
	} else {
		host.Start()
	}
	t.Cleanup(func() {
		host.CloseClientConnections()
		host.Close()
	})
	return client{t: t, http: host.Client(), url: host.URL + prefix, token: "acme-token"}
}

func (c client) as(token string) client { c.token = token; return c }

// open takes a request such as "GET /v1/tools", and headers as names and values in turn.
func (c client) open(request, body string, headers ...string) *http.Response {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	require.NoError(c.t, err)
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(r)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { response.Body.Close() })
	return response
}

type answer struct {
	*http.Response
	t    *testing.T
	body string
}

func (c client) do(request, body string, headers ...string) answer {
	c.t.Helper()
	response := c.open(request, body, headers...)
	read, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		c.assertDocumented(response, read)
	}
	return answer{Response: response, t: c.t, body: string(read)}
}

func (c client) send(session, text string, headers ...string) messages.Reply {
	c.t.Helper()
	return decoded[messages.Reply](c.do("POST /v1/sessions/"+session+"/messages", `{"text":`+strconv.Quote(text)+`}`, headers...))
}

// start sends without waiting for the turn.
func (c client) start(session, text string) messages.Reply {
	c.t.Helper()
	return c.send(session, text, "Prefer", "respond-async")
}

func decoded[T any](a answer) (value T) {
	a.t.Helper()
	require.Less(a.t, a.StatusCode, 300, a.body)
	require.NoError(a.t, json.Unmarshal([]byte(a.body), &value))
	return value
}

// refused checks an error, and returns its message.
func (a answer) refused(status int, code messages.Code) string {
	a.t.Helper()
	var failure struct{ Error messages.Error }
	require.NoError(a.t, json.Unmarshal([]byte(a.body), &failure), a.body)
	assert.Equal(a.t, status, a.StatusCode, a.body)
	assert.Equal(a.t, code, failure.Error.Code, a.body)
	return failure.Error.Message
}

// frame is one server-sent event. A comment has the name ":".
type frame struct {
	id, name string
	messages.Event
}

type frames struct {
	client
	response *http.Response
	lines    *bufio.Reader
}

func (c client) stream(request, body string, headers ...string) *frames {
	c.t.Helper()
	response := c.open(request, body, append(headers, "Accept", "text/event-stream")...)
	require.Equal(c.t, http.StatusOK, response.StatusCode)
	require.Equal(c.t, "text/event-stream", response.Header.Get("Content-Type"))
	return &frames{client: c, response: response, lines: bufio.NewReader(response.Body)}
}

// next fails the test unless the stream goes on or ends cleanly.
func (f *frames) next() (next frame, ok bool) {
	f.t.Helper()
	for {
		line, err := f.lines.ReadString('\n')
		if errors.Is(err, io.EOF) && line == "" {
			return next, false
		}
		require.NoError(f.t, err)
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case line == "\n":
			return next, true
		case field == "":
			next.name = ":"
		case field == "id":
			next.id = value
		case field == "event":
			next.name = value
		default:
			require.Equal(f.t, "data", field)
			require.NoError(f.t, json.Unmarshal([]byte(value), &next.Event))
			if next.name != "error" {
				f.assertDocumented(f.response, []byte(value))
			}
		}
	}
}

// until returns the events up to the first of this name, or with "" to the end.
func (f *frames) until(name string) (seen []frame) {
	f.t.Helper()
	for {
		next, ok := f.next()
		if !ok {
			require.Empty(f.t, name, "the stream ended after %v", names(seen))
			return seen
		}
		if next.name != ":" {
			seen = append(seen, next)
		}
		if next.name == name {
			return seen
		}
	}
}

func (f *frames) drop() { f.response.Body.Close() }

func names(seen []frame) (list []string) {
	for _, one := range seen {
		list = append(list, one.name)
	}
	return list
}

func last[T any](list []T) T { return list[len(list)-1] }
