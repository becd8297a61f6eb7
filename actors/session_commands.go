package actors

import (
	"context"
	"slices"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
)

var errNotIdle error = &messages.Error{Code: messages.CodeBusy, Message: "the session is not idle"}

// serveInbox carries out commands in arrival order, loading the session first.
func (s *session) serveInbox() {
	for len(s.inbox) > 0 && !s.blocked {
		r := s.inbox[0]
		switch {
		case !s.loaded:
			s.load()
		case s.sys.owner.doubts(max(s.fence, s.confirmed)):
			s.confirmLease()
		case r.Op == messages.OpDelete && s.mayDelete(r):
			s.erase()
		default:
			if err := s.serve(r); err != nil {
				r.finish(err)
			}
			s.inbox = slices.Delete(s.inbox, 0, 1)
		}
	}
}

func (s *session) mayDelete(r *request) bool {
	return r.IdleSince.IsZero() || s.journal.Status() == messages.StatusIdle && s.journal.At <= r.IdleSince.UnixMicro()
}

func (s *session) serve(r *request) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if turn, repeated := s.journal.Served(r.RequestID); repeated && r.Op != messages.OpCancel {
		r.startedIt = true
		s.await(r, turn, false)
		return nil
	}
	switch r.Op {
	case messages.OpSend:
		return s.accept(r)
	case messages.OpWait:
		return s.wait(r)
	case messages.OpCancel:
		s.cancel(r)
	case messages.OpAnswer:
		return s.takeAnswer(r)
	case messages.OpChange:
		return s.changeState(r)
	case messages.OpImport:
		return s.importHistory(r)
	case messages.OpResume:
		s.answer(r)
	case messages.OpDelete:
		return errNotIdle
	default:
		return messages.Errorf(messages.CodeInvalidRequest, "unknown command %q", r.Op)
	}
	return nil
}

func (s *session) accept(r *request) error {
	var options messages.Options
	if r.Options != nil {
		options = *r.Options
	}
	earlier, err := s.journal.Repeated(r.Message, &options)
	switch limit := s.sys.Limits.QueuedMessages; {
	case err != nil:
		return err
	case earlier != 0:
		s.await(r, earlier, false)
		return nil
	case r.After > 0: // its sender has seen it stored
		return messages.Errorf(messages.CodeNotFound, "session %q no longer has the message; it may have been deleted", s.entry.id.ID)
	case options.WhenBusy == messages.BusyReject && s.journal.Status() != messages.StatusIdle:
		return messages.Errorf(messages.CodeBusy, "session %q is in a turn", s.entry.id.ID)
	case len(s.journal.Queue) >= limit:
		return messages.Errorf(messages.CodeQueueFull, "session %q has reached the limit of %d queued messages", s.entry.id.ID, limit)
	case options.WhenBusy == messages.BusyInterrupt:
		s.cancelTurn(s.currentTurn(), "a newer message interrupted the turn")
	}
	turn := s.journal.Seq + 1
	s.recordIn(turn, messages.Accepted{Message: r.Message, Options: r.Options})
	s.served(r, turn)
	r.startedIt = true
	s.await(r, turn, true)
	return nil
}

func (s *session) wait(r *request) error {
	turn := r.Turn
	if turn == 0 {
		turn = s.journal.LastTurn
	}
	if turn <= 0 || turn > s.journal.LastTurn {
		return messages.Errorf(messages.CodeNotFound, "session %q has no such turn", s.entry.id.ID)
	}
	s.await(r, turn, false)
	return nil
}

// await ties a request to a turn: it is answered now, or if it waits, when the turn settles.
func (s *session) await(r *request, turn int64, fresh bool) {
	r.turn = s.journal.Resolve(turn)
	if r.located != nil {
		s.whenSaved(func() { r.located <- location{turn: turn, fresh: fresh} })
	}
	switch open := s.journal.Running(r.turn) || s.journal.Queued(r.turn); {
	case open && r.waits():
		s.waiters = append(s.waiters, r)
		return
	case open:
		r.reply = (&journal.Turn{ID: turn}).Reply()
	default:
		r.past = r.Op == messages.OpSend || r.Op == messages.OpWait
	}
	s.answer(r)
}

func (s *session) cancel(r *request) {
	if r.AlsoQueued {
		for _, queued := range s.journal.Queue {
			s.cancelTurn(queued.Turn, "the turn was cancelled")
		}
	}
	switch turn, known := s.journal.Served(r.RequestID); {
	case known:
		r.turn = s.journal.Resolve(turn)
	case r.Turn == 0 && s.currentTurn() != 0:
		r.turn = s.currentTurn()
		s.served(r, r.turn) // so that a repeat spares the next turn
	default:
		r.turn = r.Turn
	}
	if s.journal.Running(r.turn) || s.journal.Queued(r.turn) {
		s.waiters = append(s.waiters, r)
		s.cancelTurn(r.turn, "the turn was cancelled")
	} else {
		s.answer(r)
	}
}

func (s *session) senderLeft(r *request) {
	is := func(other *request) bool { return other == r }
	switch waiting := slices.Contains(s.waiters, r); {
	case waiting && r.startedIt && !r.Detached:
		s.cancelTurn(r.turn, "the turn was cancelled, since its sender stopped waiting")
	case waiting || slices.Contains(s.inbox, r):
		s.waiters, s.inbox = slices.DeleteFunc(s.waiters, is), slices.DeleteFunc(s.inbox, is)
		if s.run != nil && s.run.sender == r {
			s.run.useSender(nil)
		}
		r.finish(context.Canceled)
	}
}

func (s *session) takeAnswer(r *request) error {
	if s.inherited { // first, so that the time without an owner does not count as work
		s.continueTurn()
	}
	turn := s.journal.Turn
	if turn == nil || !slices.ContainsFunc(turn.Pending(), func(call messages.Call) bool { return call.ID == r.Call }) {
		if earlier, repeated := s.journal.Answered(r.Call, r.Approve); repeated {
			r.reply = &messages.Reply{Turn: earlier}
			s.answer(r)
			return nil
		}
		if _, contradicted := s.journal.Answered(r.Call, !r.Approve); contradicted {
			return messages.Errorf(messages.CodeNotPending, "call %q already has the opposite answer, which stands", r.Call)
		}
		return messages.Errorf(messages.CodeNotPending, "no call %q awaits approval in session %q", r.Call, s.entry.id.ID)
	}
	i := turn.Find(r.Call)
	s.record(messages.ApprovalAnswered{CallID: r.Call, Approved: r.Approve, Reason: r.Reason})
	if call := &turn.Step()[i]; call.Child == nil && !r.Approve {
		s.recordResult(call.Call, s.sys.failure(denied(r.Reason)))
	}
	if s.run != nil {
		s.run.calls[i].answered()
	}
	if s.journal.Parent != "" {
		s.ancestors = r.Waiting
	}
	r.reply = &messages.Reply{Turn: turn.ID}
	s.answer(r)
	return nil
}

func (s *session) changeState(r *request) error {
	if err := s.checkChanges(r.Changes); err != nil {
		return err
	}
	s.recordIn(0, messages.StateChanged{Changes: r.Changes})
	s.served(r, 0)
	s.answer(r)
	return nil
}

func (s *session) checkChanges(changes []messages.Change) error {
	after, err := s.journal.State.Apply(changes...)
	if size, limit := after.Size(), s.sys.Limits.StateBytes; size > limit && size > s.journal.State.Size() {
		return messages.Errorf(messages.CodeTooLarge, "the state would have %d bytes, over the limit of %d", size, limit)
	}
	return err
}

func (s *session) importHistory(r *request) error {
	if r.IfNew && s.journal.Seq > 0 {
		s.answer(r)
		return nil
	}
	if s.journal.Status() != messages.StatusIdle {
		return errNotIdle
	}
	for _, message := range r.History {
		s.record(messages.MessageAdded{Message: message})
	}
	s.served(r, 0)
	s.answer(r)
	return nil
}

func (s *session) served(r *request, turn int64) {
	if r.RequestID != "" {
		s.recordIn(turn, messages.RequestServed{RequestID: r.RequestID})
	}
}

// answerWaiters gives each waiter that matches a reply of its own.
func (s *session) answerWaiters(matches func(*request) bool, reply func(*request) *messages.Reply) {
	s.waiters = slices.DeleteFunc(s.waiters, func(r *request) bool {
		if !matches(r) {
			return false
		}
		r.reply = reply(r)
		s.answer(r)
		return true
	})
}
