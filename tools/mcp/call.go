package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// delivery is what a transport saw of one request. The SDK's errors cannot tell:
// when a connection fails, all its calls get the same one.
type delivery struct {
	// sent is set once any of the request may have reached the server, and
	// cleared if the server turns it away unread.
	sent       atomic.Bool
	status     atomic.Int32
	retryAfter atomic.Int64
}

type deliveryKey struct{}

func (d *delivery) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, deliveryKey{}, d)
}

// deliveryIn returns one that nobody reads if ctx has none.
func deliveryIn(ctx context.Context) *delivery {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return d
	}
	return new(delivery)
}

var errDenied = errors.New("the server refused the credentials (HTTP 401 or 403)")

func (d *delivery) denial() error {
	if status := d.status.Load(); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return errDenied
	}
	return nil
}

func (l *link) denied() error {
	return tools.Errorf(messages.CodePermissionDenied, "MCP server %q: %v", l.remote.name, errDenied)
}

func (r *remote) call(ctx context.Context, tool string, arguments json.RawMessage) (tools.Output, error) {
	l, release, err := r.linkFor(ctx)
	if err != nil {
		return tools.Output{}, err
	}
	defer release()
	for first := true; ; first = false {
		conn, err := l.await(ctx)
		if err != nil {
			return tools.Output{}, err
		}
		seen := new(delivery)
		result, err := conn.call(seen.in(ctx), &sdk.CallToolParams{Name: tool, Arguments: arguments})
		switch {
		case err == nil:
			return outputOf(result, l.secrets)
		case ctx.Err() != nil:
			return tools.Output{}, ctx.Err()
		case conn.ctx.Err() != nil && first && !seen.sent.Load():
			continue // the connection was already dead, as after a restart
		case conn.ctx.Err() != nil && answerIn(err) == nil:
			err = context.Cause(conn.ctx)
		}
		return tools.Output{}, l.explain(err, seen)
	}
}

func (c *connection) call(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	if deadline, ok := ctx.Deadline(); ok {
		c.noteDeadline(deadline)
	}
	if c.overHTTP { // closing a pipe ends its calls, but each request has a life of its own
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
	}
	result, err := c.session.CallTool(ctx, params)
	if errors.Is(err, sdk.ErrConnectionClosed) && !deliveryIn(ctx).sent.Load() {
		c.end(err)
	}
	return result, err
}

// explain says what is known about a call that got no result.
func (l *link) explain(err error, seen *delivery) error {
	name, why, status := l.remote.name, l.secrets.describe(err), int(seen.status.Load())
	switch answer := answerIn(err); {
	case seen.denial() != nil:
		return l.denied()
	case !seen.sent.Load():
		return l.remote.unavailable(why, time.Duration(seen.retryAfter.Load()))
	case answer != nil && answer.Code == jsonrpc.CodeInvalidParams:
		return tools.Errorf(messages.CodeInvalidArguments, "%s", l.secrets.hide(answer.Message))
	case answer != nil:
		return tools.Errorf(messages.CodeFailed, "%s (MCP error %d)", l.secrets.hide(answer.Message), answer.Code)
	case status >= 400 && status < 500:
		return tools.Errorf(messages.CodeFailed, "the MCP server %q refused the call: HTTP %d %s", name, status, http.StatusText(status))
	default:
		return tools.Errorf(messages.CodeOutcomeUnknown, "the MCP server %q gave no usable answer, so the call may or may not have run: %s", name, why)
	}
}

// answerIn returns the server's own error, if err is one.
func answerIn(err error) *jsonrpc.Error {
	const closing, rejected = -32004, -32005 // the SDK's, for faults of the transport
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code != closing && answer.Code != rejected {
		return answer
	}
	return nil
}
