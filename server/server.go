// Package server offers a runtime over HTTP: sessions with resumable event
// streams, each agent as an OpenAI model, MCP, Prometheus metrics, an OpenAPI
// document and a web console.
//
// A [Server] is an [http.Handler]. It makes no absolute link, so it works under
// any prefix behind [http.StripPrefix]. Its [Authenticator] decides the tenant
// of every request, and a tenant sees nothing of another.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server/mcp"
)

// Server is the HTTP API and the console of one runtime.
type Server struct {
	settings
	rt           *runtime.Runtime
	authenticate Authenticator
	mux          *http.ServeMux
	mcp          *mcp.Handler
	origins      http.CrossOriginProtection
	started      time.Time

	draining context.Context // ends with Drain
	drain    context.CancelFunc
}

type settings struct {
	logger       *slog.Logger
	demoLabel    string
	bodyLimit    int64
	keepAlive    time.Duration
	stallTimeout time.Duration
	mcpOptions   []mcp.Option
}

// Option configures [New].
type Option func(*settings)

// WithLogger sets where the server's own failures are logged. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// WithDemoLabel marks the console as a demo, with a banner that shows label.
func WithDemoLabel(label string) Option { return func(s *settings) { s.demoLabel = label } }

// WithBodyLimit limits a request's body. The default fits the largest message
// that the runtime accepts, which makes about 33 MiB.
func WithBodyLimit(bytes int64) Option { return func(s *settings) { s.bodyLimit = bytes } }

// WithKeepAlive sets how long a stream may be silent before it gets a
// keep-alive. The default is 15 s.
func WithKeepAlive(interval time.Duration) Option {
	return func(s *settings) { s.keepAlive = interval }
}

// WithStallTimeout sets how long a client may leave a write waiting before it
// is dropped. The default is 30 s.
func WithStallTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.stallTimeout = timeout }
}

// New returns the server of rt. There is no default for authenticate: use
// [BearerTokens], or a function that reads the host's own credentials.
// [Server.Serve] or [Server.Close] ends it.
func New(rt *runtime.Runtime, authenticate Authenticator, options ...Option) (*Server, error) {
	if rt == nil || authenticate == nil {
		return nil, errors.New("a server needs a runtime and an Authenticator, such as BearerTokens")
	}
	s := &Server{rt: rt, authenticate: authenticate, started: time.Now(), settings: settings{
		logger:       slog.Default(),
		bodyLimit:    largestMessage(rt.Limits()),
		keepAlive:    15 * time.Second,
		stallTimeout: 30 * time.Second,
	}}
	for _, option := range options {
		option(&s.settings)
	}
	if s.logger == nil || s.bodyLimit <= 0 || s.keepAlive <= 0 || s.stallTimeout <= 0 {
		return nil, fmt.Errorf("want a logger and a positive body limit, keep-alive and stall timeout; got %d, %v and %v",
			s.bodyLimit, s.keepAlive, s.stallTimeout)
	}
	var err error
	if s.mcp, err = mcp.NewHandler(rt, admittedTenant, s.mcpOptions...); err != nil {
		return nil, err
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.mux = s.newMux(s.routes())
	return s, nil
}

// largestMessage allows for text that is all \u escapes, and images in base64.
func largestMessage(limits runtime.Limits) int64 {
	const envelope = 64 << 10
	return 6*int64(max(limits.MessageBytes, limits.ArgumentBytes)) + int64(limits.ImageBytes)*4/3 + envelope
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.URL.Path, "/") { // the prefix was stripped with its slash
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/"+r.URL.Path, "/"+r.URL.EscapedPath()
	}
	// The mux would redirect an unclean path to a place outside the prefix.
	if escaped := r.URL.EscapedPath(); path.Clean(escaped) != escaped {
		s.handler(route{handle: noSuchRoute}).ServeHTTP(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// newMux routes everything, so that a 404 and a 405 have the shape of any other error.
func (s *Server) newMux(routes []route) *http.ServeMux {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range routes {
		mux.Handle(route.method+" "+route.path, s.handler(route))
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.handler(route{handle: wrongMethod(strings.Join(allowed, ", "))}))
	}
	mux.Handle("/", s.handler(route{handle: noSuchRoute}))
	return mux
}

func (s *Server) handler(route route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{server: s, w: w, r: r}
		var err error
		if !route.public {
			err = x.admit()
		}
		if err == nil {
			err = route.handle(x)
		}
		if err != nil {
			x.fail(err)
		}
	})
}

func noSuchRoute(*exchange) error {
	return messages.Errorf(messages.CodeNotFound, "there is no such route; /openapi.json lists them")
}

func wrongMethod(allowed string) func(*exchange) error {
	return func(x *exchange) error {
		x.w.Header().Set("Allow", allowed)
		return messages.Errorf(codeWrongMethod, "the method is %s; want %s", x.r.Method, allowed)
	}
}
