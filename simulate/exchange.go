package simulate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

// exchange is one message and its answer, as the user saw them.
type exchange struct {
	*user
	text     string
	options  []runtime.SendOption
	streamed bool
	leaves   bool // rather than wait
	fault    Fault
	// A cancel or a restart comes after delay, or with midCall as soon as a tool runs.
	delay   time.Duration
	midCall bool

	planned       time.Time
	firstText     time.Duration
	outsideBefore time.Duration
	beganOn       *process

	// turn is set once the runtime has acknowledged the message, and twin by its duplicate.
	turn, twin int64
	events     eventSum
	status     messages.Status
	answer     string
}

// eventSum stands for a sequence of stored events, in constant space.
type eventSum struct {
	count, last int64
	hash        uint64
}

func (s *eventSum) add(event *messages.Event) {
	s.count, s.last, s.hash = s.count+1, event.Seq, mix(s.hash+uint64(event.Seq), string(event.Type))
}

func (e *exchange) begin() (inFlight int64) {
	e.beganOn, e.outsideBefore = e.current.Load(), e.timeOutside()
	return e.tally.inFlight.add(1)
}

// start returns the message's turn as soon as it is stored, or 0 after a failure.
func (e *exchange) start(ctx context.Context) (turn int64) {
	e.fail(ctx, "sending a message", CheckRequests, e.ask(ctx, e.id, func(session runtime.Session) error {
		reply, err := session.Start(ctx, e.text, e.options...)
		if reply.Status == "" {
			return err
		}
		turn = reply.Turn
		return nil
	}))
	return turn
}

// hangUp sends the message and stops waiting. Whatever came of that, await finds out.
func (e *exchange) hangUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, e.delay)
	defer cancel()
	_ = e.listen(ctx, e.current.Load().Session(e.id), new(runtime.Reply))
}

// await sends the message if need be, and follows its turn to the end through
// approvals and restarts. A user who leaves does so again after giving approvals.
func (e *exchange) await(ctx context.Context) (over bool) {
	reply := new(runtime.Reply)
	err := e.ask(ctx, e.id, func(session runtime.Session) error {
		for ctx.Err() == nil {
			if err := e.listen(ctx, session, reply); err != nil || reply.Status != messages.StatusAwaitingApproval {
				return err
			}
			e.expectRecall()
			if err := e.answerApprovals(ctx, session, reply.Pending); err != nil || e.leaves && !slices.ContainsFunc(reply.Pending, isSubAgents) {
				return err
			}
		}
		return ctx.Err()
	})
	if err == nil && reply.Status == messages.StatusAwaitingApproval {
		return false
	}
	if e.fail(ctx, "waiting for an answer", CheckRequests, err); err == nil {
		e.status, e.answer = reply.Status, reply.Text
		e.count(reply)
	}
	e.tally.inFlight.add(-1)
	return true
}

func isSubAgents(call messages.Call) bool { return strings.Contains(call.ID, ".") }

// listen waits for a reply once. The failure of the turn itself is no error.
func (e *exchange) listen(ctx context.Context, session runtime.Session, reply *runtime.Reply) (err error) {
	switch {
	case e.streamed:
		err = e.read(ctx, session, reply)
	case e.turn == 0:
		*reply, err = session.Send(ctx, e.text, e.options...)
	default:
		*reply, err = session.Wait(ctx, e.turn)
	}
	if reply.Turn != 0 {
		e.acknowledged(reply.Turn)
	}
	if ctx.Err() != nil { // the events may be incomplete, whatever the reply says
		return ctx.Err()
	}
	if reply.Error != nil && errors.Is(err, reply.Error) {
		return nil
	}
	return err
}

func (e *exchange) read(ctx context.Context, session runtime.Session, reply *runtime.Reply) error {
	*reply = runtime.Reply{}
	events := session.StreamTurn(ctx, e.turn, e.events.last)
	if e.turn == 0 {
		events = session.Stream(ctx, e.text, e.options...)
	}
	for event, err := range events {
		switch {
		case err != nil:
			return err
		case event.Seq != 0:
			e.acknowledged(event.Turn)
			e.events.add(&event)
		case event.Type == messages.EventTextDelta && e.firstText == 0 && !e.leaves:
			e.firstText = time.Since(e.planned)
		}
		if event.Reply != nil {
			*reply = *event.Reply
		}
	}
	return nil
}

func (e *exchange) acknowledged(turn int64) {
	if e.turn != 0 && e.turn != turn {
		e.violate(CheckMessages, e.id, e.number, "%q is turn %d, but its sender heard from turn %d", e.text, e.turn, turn)
		return
	}
	e.turn = turn
}

// answerApprovals denies a call as a fault. The answer depends on the call alone,
// so it is the same from every message that the call holds up.
func (e *exchange) answerApprovals(ctx context.Context, session runtime.Session, pending []messages.Call) (err error) {
	for _, call := range pending {
		if newDice(e.Seed, mix(mix(uint64(e.number), call.Name), string(call.Arguments))).Float64() < e.Faults {
			e.tally.caused(FaultDenial)
			err = session.Deny(ctx, call.ID, "a simulated denial")
		} else {
			err = session.Approve(ctx, call.ID)
		}
		if err != nil && !errors.Is(err, runtime.ErrNotPending) { // which follows a cancel
			return err
		}
	}
	return nil
}

// count leaves the runtime's share unknown where the turn also waited for
// something else: a fault's delay, a restart or a sub-agent.
func (e *exchange) count(reply *runtime.Reply) {
	times := turnTimes{whole: time.Since(e.planned), firstText: e.firstText}
	if e.fault == "" && e.beganOn == e.current.Load() && !e.delegates(reply) {
		times.own, times.ownKnown = max(times.whole-(e.timeOutside()-e.outsideBefore), 0), true
	}
	e.beganOn = nil
	e.tally.ended(reply, times)
}

func (e *exchange) delegates(reply *runtime.Reply) bool {
	for i := range reply.Calls {
		if e.current.Load().tools[reply.Calls[i].Name].Agent != "" {
			return true
		}
	}
	return false
}
