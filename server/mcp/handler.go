package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/runtime"
)

const (
	maxSessions    = 1000 // of one tenant
	sessionTimeout = time.Hour
)

// Handler serves MCP's streamable HTTP transport at whatever path it is mounted on.
//
// Clients of revisions before 2026-07-28 get a protocol session, which carries
// list changes and cancellations. A request for one that this process does not
// know is served without it, so those clients outlast a restart, and need no
// sticky load balancer.
type Handler struct {
	rt           *runtime.Runtime
	authenticate func(*http.Request) (tenant string, err error)
	agents       []agent
	options      sdk.StreamableHTTPOptions
	origins      http.CrossOriginProtection

	serving context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	tenants map[string]*endpoint
}

// endpoint serves one tenant, while that has requests or protocol sessions.
type endpoint struct {
	*service
	stateful, stateless http.Handler

	// Under Handler.mu.
	requests int
	sessions map[string]bool
}

// Option configures [NewHandler].
type Option func(*Handler)

// BehindProxy accepts any Host header. By default a request that arrives on
// loopback must name a loopback host, which stops DNS rebinding, but also a
// reverse proxy on the same machine that passes the public name on.
func BehindProxy() Option { return func(h *Handler) { h.options.DisableLocalhostProtection = true } }

// NewHandler returns a handler for rt. authenticate is required: it gives each
// request's tenant, "" for the default one. Any error of its is answered with
// 401, and not shown. Cross-origin browser requests are refused.
func NewHandler(rt *runtime.Runtime, authenticate func(*http.Request) (tenant string, err error), options ...Option) (*Handler, error) {
	if authenticate == nil {
		return nil, errors.New("mcp: want a function that authenticates a request and names its tenant, got nil")
	}
	agents, err := agentsOf(rt)
	if err != nil {
		return nil, err
	}
	h := &Handler{rt: rt, authenticate: authenticate, agents: agents, tenants: map[string]*endpoint{}}
	h.options = sdk.StreamableHTTPOptions{
		SessionTimeout: sessionTimeout, MaxRequestBodyBytes: int64(requestLimit(rt.Limits())), PropagateRequestCancellation: true,
	}
	for _, option := range options {
		option(h)
	}
	h.serving, h.stop = context.WithCancel(context.Background())
	return h, nil
}

// Close cancels running calls and ends the open streams, which would otherwise
// hold up [http.Server.Shutdown]. Agents' turns are left to the runtime, to
// finish or to resume. Later requests get 503.
func (h *Handler) Close() error {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	h.running.Wait()
	return nil
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.origins.Check(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	tenant, err := h.authenticate(r)
	if err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "the request is not authenticated", http.StatusUnauthorized)
		return
	}
	handshake := isHandshake(r)
	next, leave := h.enter(tenant, r.Header.Get("Mcp-Session-Id"), handshake)
	if next == nil {
		http.Error(w, "the server is shutting down", http.StatusServiceUnavailable)
		return
	}
	defer leave()
	defer h.limitWritesOnClose(w)()
	next.ServeHTTP(w, r)
}

// limitWritesOnClose keeps a client that has stopped reading from holding up Close.
func (h *Handler) limitWritesOnClose(w http.ResponseWriter) (release func()) {
	limited := make(chan struct{})
	stop := context.AfterFunc(h.serving, func() {
		defer close(limited)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second))
	})
	return func() {
		if !stop() {
			<-limited // w must not be used once its request is over
		}
	}
}

// isHandshake reports whether r starts a protocol session. It leaves the body to be read again.
func isHandshake(r *http.Request) bool {
	const maxHandshakeBytes = 64 << 10
	if r.Method != http.MethodPost || r.Header.Get("Mcp-Session-Id") != "" || r.Header.Get("Mcp-Protocol-Version") != "" {
		return false
	}
	var seen bytes.Buffer
	var message struct{ Method string }
	err := json.NewDecoder(io.TeeReader(io.LimitReader(r.Body, maxHandshakeBytes), &seen)).Decode(&message)
	r.Body = io.NopCloser(io.MultiReader(&seen, r.Body))
	return err == nil && message.Method == "initialize"
}

// enter picks who serves a request, or nobody after Close.
func (h *Handler) enter(tenant, session string, handshake bool) (next http.Handler, leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.serving.Err() != nil {
		return nil, nil
	}
	e := h.tenants[tenant]
	if e == nil {
		e = h.open(tenant)
	}
	next = e.stateless
	if e.sessions[session] || handshake && len(e.sessions) < maxSessions {
		next = e.stateful
	}
	e.requests++
	return next, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		e.requests--
	}
}

func (h *Handler) open(tenant string) *endpoint {
	e := &endpoint{service: newService(h.serving, h.rt.Tenant(tenant), h.agents), sessions: map[string]bool{}}
	server, options := func(*http.Request) *sdk.Server { return e.server }, h.options
	e.stateful = sdk.NewStreamableHTTPHandler(server, &options)
	options.Stateless = true
	e.stateless = sdk.NewStreamableHTTPHandler(server, &options)
	e.server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method == "initialize" || method == "subscriptions/listen" {
				if err := h.track(e, request.GetSession().(*sdk.ServerSession)); err != nil {
					return nil, err
				}
			}
			return next(ctx, method, request)
		}
	})
	h.tenants[tenant] = e
	h.running.Go(func() { e.watch(func() bool { return h.dropIfIdle(tenant) }) })
	return e
}

// track follows a long-lived session until it ends, which Close brings about.
func (h *Handler) track(e *endpoint, session *sdk.ServerSession) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	id := session.ID()
	if err := h.serving.Err(); err != nil || e.sessions[id] {
		return err
	}
	if id != "" {
		e.sessions[id] = true
	}
	h.running.Go(func() {
		defer context.AfterFunc(h.serving, func() { _ = session.Close() })()
		_ = session.Wait()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(e.sessions, id)
	})
	return nil
}

func (h *Handler) dropIfIdle(tenant string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	e := h.tenants[tenant]
	idle := e.requests == 0 && len(e.sessions) == 0
	if idle {
		delete(h.tenants, tenant)
	}
	return idle
}
