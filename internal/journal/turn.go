package journal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

// Turn is the folded records of one turn.
type Turn struct {
	ID      int64
	Message *messages.Message
	// Options is never nil in a session's turn.
	Options *messages.Options
	// Agent made the latest reply.
	Agent string

	// Calls holds every step's calls, and Open counts those without a result.
	Calls []Call
	Open  int
	// Steps counts model replies, Corrections rejected answers, and Recoveries
	// the times that an owner was lost in mid-turn.
	Steps, Corrections, Recoveries int
	Usage                          messages.Usage
	// Worked is the time spent running, up to the latest record.
	Worked    time.Duration
	Suspended bool

	joined    []int64
	paused    bool
	truncated bool
	stepStart int
	lastAt    int64
	lastReply *messages.Message
	end       *messages.TurnEnded
}

// Step returns the calls of the latest reply.
func (t *Turn) Step() []Call { return t.Calls[t.stepStart:] }

func (t *Turn) apply(record messages.Record) error {
	t.tick(record)
	switch fact := record.Fact.(type) {
	case messages.ModelReplied:
		return t.beginStep(fact)
	case messages.MessageAdded:
		t.Corrections++
	case messages.UsageCounted:
		t.Usage = t.Usage.Plus(fact.Usage)
		if fact.Child != nil {
			return t.applyToCall(fact.Child.CallID, fact)
		}
	case messages.ApprovalAnswered:
		t.Suspended = false
		return t.applyToCall(fact.CallID, fact)
	case messages.ApprovalRequested:
		return t.applyToCall(idOf(fact.Call), fact)
	case messages.CallStarted:
		return t.applyToCall(idOf(fact.Call), fact)
	case messages.CallDelegated:
		return t.applyToCall(idOf(fact.Call), fact)
	case messages.CallFinished:
		if fact.Result == nil {
			return errors.New("it has no result")
		}
		t.Open--
		return t.applyToCall(fact.Result.CallID, fact)
	case messages.TurnSuspended:
		t.Suspended = true
	case messages.TurnPaused:
		t.paused = true
	case messages.TurnResumed:
		if !t.paused {
			t.Recoveries++
		}
		t.paused = false
	case messages.TurnEnded:
		t.end = new(fact)
		return t.needPaired()
	}
	return nil
}

// tick leaves out the time spent waiting for a person or for a restart.
func (t *Turn) tick(record messages.Record) {
	if _, resumed := record.Fact.(messages.TurnResumed); !resumed && !t.Suspended {
		t.Worked += time.Duration(record.At-t.lastAt) * time.Microsecond
	}
	t.lastAt = record.At
}

func (t *Turn) beginStep(fact messages.ModelReplied) error {
	if fact.Message == nil {
		return errNoMessage
	}
	if err := t.needPaired(); err != nil {
		return err
	}
	t.Steps++
	t.Agent, t.lastReply, t.truncated = fact.Agent, fact.Message, fact.Truncated
	t.stepStart, t.Open = len(t.Calls), len(fact.Message.Calls)
	t.Calls = slices.Grow(t.Calls, t.Open)
	for i := range fact.Message.Calls {
		t.Calls = append(t.Calls, Call{Call: &fact.Message.Calls[i]})
	}
	return nil
}

func (t *Turn) needPaired() error {
	if t.Open > 0 {
		return fmt.Errorf("%d calls have no result", t.Open)
	}
	return nil
}

func (t *Turn) status() messages.Status {
	switch {
	case t.end != nil:
		return t.end.Status()
	case t.Suspended:
		return messages.StatusAwaitingApproval
	default:
		return messages.StatusRunning
	}
}

// Crashes returns what Recoveries would be if the turn were resumed now.
func (t *Turn) Crashes() int {
	if t.paused {
		return t.Recoveries
	}
	return t.Recoveries + 1
}

// Reply describes the turn as it stands, in memory of its own. The caller
// fills in Session and Cursor.
func (t *Turn) Reply() *messages.Reply {
	reply := &messages.Reply{
		Turn:    t.ID,
		Status:  t.status(),
		Calls:   make([]messages.CallReport, 0, len(t.Calls)),
		Pending: t.Pending(),
		Usage:   t.Usage,
	}
	for _, call := range t.Calls {
		if call.Result != nil {
			reply.Calls = append(reply.Calls, messages.Report(*call.Call, call.Result))
		}
	}
	switch {
	case t.end == nil:
	case t.end.Error != nil:
		reply.Error = new(*t.end.Error)
	case t.lastReply != nil:
		reply.Text, reply.Truncated = t.lastReply.Text(), t.truncated
	}
	return reply
}
