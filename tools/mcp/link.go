package mcp

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// steadyAfter is how long a connection must last for the backoff to start over.
	steadyAfter = 10 * time.Second
)

// link keeps up a connection to a server, with one set of headers.
type link struct {
	remote  *remote
	header  http.Header
	secrets secrets
	log     *slog.Logger
	status  atomic.Pointer[linkStatus]

	// catalog and tried are set on the shared link only.
	catalog *catalog
	tried   func()
	// legacyFirst is set once a child has needed the older handshake.
	legacyFirst bool
}

// linkStatus is immutable. With neither conn nor err, a connection is being made.
type linkStatus struct {
	conn     *connection
	err      error
	retryAt  time.Time
	replaced chan struct{}
}

func newLink(r *remote, header http.Header, log *slog.Logger) *link {
	l := &link{remote: r, header: header, secrets: secretsOf(r.Server, header), log: log, tried: func() {}}
	l.status.Store(&linkStatus{replaced: make(chan struct{})})
	return l
}

func (l *link) publish(status linkStatus) {
	status.replaced = make(chan struct{})
	close(l.status.Swap(&status).replaced)
}

// maintain connects, and reconnects with backoff, until ctx ends.
func (l *link) maintain(ctx context.Context) {
	defer l.tried()
	defer l.publish(linkStatus{err: errClosed})
	var pause backoff
	for ctx.Err() == nil {
		conn, err := l.connect(ctx)
		if err == nil {
			began := time.Now()
			l.publish(linkStatus{conn: conn})
			err = l.use(conn)
			l.publish(linkStatus{})
			if time.Since(began) > steadyAfter {
				pause = 0
			}
			conn.close()
		}
		if ctx.Err() != nil {
			return
		}
		wait := pause.next()
		if conn == nil {
			l.publish(linkStatus{err: err, retryAt: time.Now().Add(wait)})
		}
		l.log.Warn("MCP server is not connected", "error", l.secrets.describe(err), "retry_in", wait.Round(time.Millisecond))
		l.tried()
		sleep(ctx, wait)
	}
}

// use returns why the connection is of no more use.
func (l *link) use(conn *connection) error {
	if l.catalog != nil {
		conn.end(l.catalog.follow(conn, l.tried))
	}
	<-conn.ctx.Done()
	return context.Cause(conn.ctx)
}

// await returns the live connection. It waits for one that is being made, but
// fails at once while the server is known to be down.
func (l *link) await(ctx context.Context) (*connection, error) {
	var giveUp <-chan time.Time
	for {
		status := l.status.Load()
		switch {
		case status.conn != nil && status.conn.ctx.Err() == nil:
			return status.conn, nil
		case errors.Is(status.err, errDenied):
			return nil, l.denied()
		case status.err != nil:
			return nil, l.remote.unavailable(l.secrets.describe(status.err), time.Until(status.retryAt))
		case giveUp == nil:
			patience := l.remote.timing.patience
			if deadline, ok := ctx.Deadline(); ok { // in time to say that nothing ran
				patience = min(patience, time.Until(deadline)*9/10)
			}
			giveUp = time.After(patience)
		}
		select {
		case <-status.replaced:
		case <-giveUp:
			return nil, l.remote.unavailable("it is not connected yet", 0)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// backoff is the upper bound of the last wait. The zero value starts over.
type backoff time.Duration

func (b *backoff) next() time.Duration {
	bound := min(max(2*time.Duration(*b), firstBackoff), maxBackoff)
	*b = backoff(bound)
	return bound/2 + rand.N(bound/2)
}

func sleep(ctx context.Context, wait time.Duration) {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}
