package simulate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/models"
)

const (
	maxRequestBytes = 64 << 20
	// rateLimitGap keeps 429s as far apart as real bursts are. Each one slows every
	// caller of a client, so a steady share of them would stall the run.
	rateLimitGap = 2 * time.Second
	// codeUnpaired is the endpoint's refusal of a history that OpenAI would refuse too.
	codeUnpaired = "unpaired_calls"
)

// Endpoint serves a [Model] on loopback as OpenAI's Chat Completions, streamed or
// not. It needs no key. Its faults are real 429s and broken connections.
type Endpoint struct {
	// URL is the base URL to give a client, such as "http://127.0.0.1:40123/v1".
	URL string

	model  *Model
	server *http.Server
	served chan error
	// struck remembers the requests that have had their fault, so that a retry succeeds.
	struck        [1 << 14]atomic.Uint64
	lastRateLimit atomic.Int64
}

// Serve starts an endpoint on a port of 127.0.0.1, or with 0 on a free one. Close it when done.
func Serve(model *Model, port int) (*Endpoint, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	e := &Endpoint{URL: "http://" + listener.Addr().String() + "/v1", model: model, served: make(chan error, 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", e.complete)
	e.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go func() {
		defer close(e.served)
		if err := e.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			e.served <- err
		}
	}()
	return e, nil
}

// Close stops the endpoint and breaks its connections.
func (e *Endpoint) Close() error { return errors.Join(e.server.Close(), <-e.served) }

func (e *Endpoint) complete(w http.ResponseWriter, r *http.Request) {
	var body chatRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&body); err != nil {
		refuse(w, &models.Error{Status: http.StatusBadRequest, Code: "invalid_json", Message: "want a Chat Completions request: " + err.Error()})
		return
	}
	request := body.request()
	if err := checkPairs(request.Messages); err != nil {
		refuse(w, &models.Error{Status: http.StatusBadRequest, Code: codeUnpaired, Message: err.Error()})
		return
	}
	reply := e.model.plan(request)
	if !e.strikes(reply) {
		reply.fault = ""
	}
	e.model.caused(reply.fault)
	switch {
	case reply.fault == FaultModelError:
		refuse(w, errRefused)
	case reply.fault == FaultRateLimit:
		w.Header().Set("Retry-After-Ms", "100")
		refuse(w, &models.Error{Status: http.StatusTooManyRequests, Code: "rate_limit_exceeded", Message: "a simulated rate limit"})
	case body.Stream:
		streamReply(r.Context(), w, reply)
	case sleep(r.Context(), reply.took) != nil || reply.fault == FaultCutStream:
		panic(http.ErrAbortHandler)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(wholeCompletion(reply)) // a client that has left needs no error
	}
}

// strikes reports whether the reply's fault is to happen on this attempt.
func (e *Endpoint) strikes(reply *plannedReply) bool {
	switch reply.fault {
	case FaultRateLimit:
		last, now := e.lastRateLimit.Load(), time.Now().UnixNano()
		return now-last > int64(rateLimitGap) && e.lastRateLimit.CompareAndSwap(last, now)
	case FaultCutStream:
		return e.struck[reply.key%uint64(len(e.struck))].Swap(reply.key) != reply.key
	default:
		return true
	}
}

func refuse(w http.ResponseWriter, refusal *models.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"code": refusal.Code, "message": refusal.Message}})
}

// streamReply ignores write errors, since the context ends with the connection.
func streamReply(ctx context.Context, w http.ResponseWriter, reply *plannedReply) {
	w.Header().Set("Content-Type", "text/event-stream")
	controller := http.NewResponseController(w)
	send := func(chunk completion) {
		encoded, _ := json.Marshal(chunk)
		fmt.Fprintf(w, "data: %s\n\n", encoded)
		_ = controller.Flush()
	}
	say := func(text string) { send(chunkOf(reply, chatMessage{Content: chatText(text)})) }
	send(chunkOf(reply, chatMessage{Role: "assistant"}))
	text, took := reply.text, reply.took
	if reply.fault == FaultCutStream {
		text, took = reply.half(), took/2
	}
	if stream(ctx, text, took, say) != nil {
		return
	}
	for _, call := range chatCalls(reply) {
		send(chunkOf(reply, chatMessage{Calls: []chatCall{call}}))
	}
	if reply.fault == FaultCutStream {
		panic(http.ErrAbortHandler)
	}
	send(lastChunk(reply))
	fmt.Fprint(w, "data: [DONE]\n\n")
}
