package simulate

import (
	"context"
	goruntime "runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/messages"
)

// load returns when every session has ended.
func (h *host) load(ctx context.Context) {
	// No session begins, and no message is sent, once open has ended.
	open := ctx
	if h.Duration > 0 {
		var cancel context.CancelFunc
		open, cancel = context.WithTimeout(ctx, h.Duration)
		defer cancel()
	}
	if h.Rate > 0 {
		h.arrive(ctx, open)
		return
	}
	var users sync.WaitGroup
	defer users.Wait()
	for first := 1; first <= h.Sessions && open.Err() == nil; first++ {
		users.Go(func() {
			h.converse(ctx, open, max(first, h.Replay), time.Now())
			for number := first + h.Sessions; h.Duration > 0 && open.Err() == nil; number += h.Sessions {
				h.converse(ctx, open, number, time.Now())
			}
		})
	}
}

// arrive starts sessions by the clock. Each is told its planned start, so time
// lost here counts as latency.
func (h *host) arrive(ctx, open context.Context) {
	const longest = float64(100 * 365 * 24 * time.Hour)
	var users errgroup.Group
	users.SetLimit(maxSessions)
	began := time.Now()
	for number := 1; h.Duration > 0 || number <= h.Sessions; number++ {
		planned := began.Add(time.Duration(min(float64(number-1)/h.Rate*float64(time.Second), longest)))
		if sleep(open, time.Until(planned)) != nil {
			break
		}
		users.Go(func() error {
			h.converse(ctx, open, number, planned)
			return nil
		})
	}
	_ = users.Wait()
}

// storeIdleSessions gives each one short exchange, and returns the memory that one then takes.
func (h *host) storeIdleSessions(ctx context.Context) (bytesEach int64, err error) {
	const writers = 64
	if h.Idle == 0 {
		return 0, nil
	}
	goruntime.GC()
	before := readMemory().live
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range writers {
		group.Go(func() error {
			for number := next.Add(1); number <= int64(h.Idle); number = next.Add(1) {
				session := h.current.Load().Session("idle-" + strconv.FormatInt(number, 10))
				if err := session.Import(ctx, messages.User("Hello."), messages.Assistant("Hello! How can I help?")); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	goruntime.GC()
	return (readMemory().live - before) / int64(h.Idle), nil
}
