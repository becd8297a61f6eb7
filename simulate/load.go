package simulate

import (
	"cmp"
	"context"
	goruntime "runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/messages"
)

const (
	// maxWaiting bounds the turns whose users wait in Send or Stream. A waiting
	// goroutine's stack outweighs the turn, so the users of any more leave after
	// Start and come back for the answer.
	maxWaiting = 2000
	// maxOpening bounds the users on their way to a first message, for the same reason.
	maxOpening = 256
)

// crowd is the simulated users.
type crowd struct {
	*host
	// ctx ends when the run is interrupted, and open also when its Duration is over.
	// No message is sent after that.
	ctx, open context.Context
	seats     chan struct{} // one for each session at work
	opening   chan struct{}
	present   sync.WaitGroup
}

// load returns when every session has ended.
func (h *host) load(ctx context.Context) {
	c := &crowd{host: h, ctx: ctx, open: ctx, seats: make(chan struct{}, h.Sessions), opening: make(chan struct{}, maxOpening)}
	if h.Rate > 0 {
		c.seats = make(chan struct{}, maxSessions)
	}
	if h.Duration > 0 {
		var cancel context.CancelFunc
		c.open, cancel = context.WithTimeout(ctx, h.Duration)
		defer cancel()
	}
	defer context.AfterFunc(ctx, c.recallAll)()
	defer c.present.Wait()
	began := time.Now()
	for number := 1; h.Duration > 0 || number <= h.Sessions; number++ {
		planned, admitted := c.admit(began, number)
		if !admitted {
			return
		}
		c.present.Add(1)
		go c.newUser(max(number, h.Replay)).arrive(planned)
	}
}

// admit waits until a session may begin. With a rate its start is planned by the
// clock, so that any time lost here counts as latency.
func (c *crowd) admit(began time.Time, number int) (planned time.Time, admitted bool) {
	const longest = float64(100 * 365 * 24 * time.Hour)
	if c.Rate > 0 {
		planned = began.Add(time.Duration(min(float64(number-1)/c.Rate*float64(time.Second), longest)))
		_ = sleep(c.open, time.Until(planned))
	}
	for _, limit := range []chan struct{}{c.seats, c.opening} {
		select {
		case limit <- struct{}{}:
		case <-c.open.Done():
		}
	}
	return cmp.Or(planned, time.Now()), c.open.Err() == nil
}

func (c *crowd) recallAll() {
	for _, found := range c.ledgers.Range {
		found.(*ledger).recall()
	}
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
