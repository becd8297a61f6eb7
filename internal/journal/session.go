// Package journal folds records into a session. Live work, recovery and
// readers all go through [Session.Apply], which does no I/O.
package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentruntime/agent-runtime/messages"
)

// Session is a journal, folded. The zero value is a session with no records.
type Session struct {
	messages.Checkpoint
	// Turn is the running or suspended turn, if any.
	Turn *Turn

	weight   int // of the window; see Weight
	attached int // bytes in the window that weight leaves out
	measured measurement
	backlog  int  // bytes of records since the last checkpoint
	whole    bool // keep compacted messages, for a reader of the history
}

// AgentKey is the state key that names a session's agent, if not the first.
const AgentKey = "$agent"

// Restore folds records onto a checkpoint, which may be nil.
func Restore(checkpoint *messages.Checkpoint, records []messages.Record) (Session, error) {
	var s Session
	if checkpoint != nil {
		s.Checkpoint = detach(*checkpoint)
		for _, message := range s.Window {
			s.weigh(message, 1)
		}
	}
	for _, record := range records {
		if err := s.Apply(record); err != nil {
			return Session{}, err
		}
	}
	return s, nil
}

// Apply adds one record. A record that cannot follow the earlier ones is an
// error with the code corrupt_session.
func (s *Session) Apply(record messages.Record) error {
	if record.Seq != s.Seq+1 {
		return messages.Errorf(messages.CodeCorrupt, "journal record %d follows record %d", record.Seq, s.Seq)
	}
	if err := s.apply(record); err != nil {
		return corrupt(record, err)
	}
	s.Seq, s.At = record.Seq, record.At
	s.backlog += record.Size()
	return nil
}

func corrupt(record messages.Record, err error) error {
	return messages.Errorf(messages.CodeCorrupt, "journal record %d (%s): %v", record.Seq, record.Fact.Type(), err)
}

var errNoMessage = errors.New("it has no message")

func (s *Session) apply(record messages.Record) (err error) {
	switch fact := record.Fact.(type) {
	case messages.Accepted:
		return s.accept(record.Seq, fact)
	case messages.TurnStarted:
		return s.startTurn(record)
	case messages.StateChanged:
		s.noteHandOff(fact)
		s.State, err = s.State.Apply(fact.Changes...)
		return err
	case messages.RequestServed:
		s.remember(messages.Receipt{Key: requestKey(fact.RequestID), Turn: record.Turn})
		return nil
	case messages.MessageAdded:
		if record.Turn == 0 {
			return s.add(fact.Message)
		}
	case messages.TurnEnded:
		if _, queued := s.dequeue(record.Turn); queued {
			return nil
		}
	}
	if s.Turn == nil || s.Turn.ID != record.Turn {
		return fmt.Errorf("turn %d is not running", record.Turn)
	}
	if err := s.Turn.apply(record); err != nil {
		return err
	}
	return s.applyInTurn(record)
}

// applyInTurn is the session's share of a record that its turn has taken.
func (s *Session) applyInTurn(record messages.Record) error {
	switch fact := record.Fact.(type) {
	case messages.ModelReplied:
		return s.add(fact.Message)
	case messages.MessageAdded:
		return s.add(fact.Message)
	case messages.Steered:
		queued, _ := s.dequeue(fact.Queued)
		s.Turn.joined = append(s.Turn.joined, fact.Queued)
		return s.add(queued.Message)
	case messages.UsageCounted:
		s.Usage = s.Usage.Plus(fact.Usage)
		if fact.Child == nil {
			s.measured = measurement{tokens: int(fact.Usage.Input + fact.Usage.Output), weight: s.weight}
		}
	case messages.ApprovalAnswered:
		s.remember(messages.Receipt{Key: answerKey(fact.CallID, fact.Approved), Turn: record.Turn})
	case messages.CallFinished:
		if s.Turn.Open == 0 {
			s.addResults()
		}
	case messages.Compacted:
		return s.compact(fact)
	case messages.TurnEnded:
		s.Turn = nil
	}
	return nil
}

func (s *Session) noteHandOff(fact messages.StateChanged) {
	if fact.CallID == "" || s.Turn == nil || slices.Contains(s.HandedOffBy, s.Turn.Agent) {
		return
	}
	if slices.ContainsFunc(fact.Changes, func(change messages.Change) bool { return change.Key == AgentKey }) {
		s.HandedOffBy = append(slices.Clip(s.HandedOffBy), s.Turn.Agent)
	}
}

func (s *Session) accept(turn int64, fact messages.Accepted) error {
	if fact.Message == nil {
		return errNoMessage
	}
	s.Queue = append(s.Queue, messages.QueuedTurn{Turn: turn, Message: fact.Message, Options: fact.Options})
	s.LastTurn = turn
	if options := fact.Options; options != nil {
		if options.Key != "" {
			s.remember(messages.Receipt{Key: messageKey(options.Key), Turn: turn, Sum: checksum(fact.Message, options)})
		}
		s.Parent = options.Parent
	}
	return nil
}

func (s *Session) startTurn(record messages.Record) error {
	queued, found := s.dequeue(record.Turn)
	if !found || s.Turn != nil {
		return fmt.Errorf("turn %d cannot start", record.Turn)
	}
	s.Turn = &Turn{ID: queued.Turn, Message: queued.Message, Options: queued.Options, lastAt: record.At}
	if s.Turn.Options == nil {
		s.Turn.Options = noOptions
	}
	return s.add(queued.Message)
}

var noOptions = new(messages.Options)

// dequeue never writes to the queue's array, which a checkpoint may share.
func (s *Session) dequeue(turn int64) (messages.QueuedTurn, bool) {
	i := s.queueIndex(turn)
	if i < 0 {
		return messages.QueuedTurn{}, false
	}
	queued := s.Queue[i]
	s.Queue = slices.Concat(s.Queue[:i], s.Queue[i+1:])
	return queued, true
}

func (s *Session) queueIndex(turn int64) int {
	return slices.IndexFunc(s.Queue, func(queued messages.QueuedTurn) bool { return queued.Turn == turn })
}

// Queued reports whether the turn is accepted and has not begun.
func (s *Session) Queued(turn int64) bool { return s.queueIndex(turn) >= 0 }

// Running reports whether the turn has begun and not ended.
func (s *Session) Running(turn int64) bool { return s.Turn != nil && s.Turn.ID == turn }

// Resolve returns the running turn if the given one's message has joined it,
// and otherwise the given one.
func (s *Session) Resolve(turn int64) int64 {
	if s.Turn != nil && slices.Contains(s.Turn.joined, turn) {
		return s.Turn.ID
	}
	return turn
}

// Status returns idle, running or awaiting_approval.
func (s *Session) Status() messages.Status {
	switch {
	case s.Turn != nil:
		return s.Turn.status()
	case len(s.Queue) > 0:
		return messages.StatusRunning
	default:
		return messages.StatusIdle
	}
}

// minBacklog keeps short sessions from writing checkpoints at all.
const minBacklog = 64 << 10

// TakeCheckpoint returns a checkpoint if one is due, and otherwise nil. One is
// due between turns, once the records since the last outweigh the session. So
// writing them costs a constant per record, and waking reads about twice what
// the session holds, however old it is.
func (s *Session) TakeCheckpoint() *messages.Checkpoint {
	if s.backlog < minBacklog || s.Turn != nil || s.backlog < s.weight+s.attached+s.State.Size() {
		return nil
	}
	s.backlog = 0
	return new(detach(s.Checkpoint))
}

// detach lets two holders append to the same slices.
func detach(c messages.Checkpoint) messages.Checkpoint {
	c.Window, c.Queue, c.Receipts = slices.Clip(c.Window), slices.Clip(c.Queue), slices.Clip(c.Receipts)
	return c
}
