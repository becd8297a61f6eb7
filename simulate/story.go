package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

// story is a session as its stored events tell it. It shares no code with the
// runtime's own folding of a journal, so that one can check the other.
type story struct {
	turns map[int64]*storedTurn
	calls map[string]*storedCall
	// commits are the calls in the order of a one-by-one run, and changes made by no call.
	commits  []*storedCall
	children []string
	// badEvents and badOrder are the first thing that was wrong in each respect.
	badEvents, badOrder error

	seq           int64
	running, last int64 // turns
	stepStart     int   // in commits
}

type storedTurn struct {
	text, answer  string
	answers, ends int
	status        messages.Status
	events        eventSum
}

type storedCall struct {
	id, tool           string
	started, suspended bool
	succeeded          bool
	turn, finishedAt   int64
	changes            []messages.Change
}

// readStory reads a session's events up to a cursor.
func readStory(ctx context.Context, session runtime.Session, cursor int64) (*story, error) {
	s := &story{turns: map[int64]*storedTurn{}, calls: map[string]*storedCall{}}
	for event, err := range session.Events(ctx, 0) {
		if err != nil {
			return nil, err
		}
		if event.Seq != 0 {
			s.add(&event)
		}
		if event.Seq >= cursor {
			break
		}
	}
	s.endStep()
	return s, nil
}

func (s *story) add(event *messages.Event) {
	if event.Seq != s.seq+1 && s.badEvents == nil {
		s.badEvents = fmt.Errorf("event %d follows event %d", event.Seq, s.seq)
	}
	s.seq = event.Seq
	turn := s.turns[event.Turn]
	if turn == nil {
		turn = new(storedTurn)
		s.turns[event.Turn] = turn
	}
	turn.events.add(event)
	switch event.Type {
	case messages.EventAccepted:
		turn.text = event.Message.Text()
	case messages.EventTurnStarted:
		if (s.running != 0 || event.Turn <= s.last) && s.badOrder == nil {
			s.badOrder = fmt.Errorf("turn %d began out of turn, after turn %d", event.Turn, s.last)
		}
		s.running, s.last = event.Turn, event.Turn
	case messages.EventModelReplied:
		s.beginStep(turn, event)
	case messages.EventTurnEnded:
		turn.ends, turn.status = turn.ends+1, event.Status
		if event.Turn == s.running {
			s.running = 0
		}
	default:
		s.addToCall(event)
	}
}

func (s *story) beginStep(turn *storedTurn, event *messages.Event) {
	s.endStep()
	reply := event.Message
	if len(reply.Calls) == 0 {
		turn.answers, turn.answer = turn.answers+1, reply.Text()
	}
	for _, call := range reply.Calls {
		s.calls[call.ID] = &storedCall{id: call.ID, tool: call.Name, turn: event.Turn}
		s.commits = append(s.commits, s.calls[call.ID])
	}
}

// endStep keeps the model's order, unless a call was suspended: later ones
// commit past such a call, so the order is then that of their results.
func (s *story) endStep() {
	if step := s.commits[s.stepStart:]; slices.ContainsFunc(step, func(call *storedCall) bool { return call.suspended }) {
		slices.SortStableFunc(step, func(a, b *storedCall) int { return cmp.Compare(a.finishedAt, b.finishedAt) })
	}
	s.stepStart = len(s.commits)
}

func (s *story) addToCall(event *messages.Event) {
	call := s.calls[event.CallID]
	if call == nil {
		if event.Type == messages.EventStateChanged { // by the host, and perhaps in mid-step
			s.commits = append(s.commits, &storedCall{suspended: true, succeeded: true, finishedAt: event.Seq, changes: event.Changes})
		}
		return
	}
	switch event.Type {
	case messages.EventApprovalRequested:
		call.suspended = true
	case messages.EventCallDelegated:
		call.suspended, s.children = true, append(s.children, event.Session)
	case messages.EventCallStarted:
		call.started = true
	case messages.EventStateChanged:
		call.changes = event.Changes
	case messages.EventCallFinished:
		call.succeeded, call.finishedAt = event.Result.Error == nil, event.Seq
	}
}
