package server

import (
	"context"
	"net/http"

	"github.com/agentruntime/agent-runtime/server/mcp"
)

// WithMCP configures the handler at /mcp, for instance with [mcp.BehindProxy].
func WithMCP(options ...mcp.Option) Option {
	return func(s *settings) { s.mcpOptions = append(s.mcpOptions, options...) }
}

// tenantKey hands the MCP handler the tenant, so that a request is authenticated once.
type tenantKey struct{}

func admittedTenant(r *http.Request) (string, error) {
	return r.Context().Value(tenantKey{}).(string), nil
}

func serveMCP(x *exchange) error {
	if err := x.limitBody(); err != nil {
		return err
	}
	x.server.mcp.ServeHTTP(limitedWriter{x.w, x}, x.r.WithContext(context.WithValue(x.r.Context(), tenantKey{}, x.tenantName)))
	return nil
}

// limitedWriter drops a stalled client of a handler that sets no deadlines.
type limitedWriter struct {
	http.ResponseWriter
	x *exchange
}

func (w limitedWriter) Write(data []byte) (int, error) {
	if err := w.x.write(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w limitedWriter) FlushError() error {
	w.x.limitWrite()
	return w.x.flush()
}
