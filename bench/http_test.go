package bench_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/bench/workload"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
)

// httpTurn is the usual turn, with these texts.
type httpTurn struct {
	name            string
	question, chunk string
	pace            time.Duration
	http2           bool
	batch           int
}

// BenchmarkHTTPTurn compares the server's CPU for a streamed turn with that of a
// bare handler, which runs the turn and writes the same events from bytes that
// were encoded beforehand. The bare one flushes each event, as a stream must; the
// floor writes them all at once.
func BenchmarkHTTPTurn(b *testing.B) {
	const mebibyte, batch = 1 << 20, 10 * workload.Sessions
	for _, turn := range []httpTurn{
		{name: "usual", question: workload.Question, chunk: workload.Chunk, batch: batch},
		{name: "chunks 5ms apart", question: workload.Question, chunk: workload.Chunk, pace: 5 * time.Millisecond, batch: 2 * workload.Sessions},
		{name: "Chinese and emoji", question: strings.Repeat("我的订单在哪里？📦", 8), chunk: "订单到🚚", batch: batch},
		{name: "1MiB", question: strings.Repeat("a line of text.\n", mebibyte/16), chunk: workload.Chunk, batch: workload.Sessions},
		{name: "1MiB of Chinese", question: strings.Repeat("我的订单📦", mebibyte/16), chunk: workload.Chunk, batch: workload.Sessions},
		{name: "TLS and HTTP2", question: workload.Question, chunk: workload.Chunk, http2: true, batch: batch},
	} {
		b.Run(turn.name, turn.compare)
	}
}

func (turn httpTurn) compare(b *testing.B) {
	body, err := json.Marshal(map[string]string{"text": turn.question})
	require.NoError(b, err)
	events := turn.record(b, body)
	ways := [...]func(*runtime.Runtime) http.Handler{
		func(rt *runtime.Runtime) http.Handler { return httpHandler(b, rt) },
		func(rt *runtime.Runtime) http.Handler { return turn.bare(rt, events) },
		func(rt *runtime.Runtime) http.Handler { return turn.bare(rt, [][]byte{bytes.Join(events, nil)}) },
	}
	var current atomic.Pointer[http.Handler]
	load := startHTTPLoad(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) }), turn.http2)
	measure := func(way int, cost *workload.Cost) {
		rt := turn.runtime(b)
		defer rt.Close(b.Context())
		current.Store(new(ways[way](rt)))
		cost.Turns += turn.batch
		require.NoError(b, cost.Add(func() error { return load.run(httpJob{Turns: turn.batch, Body: string(body)}) }))
	}
	measure(0, new(workload.Cost)) // opens the connections
	var costs [len(ways)]workload.Cost
	for b.Loop() {
		for way := range ways {
			measure(way, &costs[way])
		}
	}
	reportCost(b, costs[0])
	b.ReportMetric(costs[0].Micros()/costs[1].Micros(), "×bare")
	b.ReportMetric(costs[0].Micros()/costs[2].Micros(), "×floor")
}

func (turn httpTurn) runtime(b *testing.B) *runtime.Runtime {
	var calls []messages.Call
	for i := range workload.Calls {
		calls = append(calls, scripted.Call(workload.ToolName(i), workload.Arguments))
	}
	answer := scripted.Text(strings.Repeat(turn.chunk, workload.Chunks)).Chunked(len([]rune(turn.chunk))).Paced(turn.pace)
	rt, err := runtime.New(runtime.Agent{Model: scripted.Func(func(request *models.Request) scripted.Step {
		if len(request.Messages) == 1 {
			return scripted.Calls(calls...)
		}
		return answer
	})}, runtime.WithTools(workload.NewTools(workload.Tools)...))
	require.NoError(b, err)
	return rt
}

func httpHandler(b *testing.B, rt *runtime.Runtime) http.Handler {
	handler, err := server.New(rt, server.BearerTokens(map[string]string{httpToken: ""}))
	require.NoError(b, err)
	return handler
}

// record returns the events that the server writes for the turn.
func (turn httpTurn) record(b *testing.B, body []byte) [][]byte {
	rt := turn.runtime(b)
	defer rt.Close(b.Context())
	request, response := httptest.NewRequest(http.MethodPost, "/v1/sessions/0/messages", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header = http.Header{"Authorization": {"Bearer " + httpToken}, "Accept": {"text/event-stream"}}
	httpHandler(b, rt).ServeHTTP(response, request)
	events := bytes.SplitAfter(response.Body.Bytes(), []byte("\n\n"))
	return events[:len(events)-1]
}

// bare writes the next of pieces at each of the turn's events.
func (turn httpTurn) bare(rt *runtime.Runtime, pieces [][]byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		rest := pieces
		for _, err := range rt.Session(r.URL.Path).Stream(r.Context(), turn.question) {
			if err != nil {
				panic(err)
			}
			if len(rest) > 1 {
				_, _ = w.Write(rest[0])
				w.(http.Flusher).Flush()
				rest = rest[1:]
			}
		}
		_, _ = w.Write(rest[0])
	}
}

// BenchmarkHTTPStreams follows 10,000 sessions, each of which then gets a delta
// a second. A delay runs from the model to the client's parser. The process
// needs a limit on open files above 10,000.
func BenchmarkHTTPStreams(b *testing.B) {
	const streams, deltas = 10_000, 5
	for name, http2 := range map[string]bool{"HTTP1": false, "TLS and HTTP2": true} {
		b.Run(name, func(b *testing.B) {
			begin := make(chan struct{})
			rt, err := runtime.New(runtime.Agent{Model: models.Func(func(_ context.Context, request *models.Request) (*models.Response, error) {
				<-begin
				time.Sleep(rand.N(time.Second))
				for range deltas {
					request.Emit(models.DeltaText, strconv.FormatInt(time.Now().UnixNano(), 10))
					time.Sleep(time.Second)
				}
				return &models.Response{Message: messages.Assistant("done")}, nil
			})})
			require.NoError(b, err)
			defer rt.Close(b.Context())
			for i := range streams {
				_, err := rt.Session(fmt.Sprint(i)).Start(b.Context(), workload.Question)
				require.NoError(b, err)
			}
			load := startHTTPLoad(b, httpHandler(b, rt), http2)
			before, goroutines := workload.LiveBytes(), goruntime.NumGoroutine()
			err = load.run(httpJob{Streams: streams})
			b.ReportMetric((workload.LiveBytes()-before)/streams, "B/stream")
			b.ReportMetric(float64(goruntime.NumGoroutine()-goroutines)/streams, "goroutines/stream")
			close(begin)
			require.NoError(b, err)

			var delays httpDelays
			var cost workload.Cost
			require.NoError(b, cost.Add(func() error { return load.results.Decode(&delays) }))
			b.ReportMetric(cost.CPU.Seconds()*1e6/streams/deltas, "cpu-µs/delta")
			b.ReportMetric(delays.Median.Seconds()*1e3, "p50-ms")
			b.ReportMetric(delays.P99.Seconds()*1e3, "p99-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}
