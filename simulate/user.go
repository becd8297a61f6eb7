package simulate

import (
	"cmp"
	"context"
	"errors"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/runtime"
)

var errStuck = errors.New("the user's patience has run out")

// user is the simulated person behind one session.
type user struct {
	*crowd
	ledger
	id       string
	sent     []*exchange
	hasBegun bool
	// gaveUp is set once a message has met a violation that leaves nothing to audit.
	gaveUp atomic.Bool
}

func (c *crowd) newUser(number int) *user {
	u := &user{crowd: c, id: "sim-" + strconv.Itoa(number)}
	u.number = number
	return u
}

func (u *user) arrive(planned time.Time) {
	u.ledgers.Store(u.id, &u.ledger)
	u.tally.active.add(1)
	u.converse(planned)
}

// begun lets another user arrive.
func (u *user) begun() {
	if !u.hasBegun {
		u.hasBegun = true
		<-u.opening
	}
}

// converse plays the rest of the script, audits the session and deletes it. If
// the user leaves meanwhile, another goroutine does the rest.
func (u *user) converse(planned time.Time) {
	for ; len(u.sent) < u.Turns && u.open.Err() == nil && !u.gaveUp.Load(); planned = time.Now() {
		if !u.play(u.compose(planned)) {
			return
		}
	}
	u.begun()
	if len(u.sent) > 0 && u.ctx.Err() == nil {
		u.finish()
	}
	u.ledgers.Delete(u.id)
	u.tally.active.add(-1)
	<-u.seats
	u.present.Done()
}

func (u *user) patient(since time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadlineCause(u.ctx, since.Add(u.Patience), errStuck)
}

func (u *user) finish() {
	ctx, cancel := u.patient(time.Now())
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
		midCall:  d.IntN(2) == 0,
		delay:    time.Duration(d.Float64() * 2 * float64(u.Latency)),
	}
	if u.Faults > 0 { // only then is a message ever sent twice
		e.options = []runtime.SendOption{runtime.IdempotencyKey(key)}
	}
	u.sent = append(u.sent, e)
	return e
}

// play sends a message, causes its fault, and waits for the answer, unless the user leaves.
func (u *user) play(e *exchange) (answered bool) {
	ctx, cancel := u.patient(e.planned)
	defer cancel()
	if inFlight := e.begin(); e.fault == "" && inFlight > cmp.Or(u.maxWaiting, maxWaiting) {
		u.expectRecall()
		e.turn, e.leaves = e.start(ctx), true
		u.begun()
		u.leave(e)
		return false
	}
	u.begun()
	if e.fault == "" {
		e.await(ctx)
	} else {
		u.playWithFault(ctx, e)
	}
	return true
}

// leave holds no goroutine until the model's last reply or a call that needs
// approval recalls the user. For a turn that ends otherwise, as by a budget, the
// user comes back unasked, and late.
func (u *user) leave(e *exchange) {
	u.awaitRecall(time.Second+10*u.Latency, func() {
		pprof.SetGoroutineLabels(u.ctx)
		ctx, cancel := u.patient(e.planned)
		answered := e.await(ctx)
		cancel()
		if answered {
			u.converse(time.Now())
		} else {
			u.leave(e)
		}
	})
	if u.ctx.Err() != nil {
		u.recall()
	}
}

func (u *user) playWithFault(ctx context.Context, e *exchange) {
	var aside sync.WaitGroup
	defer aside.Wait()
	unanswered, answered := context.WithCancel(ctx)
	defer answered()
	var called <-chan struct{}
	if e.midCall {
		called = u.nextCall()
	}
	later := func(act func()) {
		aside.Go(func() {
			select {
			case <-called:
				act()
			case <-time.After(max(e.delay, shortestTimer)):
				act()
			case <-unanswered.Done():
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
	switch {
	case ctx.Err() == nil:
		if errors.Is(err, runtime.ErrNotFound) {
			check = CheckMessages
		}
		u.violate(check, u.id, u.number, "%s: %v", doing, err)
	case errors.Is(context.Cause(ctx), errStuck):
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
