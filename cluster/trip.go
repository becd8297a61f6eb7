package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/cluster/internal/relay"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
)

// trip is one command's way to its session, through as many nodes as it takes.
// Every attempt has the same RequestID, so the session acts on one at most.
type trip struct {
	*router
	command  messages.Command
	emit     func(messages.Event) bool
	at       string // the node being tried
	attempts int

	cursor  int64 // of the last stored event passed on
	turn    int64 // the last that the caller has had events of, since a reset
	steered bool  // the message has joined another turn
	stopped bool  // by the caller

	// For a follow: the session's head when its lease was looked up, and the node
	// that the lease has moved to.
	head    int64
	movedTo string
}

func (t *trip) run(ctx context.Context) (messages.Reply, error) {
	t.at = t.firstGuess(ctx)
	var failingSince time.Time
	for failures := 0; ; failures++ {
		if err := t.obstacle(ctx); err != nil {
			return messages.Reply{}, err
		}
		began, cursor := time.Now(), t.cursor
		reply, err := t.attempt(ctx)
		next := t.reroute(err)
		if next == "" || t.stopped {
			if err == nil && t.at != t.place(t.command.Session) && t.command.Op != messages.OpDelete {
				t.strays.note(t.command.Session, t.at)
			}
			return reply, err
		}
		// A wait that lasted was in contact, even if it brought no event.
		if lasted := t.waits() && time.Since(began) > 2*t.timing.silence; lasted || t.cursor > cursor || failures == 0 {
			failures, failingSince = 0, time.Now()
		}
		if time.Since(failingSince) > t.patience(next) {
			return messages.Reply{}, messages.Errorf(messages.CodeUnavailable,
				"the node that holds session %q could not be reached for %v; the request may have been carried out",
				t.command.Session.ID, time.Since(failingSince).Round(time.Second))
		}
		if !t.reset() {
			return messages.Reply{}, context.Canceled
		}
		t.at = next
		t.pause(ctx, failures)
	}
}

func (t *trip) waits() bool {
	return t.command.Wait || t.command.Op == messages.OpWait || t.command.Op == messages.OpFollow
}

func (t *trip) firstGuess(ctx context.Context) (address string) {
	if t.command.Op == messages.OpFollow {
		address = t.findHolder(ctx)
	} else if stray, listed := t.memberAt(t.strays.take(t.command.Session)); listed && !stray.Draining {
		address = stray.Address
	}
	return cmp.Or(address, t.place(t.command.Session), t.self)
}

func (t *trip) obstacle(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-t.closed:
		return actors.ErrClosed
	default:
		return t.view.Load().outage
	}
}

func (t *trip) attempt(ctx context.Context) (messages.Reply, error) {
	t.attempts++
	t.movedTo = ""
	events := relay.NoEvents
	switch op := t.command.Op; {
	case t.emit != nil:
		events = relay.AllEvents
	case t.cursor == 0 && (op == messages.OpSend && t.command.Wait || op == messages.OpWait && t.command.Turn == 0):
		events = relay.FirstEvent
	}
	var emit func(messages.Event) bool
	if events != relay.NoEvents {
		emit = func(event messages.Event) bool { return t.pass(ctx, &event) }
	}
	if t.at == t.self {
		return t.local.Do(ctx, t.command, emit)
	}
	return t.exchange.Do(ctx, t.at, &t.command, events, emit)
}

// reroute returns the node to try after an attempt, or "" if its outcome stands.
func (t *trip) reroute(err error) string {
	if err == nil || t.movedTo != "" {
		return t.movedTo
	}
	home := cmp.Or(t.place(t.command.Session), t.self)
	switch remote := t.at != t.self; {
	case t.command.Op == messages.OpResume && (!remote || errors.Is(err, stores.ErrInUse)):
		return "" // a sweep must not wait, and the next one comes in a second
	case errors.Is(err, stores.ErrInUse):
		if inUse, ok := errors.AsType[*stores.InUseError](err); ok {
			// An owner that is not listed has just died, or just joined.
			return cmp.Or(t.addressOf(inUse.Owner), home)
		}
		return home
	case errors.Is(err, relay.ErrLost), errors.Is(err, actors.ErrClosed), remote && errors.Is(err, runtime.ErrStore):
		// Any node can take a session that is free, or name the one that holds it.
		if !t.draining.Load() {
			return t.self
		}
		return t.anyOther(home)
	default:
		return ""
	}
}

// anyOther is for a node that drains. If there is no other, the trip ends.
func (t *trip) anyOther(preferred string) string {
	if preferred != t.at && preferred != t.self {
		return preferred
	}
	other, found := t.view.Load().find(func(member Member) bool { return !member.Draining && member.Address != t.at })
	if !found && t.at != t.self {
		return t.self
	}
	return other.Address
}

// patience is longer at a node that drains, which lets go of a session only when
// its turns have ended.
func (t *trip) patience(next string) time.Duration {
	_, draining := t.view.Load().find(func(member Member) bool {
		return member.Draining && (member.Address == next || member.Address == t.at)
	})
	if draining {
		return t.timing.drain
	}
	return t.timing.retry
}

// pause lets the first two detours pass at once: that is the way to a live holder.
func (t *trip) pause(ctx context.Context, failures int) {
	if failures < 2 {
		return
	}
	longest := min(10*time.Millisecond<<min(failures-2, 10), t.timing.beat)
	select {
	case <-ctx.Done():
	case <-t.closed:
	case <-time.After(longest/2 + rand.N(longest/2+1)):
	}
}

// pass hands an event to the caller, and notes where a later attempt goes on.
func (t *trip) pass(ctx context.Context, event *messages.Event) bool {
	if event.Seq != 0 {
		if event.Seq <= t.cursor {
			return true
		}
		t.advance(event)
	}
	if t.emit != nil && !t.show(event) {
		return false
	}
	// Only the holder has live deltas, and it can have changed whenever a turn begins.
	begins := event.Type == messages.EventTurnStarted || event.Type == messages.EventTurnResumed || event.Type == messages.EventApprovalAnswered
	if t.command.Op == messages.OpFollow && begins && event.Seq > t.head {
		if holder := t.findHolder(ctx); holder != t.at {
			t.movedTo = holder
		}
	}
	return t.movedTo == ""
}

func (t *trip) advance(event *messages.Event) {
	t.cursor = event.Seq
	if t.command.Op == messages.OpWait && t.command.Turn == 0 {
		t.command.Turn = event.Turn
	}
	// A turn's reader finds the turn that its message joined by reading this event,
	// so later attempts begin before it.
	t.steered = t.steered || event.Type == messages.EventSteered && t.command.Op != messages.OpFollow
	if !t.steered {
		t.command.After = event.Seq
	}
}

func (t *trip) show(event *messages.Event) bool {
	if t.command.Op != messages.OpFollow {
		t.reading.Add(1)
		defer t.reading.Add(-1)
	}
	if event.Type == messages.EventReset {
		t.turn = 0
	} else if event.Turn != 0 {
		t.turn = event.Turn
	}
	t.stopped = !t.emit(*event)
	return !t.stopped
}

// reset takes back the deltas so far, since the next node sends the reply in
// progress from its start.
func (t *trip) reset() bool {
	return t.turn == 0 || t.show(&messages.Event{Type: messages.EventReset, Turn: t.turn})
}

// findHolder returns "" if the session is free, or if that cannot be told. The
// follow then lacks deltas at worst.
func (t *trip) findHolder(ctx context.Context) string {
	owner, head, _ := t.lookUpLease(ctx, t.command.Session)
	t.head = head
	return t.addressOf(owner)
}

func (t *trip) addressOf(owner string) string {
	member, _ := t.view.Load().find(func(member Member) bool { return member.Name == owner })
	return member.Address
}

func (t *trip) memberAt(address string) (Member, bool) {
	return t.view.Load().find(func(member Member) bool { return member.Address == address })
}
