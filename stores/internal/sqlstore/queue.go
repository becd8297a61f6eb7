package sqlstore

import (
	"cmp"
	"context"
	"runtime"
	"sync/atomic"

	"github.com/agentruntime/agent-runtime/messages"
)

// A group is closed once it reaches either size. Callers wait for room in a
// queue that holds two groups.
const (
	groupWrites = 1024
	groupBytes  = 8 << 20
)

// ErrClosed is the error of a write to a closed store.
var ErrClosed error = &messages.Error{Code: messages.CodeStore, Message: "the store is closed"}

// Commit carries out the writes in one transaction, each session's in order,
// and sets their outcomes. With an error, the outcomes mean nothing.
type Commit func(ctx context.Context, writes []*Write) error

// Queue commits writes in their order of arrival. All that arrive during one
// commit share the next, and so share its flush to disk.
type Queue struct {
	commit         Commit
	urgent, normal chan *Write
	stop           context.CancelFunc
	stopped        chan struct{}
	load           atomic.Int64 // calls of Do under way
}

// NewQueue starts a queue, which runs until Close.
func NewQueue(commit Commit) *Queue {
	ctx, stop := context.WithCancel(context.Background())
	q := &Queue{
		commit: commit, stop: stop, stopped: make(chan struct{}),
		urgent: make(chan *Write, groupWrites), normal: make(chan *Write, 2*groupWrites),
	}
	go q.run(ctx)
	return q
}

// Close ends the commit under way, and fails the writes that wait.
func (q *Queue) Close() {
	q.stop()
	<-q.stopped
}

// Do waits until the writes are committed, and returns the first failure. If
// ctx ends, those not yet in a group are dropped, and the rest may still apply.
func (q *Queue) Do(ctx context.Context, writes ...*Write) (failure error) {
	q.load.Add(1)
	defer q.load.Add(-1)
	done := make(chan error, len(writes))
	for _, w := range writes {
		w.abandoned, w.done = ctx.Done(), done
		lane := q.normal
		if w.Kind == Renew || w.Kind == Retire {
			lane = q.urgent
		}
		select {
		case lane <- w:
		case <-ctx.Done():
			return ctx.Err()
		case <-q.stopped:
			return ErrClosed
		}
	}
	for range writes {
		select {
		case err := <-done:
			failure = cmp.Or(failure, err)
		case <-ctx.Done():
			return ctx.Err()
		case <-q.stopped:
			if len(done) == 0 {
				return ErrClosed
			}
			failure = cmp.Or(failure, <-done)
		}
	}
	return failure
}

func (q *Queue) run(ctx context.Context) {
	defer close(q.stopped)
	var g group
	for ctx.Err() == nil {
		select {
		case w := <-q.urgent:
			g.add(w)
		case w := <-q.normal:
			g.add(w)
		case <-ctx.Done():
			return
		}
		q.gather(&g)
		if len(g.writes) == 0 {
			continue
		}
		err := q.commit(ctx, g.writes)
		if err != nil && ctx.Err() != nil {
			err = ErrClosed
		}
		for _, w := range g.writes {
			w.done <- cmp.Or(err, w.Outcome.Err)
		}
		clear(g.writes)
		g = group{writes: g.writes[:0]}
	}
}

func (q *Queue) gather(g *group) {
	for range len(q.urgent) {
		g.add(<-q.urgent)
	}
	// The callers that the last commit woke are about to write again. Yielding
	// to them fills the group without a timer, which a lone caller would pay for.
	for yields := 2; len(g.writes) < groupWrites && g.bytes < groupBytes; {
		switch {
		case len(q.normal) > 0:
			g.add(<-q.normal)
		case yields > 0:
			yields--
			runtime.Gosched()
		default:
			return
		}
	}
}

type group struct {
	writes []*Write
	bytes  int
}

func (g *group) add(w *Write) {
	select {
	case <-w.abandoned:
	default:
		g.writes = append(g.writes, w)
		g.bytes += w.size
	}
}
