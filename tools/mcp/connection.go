package mcp

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// legacyRevision is the last one that begins with "initialize".
const legacyRevision = "2025-11-25"

// connection is one MCP session, from its handshake until something ends it.
type connection struct {
	// ctx ends with the connection, and its cause says why.
	ctx context.Context
	end context.CancelCauseFunc
	// closed is closed once the transport is, and any child has exited.
	closed chan struct{}

	session  *sdk.ClientSession
	overHTTP bool
	// changed holds a token while the tool list may be out of date.
	changed chan struct{}
	// busyUntil is the latest deadline of any call so far, in Unix nanoseconds.
	busyUntil atomic.Int64
}

// connect starts a child a second time if need be: some exit, or say nothing,
// when their first message is the newer handshake.
func (l *link) connect(ctx context.Context) (*connection, error) {
	conn, err := l.dial(ctx, l.legacyFirst)
	if err != nil && l.remote.Command != "" && ctx.Err() == nil {
		if conn, retryErr := l.dial(ctx, !l.legacyFirst); retryErr == nil {
			l.legacyFirst = !l.legacyFirst
			return conn, nil
		}
	}
	return conn, err
}

func (l *link) dial(ctx context.Context, legacy bool) (*connection, error) {
	c := &connection{closed: make(chan struct{}), changed: make(chan struct{}, 1), overHTTP: l.remote.URL != ""}
	c.ctx, c.end = context.WithCancelCause(ctx)
	open := l.openChild
	if c.overHTTP {
		open = l.openHTTP
	}
	wire, release, err := open(c)
	if err != nil {
		c.end(err)
		return nil, err
	}
	// Closing the transport frees whatever is stuck on it, even inside the handshake.
	context.AfterFunc(c.ctx, func() {
		defer close(c.closed)
		_ = wire.Close()
		release()
	})
	var options sdk.ClientSessionOptions
	if legacy {
		options.ProtocolVersion = legacyRevision
	}
	defer c.expectAnswer(l.remote.timing.answer).Stop()
	handshake := new(delivery)
	if c.session, err = c.client().Connect(handshake.in(c.ctx), opened{wire}, &options); err != nil {
		c.end(cmp.Or(handshake.denial(), err))
		<-c.closed
		return nil, context.Cause(c.ctx)
	}
	go func() { c.end(cmp.Or(c.session.Wait(), sdk.ErrConnectionClosed)) }()
	return c, nil
}

// close waits for a connection that has ended to let go of everything.
func (c *connection) close() {
	<-c.closed
	_ = c.session.Close()
}

// expectAnswer ends the connection unless the timer is stopped in time. A server
// that does one thing at a time first gets to finish the calls that it has.
func (c *connection) expectAnswer(limit time.Duration) *time.Timer {
	limit += max(time.Until(time.Unix(0, c.busyUntil.Load())), 0)
	return time.AfterFunc(limit, func() { c.end(fmt.Errorf("the server does not answer within %v", limit.Round(time.Millisecond))) })
}

func (c *connection) noteDeadline(deadline time.Time) {
	for until := deadline.UnixNano(); ; {
		if known := c.busyUntil.Load(); known >= until || c.busyUntil.CompareAndSwap(known, until) {
			return
		}
	}
}

func (c *connection) noteChange() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *connection) client() *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "agent-runtime", Version: "1"}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		MultiRoundTrip:         &sdk.MultiRoundTripOptions{Disabled: true}, // it would send a call again
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { c.noteChange() },
	})
	_ = sdk.AddSendingCustomMethod[*pageRequest, *page](client, listVerbatim) // fails only for a standard name
	client.AddSendingMiddleware(c.keepListening)
	client.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method == "notifications/subscriptions/acknowledged" { // changes before it went unannounced
				c.noteChange()
			}
			return next(ctx, method, request)
		}
	})
	return client
}

// keepListening reopens the stream of list changes, which the SDK lets end in silence.
func (c *connection) keepListening(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		var pause backoff
		for {
			began := time.Now()
			result, err := next(ctx, method, request)
			if method != "subscriptions/listen" || ctx.Err() != nil || c.ctx.Err() != nil {
				return result, err
			}
			if time.Since(began) > steadyAfter {
				pause = 0
			}
			sleep(ctx, pause.next())
		}
	}
}

// opened is a transport whose connection is already made.
type opened struct{ wire sdk.Connection }

func (o opened) Connect(context.Context) (sdk.Connection, error) { return o.wire, nil }
