package server_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
	"github.com/agentruntime/agent-runtime/stores/sqlite"
)

// assertEachOnce checks that the ids count from 1 without a gap or a repeat.
func assertEachOnce(t *testing.T, seen []frame) {
	t.Helper()
	var want int64
	for _, one := range seen {
		if one.id == "" {
			assert.Zero(t, one.Seq, one.name)
			continue
		}
		want++
		assert.Equal(t, strconv.FormatInt(want, 10), one.id, one.name)
		assert.Equal(t, want, one.Seq)
	}
	assert.Positive(t, want)
}

func lastID(seen []frame) (id string) {
	for _, one := range seen {
		if one.id != "" {
			id = one.id
		}
	}
	return id
}

func deltas(seen []frame) (text string) {
	for _, one := range seen {
		if one.Type == messages.EventTextDelta {
			text += one.Text
		}
	}
	return text
}

func overBothProtocols(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP2", func(t *testing.T) { test(t, true) })
}

func TestATurnStreamsItsEventsAndEndsWithTheReply(t *testing.T) {
	const text = "line\n\ndata: \"quoted\" \\ 茶🍵\u2028\x00\r</script>"
	overBothProtocols(t, func(t *testing.T, http2 bool) {
		model := scripted.New(calls("note", `{"text":"a"}`), scripted.Text(text).WithReasoning("hm").Chunked(3))
		seen := mount(t, newServer(t, newRuntime(t, model)), http2).stream("POST /v1/sessions/s/messages", `{"text":"hi"}`).until("")
		assertEachOnce(t, seen)
		assert.Subset(t, names(seen), []string{"accepted", "call_started", "call_finished", "state_changed", "reasoning_delta"})
		assert.Equal(t, text, deltas(seen))
		assert.Equal(t, text, last(seen).Reply.Text)
	})
}

func TestAClientThatComesBackMissesNothingAndGetsTheTextSoFar(t *testing.T) {
	for _, again := range []string{"GET /v1/sessions/s/events", "GET /v1/sessions/s/turns/1", "POST /v1/sessions/s/messages"} {
		gate := make(chan struct{})
		c := serve(t, newRuntime(t, halting(gate)))
		first := c.stream("POST /v1/sessions/s/messages", `{"text":"hi"}`, "Idempotency-Key", "k")
		before := first.until("text_delta")
		first.drop()

		second := c.stream(again, `{"text":"hi"}`, "Idempotency-Key", "k", "Last-Event-ID", lastID(before))
		after := second.until("text_delta")
		assert.Equal(t, []string{"reset", "text_delta"}, names(after), again)
		close(gate)
		after = append(after, second.until("turn_ended")...)
		assert.Equal(t, "Hello world", deltas(after), again)
		assert.Equal(t, messages.StatusDone, last(after).Status, again)
		assertEachOnce(t, append(before, after...))
	}
}

func TestAStretchOfStoredEventsEndsByItself(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	c.send("s", "hi")
	assert.Equal(t, []string{"turn_started", "model_replied"}, names(c.stream("GET /v1/sessions/s/events?after=1&until=3", "").until("")))
	c.do("GET /v1/sessions/s/events?after=99", "").refused(http.StatusNotFound, messages.CodeNotFound)
	assert.Equal(t, http.StatusOK, c.open("HEAD /v1/sessions/s/events", "").StatusCode)
	assert.Equal(t, "re: next", c.send("s", "next").Text, "the connection is free again")
}

func TestDeletingASessionEndsItsStreams(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	c.send("s", "hi")
	following := c.stream("GET /v1/sessions/s/events", "")
	following.until("turn_ended")
	c.do("DELETE /v1/sessions/s", "")
	assert.Equal(t, messages.CodeNotFound, last(following.until("")).Error.Code)
}

func TestAnIdleStreamGetsKeepAlivesAndOutlastsTheStallTimeout(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, http2 bool) {
		s := newServer(t, newRuntime(t, echo()), server.WithKeepAlive(400*time.Millisecond), server.WithStallTimeout(300*time.Millisecond))
		c := mount(t, s, http2)
		c.send("s", "hi")
		following := c.stream("GET /v1/sessions/s/events", "")
		following.until("turn_ended")
		assert.Empty(t, following.until(":"))
		c.send("s", "still there?")
		assert.Equal(t, "accepted", following.until("turn_ended")[0].name)
	})
}

func TestAStalledReaderIsDroppedAndTheTurnGoesOn(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, http2 bool) {
		dropped, gate := make(chan struct{}), make(chan struct{})
		flood := models.Func(func(_ context.Context, request *models.Request) (*models.Response, error) {
			for range 256 { // more than the buffers on the way can hold
				request.Emit(models.DeltaText, strings.Repeat("a", 64<<10))
			}
			<-gate
			return &models.Response{Message: messages.Assistant("done")}, nil
		})
		s := newServer(t, newRuntime(t, flood), server.WithStallTimeout(300*time.Millisecond))
		c := mount(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.ServeHTTP(w, r)
			if r.Method == http.MethodPost {
				close(dropped)
			}
		}), http2)
		stalled := c.stream("POST /v1/sessions/s/messages", `{"text":"hi"}`)
		<-dropped
		close(gate)
		assert.Equal(t, "done", c.await("s", 0).Text)
		_, err := io.Copy(io.Discard, stalled.response.Body)
		assert.Error(t, err, "the client can tell that its stream was cut")
	})
}

// running is a server in Serve, on a SQLite file.
type running struct {
	client
	stop    context.CancelFunc
	stopped chan error
}

func runOn(t *testing.T, file string, model models.Model, grace time.Duration) running {
	store, err := sqlite.Open(t.Context(), file)
	require.NoError(t, err)
	rt := newRuntime(t, model, runtime.WithStore(store))
	require.NoError(t, rt.Resume(t.Context()))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	r := running{client{t: t, http: &http.Client{Transport: &http.Transport{}}, url: fmt.Sprint("http://", listener.Addr()), token: "acme-token"}, stop, make(chan error, 1)}
	s := newServer(t, rt)
	go func() {
		defer close(r.stopped)
		defer store.Close()
		r.stopped <- s.Serve(ctx, listener, grace)
	}()
	t.Cleanup(r.wait)
	return r
}

func (r running) wait() {
	for err := range r.stopped {
		assert.NoError(r.t, err)
	}
}

func TestShutdownTurnsReadinessOffAndLetsTurnsFinish(t *testing.T) {
	gate := make(chan struct{})
	r := runOn(t, filepath.Join(t.TempDir(), "sessions.db"), halting(gate), time.Minute)
	turn := r.stream("POST /v1/sessions/s/messages", `{"text":"hi"}`)
	turn.until("text_delta")
	following := r.stream("GET /v1/sessions/s/events", "")
	assert.Equal(t, http.StatusOK, r.do("GET /readyz", "").StatusCode)

	r.stop()
	assert.Equal(t, messages.CodeClosed, last(following.until("")).Error.Code)
	r.do("GET /readyz", "").refused(http.StatusServiceUnavailable, messages.CodeClosed)
	r.do("GET /v1/sessions/s/events", "").refused(http.StatusServiceUnavailable, messages.CodeClosed)
	assert.Equal(t, http.StatusOK, r.do("GET /healthz", "").StatusCode)
	close(gate)
	assert.Equal(t, "Hello world", last(turn.until("")).Reply.Text)
}

func TestAStreamResumesAcrossARestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sessions.db")
	first := runOn(t, file, halting(nil), time.Millisecond)
	turn := first.stream("POST /v1/sessions/s/messages", `{"text":"hi"}`)
	seen := turn.until("text_delta")
	first.stop()
	seen = append(seen, turn.until("")...)
	assert.Equal(t, messages.CodeClosed, last(seen).Error.Code)
	first.wait()

	second := runOn(t, file, echo(), time.Second)
	seen = append(seen, second.stream("GET /v1/sessions/s/events", "", "Last-Event-ID", lastID(seen)).until("turn_ended")...)
	assertEachOnce(t, seen)
	assert.Subset(t, names(seen), []string{"turn_paused", "turn_resumed"})
	assert.Equal(t, "re: hi", second.await("s", 0).Text)
}

func TestAnMCPClientListensUntilTheServerCloses(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, http2 bool) {
		s := newServer(t, newRuntime(t, echo()))
		c := mount(t, s, http2)
		hello := c.do("POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize",
			"params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`,
			"Content-Type", "application/json", "Accept", "application/json, text/event-stream")
		listening := c.stream("GET /mcp", "", "Mcp-Session-Id", hello.Header.Get("Mcp-Session-Id"))
		require.NoError(t, s.Close())
		assert.Empty(t, listening.until(""))
	})
}
