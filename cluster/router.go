package cluster

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/cluster/internal/relay"
	"github.com/agentruntime/agent-runtime/messages"
)

// router takes each command of this node's runtime to its session.
type router struct {
	self     string
	local    actors.Router
	exchange *relay.Exchange
	timing   timing
	view     *atomic.Pointer[view]
	// place returns the address that a session belongs at, or "" if all nodes drain.
	place       func(messages.SessionID) string
	lookUpLease func(context.Context, messages.SessionID) (owner string, head int64, err error)
	strays      *strays

	draining atomic.Bool
	closed   chan struct{}
	// pending counts the commands that close waits for, and reading those of them
	// that are in their caller's emit.
	pending, reading atomic.Int64
}

func (n *Node) newRouter() *router {
	return &router{
		self: n.transport.ActorSystem.Address(), local: n.local, exchange: n.transport.exchange, closed: make(chan struct{}),
		timing: n.timing, view: &n.members.view, strays: newStrays(n.local.Limits.IdleTime / 2),
		place: func(session messages.SessionID) string {
			return n.transport.Get(identityOf(session), sessionKind).GetAddress()
		},
		lookUpLease: func(ctx context.Context, session messages.SessionID) (string, int64, error) {
			ctx, cancel := context.WithTimeout(ctx, n.timing.lapse)
			defer cancel()
			return lookUpLease(ctx, n.store.Pool(), session)
		},
	}
}

// Do implements [actors.Router].
func (r *router) Do(ctx context.Context, command messages.Command, emit func(messages.Event) bool) (reply messages.Reply, err error) {
	t := &trip{router: r, command: command, emit: emit}
	switch command.Op {
	case messages.OpFollow:
		return t.run(ctx)
	case messages.OpResume:
		if !r.view.Load().settled {
			return reply, nil // the turn's owner may be alive; if not, a later sweep takes it
		}
	case messages.OpSend, messages.OpChange, messages.OpImport, messages.OpCancel:
		t.command.RequestID = rand.Text()
	}
	if r.draining.Load() && len(command.Waiting) == 0 && command.Op != messages.OpCancel {
		return reply, actors.ErrClosed
	}
	r.pending.Add(1)
	defer r.pending.Add(-1)
	if command.Op != messages.OpSend || !command.Wait || command.Detached {
		return t.run(ctx)
	}
	// The session's node cannot tell a sender that has given up from a connection
	// that has broken. So no wait cancels the turn by ending, and the sender says so.
	t.command.Detached = true
	returned := false
	defer func() {
		if gaveUp := !returned || err != nil && (ctx.Err() != nil || t.stopped); gaveUp && t.attempts > 0 {
			reply = r.withdraw(ctx, &t.command)
		}
	}()
	reply, err = t.run(ctx)
	returned = true
	return reply, err
}

// withdraw cancels the turn that a send started, if it started one. The caller
// stays a moment for that, so that it finds a settled history.
func (r *router) withdraw(ctx context.Context, send *messages.Command) messages.Reply {
	t := &trip{router: r, command: messages.Command{Op: messages.OpCancel, Session: send.Session, RequestID: send.RequestID, Turn: -1}}
	done := make(chan messages.Reply, 1)
	r.pending.Add(1)
	go func() {
		defer r.pending.Add(-1)
		reply, _ := t.run(context.WithoutCancel(ctx))
		done <- reply
	}()
	select {
	case reply := <-done:
		if reply.Status != "" {
			return reply
		}
	case <-time.After(grace):
	}
	return messages.Reply{}
}

// close waits until ctx ends for the commands that other nodes are serving, and
// returns how many are left. As in one process, it does not wait for a reader
// that has stalled.
func (r *router) close(ctx context.Context) (left int64) {
	defer close(r.closed)
	for active := time.Now(); ; {
		if left = r.pending.Load(); left > r.reading.Load() {
			active = time.Now()
		}
		if left == 0 || time.Since(active) > grace || !sleep(ctx, 5*time.Millisecond) {
			return left
		}
	}
}
