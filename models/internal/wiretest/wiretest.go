// Package wiretest holds the servers and conversations that the providers' tests share.
package wiretest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// Server is a loopback server that keeps the requests it gets.
type Server struct {
	*httptest.Server
	mu       sync.Mutex
	requests []Received
}

// Received is a request as the server saw it.
type Received struct {
	*http.Request
	JSON gjson.Result
}

// Serve answers each request with the next handler, and repeats the last one.
func Serve(tb testing.TB, handlers ...http.HandlerFunc) *Server {
	s := new(Server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.True(tb, json.Valid(body), "the request is not JSON: %.500s", body)
		s.mu.Lock()
		handler := handlers[min(len(s.requests), len(handlers)-1)]
		s.requests = append(s.requests, Received{r, gjson.ParseBytes(body)})
		s.mu.Unlock()
		handler(w, r)
	}))
	tb.Cleanup(s.Close)
	return s
}

// Requests returns the requests so far.
func (s *Server) Requests() []Received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[:len(s.requests):len(s.requests)]
}

// Sent returns what is at a gjson path in the latest request.
func (s *Server) Sent(path string) gjson.Result {
	requests := s.Requests()
	return requests[len(requests)-1].JSON.Get(path)
}

// Respond answers with a status, a body, and headers given as names and values.
func Respond(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Stream answers with one event for each piece of data.
func Stream(data ...string) http.HandlerFunc {
	return Respond(http.StatusOK, Events(data...), "Content-Type", "text/event-stream")
}

// Events frames each piece of data as an event.
func Events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// Recording returns a stream from the public test data, such as "chat/openai-gpt-5".
func Recording(tb testing.TB, name string) string {
	stream, err := os.ReadFile(testenv.SharedData(tb, "streams", name+".sse"))
	require.NoError(tb, err)
	return string(stream)
}

// Ask returns a request with the history, or with a greeting if there is none.
func Ask(history ...messages.Message) *models.Request {
	if len(history) == 0 {
		history = append(history, messages.User("Hi"))
	}
	request := &models.Request{Cache: new(models.Cache)}
	for i := range history {
		request.Messages = append(request.Messages, &history[i])
	}
	return request
}

// Tool returns a definition with no arguments.
func Tool(name string) *messages.ToolDefinition {
	return &messages.ToolDefinition{Name: name, Description: "Does it", Schema: json.RawMessage(`{"type":"object","properties":{}}`)}
}

// Calling returns an assistant message that calls a tool with no arguments.
func Calling(id, name string) messages.Message {
	return messages.Message{Role: messages.RoleAssistant, Calls: []messages.Call{{ID: id, Name: name, Arguments: json.RawMessage(`{}`)}}}
}

// Result returns a tool message.
func Result(id string, parts ...messages.Part) messages.Message {
	return messages.Message{Role: messages.RoleTool, Result: &messages.Result{CallID: id, Parts: parts}}
}

// Continue adds the reply and a result for each call to the request, as a session does.
func Continue(request *models.Request, response *models.Response) {
	reply := response.Message.Clone()
	request.Messages = append(request.Messages, &reply)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		call.ID = "session" + string(rune('A'+len(request.Messages)/26)) + string(rune('a'+len(request.Messages)%26))
		if !json.Valid(call.Arguments) {
			call.Arguments = json.RawMessage(`{}`)
		}
		request.Messages = append(request.Messages, new(Result(call.ID, messages.TextPart("ok"))))
	}
}

// Calls returns a reply's calls in the form `add{"a":1} now{}`.
func Calls(response *models.Response) string {
	var calls []string
	for _, call := range response.Message.Calls {
		calls = append(calls, call.Name+string(call.Arguments))
	}
	return strings.Join(calls, " ")
}

// Shown is what a reader of the deltas has on screen.
type Shown struct {
	Text, Reasoning string
	Resets          int
}

// Watch follows the request's deltas.
func Watch(request *models.Request) *Shown {
	shown := new(Shown)
	request.OnDelta = func(delta models.Delta) {
		switch delta.Kind {
		case models.DeltaText:
			shown.Text += delta.Text
		case models.DeltaReasoning:
			shown.Reasoning += delta.Text
		case models.DeltaReset:
			*shown = Shown{Resets: shown.Resets + 1}
		}
	}
	return shown
}

// Must returns the model's reply, and fails the test if there is none.
func Must(tb testing.TB, model models.Model, request *models.Request) *models.Response {
	tb.Helper()
	response, err := model.Generate(tb.Context(), request)
	require.NoError(tb, err)
	return response
}

// MustFail returns the model's error, and fails the test if there is none.
func MustFail(tb testing.TB, model models.Model, request *models.Request) *models.Error {
	tb.Helper()
	response, err := model.Generate(tb.Context(), request)
	require.Nil(tb, response)
	var failure *models.Error
	require.ErrorAs(tb, err, &failure)
	return failure
}

// Transport is an HTTP transport with no network, for use under testing/synctest.
type Transport func(*http.Request) *http.Response

// RoundTrip calls t.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response := t(request)
	response.Request = request
	return response, nil
}

// InMemory returns a client whose requests go straight to handler.
func InMemory(handler http.HandlerFunc) *http.Client {
	return &http.Client{Transport: Transport(func(request *http.Request) *http.Response {
		recorder := httptest.NewRecorder()
		handler(recorder, request)
		return recorder.Result()
	})}
}
