package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

var errDraining error = &messages.Error{Code: messages.CodeClosed, Message: "the server is shutting down; try again"}

// HTTPServer returns an [http.Server] for handler that limits headers to 32 KiB
// and 10 s, a whole request to 2 min, and an idle connection to 2 min. It has no
// WriteTimeout, which would cut streams: a [Server] limits each write itself.
func HTTPServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    32 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: time.Minute},
	}
}

// Drain turns /readyz off for good, and ends the streams that follow a session,
// so that their clients reconnect elsewhere. Requests that wait for a turn go on.
func (s *Server) Drain() { s.drain() }

// Close drains, and ends the MCP sessions and calls. It leaves the runtime open.
// A host with an [http.Server] of its own calls Drain, then the runtime's Close,
// then this, and then [http.Server.Shutdown].
func (s *Server) Close() error {
	s.Drain()
	return s.mcp.Close()
}

// Serve answers requests on listener, with the limits of [HTTPServer], until ctx
// ends. Then it drains, closes the runtime, giving running turns up to grace to
// finish, and closes the connections. Turns that were stopped are logged, and
// are no error: they stay in the store for the next start to resume.
func (s *Server) Serve(ctx context.Context, listener net.Listener, grace time.Duration) error {
	httpServer := HTTPServer(s)
	httpServer.ErrorLog = slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn)
	stopped := make(chan error, 1)
	go func() { stopped <- httpServer.Serve(listener) }()
	select {
	case err := <-stopped:
		return errors.Join(err, s.shutDown(httpServer, grace))
	case <-ctx.Done():
		defer func() { <-stopped }()
		return s.shutDown(httpServer, grace)
	}
}

// shutDown keeps listening while turns finish, so that /readyz can say why.
func (s *Server) shutDown(httpServer *http.Server, grace time.Duration) error {
	s.Drain()
	turns, cancelTurns := context.WithTimeout(context.Background(), grace)
	defer cancelTurns()
	err := s.rt.Close(turns)
	if errors.Is(err, context.DeadlineExceeded) {
		s.logger.Warn("not every turn finished in time", "error", err)
		err = nil
	}
	err = errors.Join(err, s.Close())
	lastWrites, cancelWrites := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancelWrites()
	if httpServer.Shutdown(lastWrites) != nil {
		err = errors.Join(err, httpServer.Close())
	}
	return err
}

// untilDrain returns a context that ends with the request, or with errDraining
// as its cause.
func (x *exchange) untilDrain() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(x.r.Context())
	stop := context.AfterFunc(x.server.draining, func() { cancel(errDraining) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

type health struct {
	Status string `json:"status"`
}

func alive(*exchange, none) (health, error) { return health{Status: "ok"}, nil }

func ready(x *exchange, _ none) (health, error) {
	if x.server.draining.Err() != nil {
		return health{}, errDraining
	}
	return health{Status: "ok"}, nil
}
