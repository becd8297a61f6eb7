package simulate

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/runtime"
)

// user is the simulated person behind one session.
type user struct {
	*host
	ledger
	id   string
	sent []*exchange
	// gaveUp is set once a message has met a violation that leaves nothing to audit.
	gaveUp atomic.Bool
}

// converse plays one session's script, audits the session, and deletes it.
func (h *host) converse(ctx, open context.Context, number int, planned time.Time) {
	u := &user{host: h, id: "sim-" + strconv.Itoa(number)}
	u.number = number
	h.ledgers.Store(u.id, &u.ledger)
	defer h.ledgers.Delete(u.id)
	h.tally.active.add(1)
	defer h.tally.active.add(-1)

	for len(u.sent) < h.Turns && open.Err() == nil && !u.gaveUp.Load() {
		u.play(ctx, u.compose(planned))
		planned = time.Now()
	}
	if len(u.sent) > 0 && ctx.Err() == nil {
		u.finish(ctx)
	}
}

func (u *user) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, u.Patience)
	defer cancel()
	if !u.gaveUp.Load() {
		u.fail(ctx, "reading the session", CheckEvents, u.audit(ctx, u.id))
	}
	err := u.ask(ctx, u.id, func(session runtime.Session) error { return session.Delete(ctx) })
	u.fail(ctx, "deleting the session", CheckRequests, err)
	if ctx.Err() == nil {
		u.tally.sessions.Add(1)
	}
}

// compose writes the script's next message.
func (u *user) compose(planned time.Time) *exchange {
	key := u.id + "/" + strconv.Itoa(len(u.sent)+1)
	d := newDice(u.Seed, mix(0, key))
	e := &exchange{
		user: u, text: key + ": " + pick(d, questions), planned: planned,
		streamed: d.IntN(2) == 0,
		fault:    d.fault(u.Faults, messageFaults),
		delay:    time.Duration(d.Float64() * 2 * float64(u.Latency)),
	}
	if u.Faults > 0 { // only then is a message ever sent twice
		e.options = []runtime.SendOption{runtime.IdempotencyKey(key)}
	}
	u.sent = append(u.sent, e)
	return e
}

// play sends a message, causes its fault, and waits for the answer.
func (u *user) play(ctx context.Context, e *exchange) {
	ctx, cancel := context.WithTimeout(ctx, u.Patience)
	defer cancel()
	e.begin()
	if e.fault == "" {
		e.await(ctx)
	} else {
		u.playWithFault(ctx, e)
	}
}

func (u *user) playWithFault(ctx context.Context, e *exchange) {
	var aside sync.WaitGroup
	defer aside.Wait()
	unanswered, answered := context.WithCancel(ctx)
	defer answered()
	later := func(act func()) {
		aside.Go(func() {
			if sleep(unanswered, e.delay) == nil {
				act()
			}
		})
	}
	switch e.fault {
	case FaultRestart:
		later(u.askForRestart)
	case FaultCancel:
		later(func() {
			u.tally.caused(e.fault)
			u.fail(ctx, "cancelling", CheckRequests, u.ask(ctx, u.id, func(session runtime.Session) error { return session.Cancel(ctx) }))
		})
	case FaultHangUp:
		u.tally.caused(e.fault)
		e.hangUp(ctx)
	case FaultDuplicateSend:
		u.tally.caused(e.fault)
		aside.Go(func() { e.twin = e.start(ctx) })
	case FaultConcurrentSend, FaultInterrupt:
		u.sendMore(ctx, e, &aside)
	}
	e.await(ctx)
}

// sendMore sends up to two more messages while the first is at work. Each is
// acknowledged before the next leaves, so the order of arrival is known.
func (u *user) sendMore(ctx context.Context, first *exchange, aside *sync.WaitGroup) {
	more := min(u.Turns-len(u.sent), 2)
	if more == 0 {
		return
	}
	u.tally.caused(first.fault)
	first.turn = first.start(ctx)
	aside.Go(func() {
		for range more {
			if sleep(ctx, first.delay/2) != nil || u.gaveUp.Load() {
				return
			}
			e := u.compose(time.Now())
			if e.fault = first.fault; e.fault == FaultInterrupt {
				e.options = append(e.options, runtime.Interrupt())
			}
			e.begin()
			e.turn = e.start(ctx)
			aside.Go(func() { e.await(ctx) })
		}
	})
}

// fail reports a request's error, if any, unless the whole run was interrupted.
func (u *user) fail(ctx context.Context, doing, check string, err error) {
	if err == nil {
		return
	}
	u.gaveUp.Store(true)
	switch ctx.Err() {
	case nil:
		if errors.Is(err, runtime.ErrNotFound) {
			check = CheckMessages
		}
		u.violate(check, u.id, u.number, "%s: %v", doing, err)
	case context.DeadlineExceeded:
		u.violate(CheckProgress, u.id, u.number, "%s took over %v: %v", doing, u.Patience, err)
	}
}

var questions = []string{
	"Where is my order?",
	"Please add that to my list, and tell me what else is on it.",
	"What does that come to with tax?",
	"I changed my mind. Can you undo the last step?",
	"请帮我查一下订单。🙏",
}
