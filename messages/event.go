package messages

import (
	"slices"
	"time"
)

// Event is something that happened in a session. Type says which of the other
// fields are set.
type Event struct {
	Type EventType `json:"type"`
	// Seq is the reader's cursor. It is 0 for a provisional event.
	Seq  int64     `json:"seq,omitempty"`
	Turn int64     `json:"turn,omitempty"`
	At   time.Time `json:"at,omitzero"`

	// Text is a delta, or the reason given with a denial.
	Text string `json:"text,omitempty"`
	// Message comes with accepted, model_replied, message_added and compacted.
	// It has no Echo.
	Message *Message `json:"message,omitempty"`
	// User is the sender of an accepted message.
	User string `json:"user,omitempty"`
	// Agent comes with model_replied and call_delegated.
	Agent string `json:"agent,omitempty"`
	// Took is the length of the request that model_replied answers.
	Took time.Duration `json:"took_ns,omitempty"`
	// Queued is the turn whose message a steered event takes in.
	Queued int64 `json:"queued,omitempty"`

	// CallID is set on every event that concerns a call.
	CallID string `json:"call_id,omitempty"`
	// Call comes with call_started, call_delegated and approval_requested.
	Call *Call `json:"call,omitempty"`
	// Approved is the answer of approval_answered.
	Approved bool `json:"approved,omitempty"`
	// Session is the child session of call_delegated.
	Session string `json:"session,omitempty"`
	// Pending comes with awaiting_approval.
	Pending []Call `json:"pending,omitempty"`
	// Child is the sub-agent's event inside a child event.
	Child *Event `json:"child,omitempty"`
	// Result comes with call_finished.
	Result *Result `json:"result,omitempty"`
	// Changes comes with state_changed.
	Changes []Change `json:"changes,omitempty"`
	// Usage comes with usage. It is an increment.
	Usage *Usage `json:"usage,omitempty"`

	// Status and Error come with turn_ended.
	Status Status `json:"status,omitempty"`
	Error  *Error `json:"error,omitempty"`
	// Reply is on the last event of a turn's own stream.
	Reply *Reply `json:"reply,omitempty"`
}

// Event returns the record as an event that shares no mutable memory with it.
func (r Record) Event() Event {
	event := Event{Type: r.Fact.Type(), Seq: r.Seq, Turn: r.Turn, At: r.Time()}
	switch fact := r.Fact.(type) {
	case Accepted:
		event.setMessage(fact.Message)
		if fact.Options != nil {
			event.User = fact.Options.User
		}
	case Steered:
		event.Queued = fact.Queued
	case ModelReplied:
		event.setMessage(fact.Message)
		event.Agent, event.Took = fact.Agent, time.Duration(fact.Took)*time.Microsecond
	case MessageAdded:
		event.setMessage(fact.Message)
	case Compacted:
		event.setMessage(fact.Summary)
	case UsageCounted:
		event.Usage = new(fact.Usage)
		if fact.Child != nil {
			event.CallID = fact.Child.CallID
		}
	case ApprovalRequested:
		event.setCall(fact.Call)
	case ApprovalAnswered:
		event.CallID, event.Approved, event.Text = fact.CallID, fact.Approved, fact.Reason
	case CallStarted:
		event.setCall(fact.Call)
	case CallDelegated:
		event.setCall(fact.Call)
		event.Session, event.Agent = fact.Child, fact.Agent
	case TurnSuspended:
		event.Pending = CloneCalls(fact.Pending)
	case CallFinished:
		event.CallID, event.Result = fact.Result.CallID, new(fact.Result.Clone())
	case StateChanged:
		event.CallID, event.Changes = fact.CallID, slices.Clone(fact.Changes)
		for i, change := range event.Changes {
			event.Changes[i].Value = slices.Clone(change.Value)
		}
	case TurnEnded:
		event.Status, event.Error = fact.Status(), fact.Error.clone()
	}
	return event
}

// Status returns done, cancelled or failed.
func (t TurnEnded) Status() Status {
	switch {
	case t.Error == nil:
		return StatusDone
	case t.Error.Code == CodeCancelled:
		return StatusCancelled
	default:
		return StatusFailed
	}
}

func (e *Event) setMessage(message *Message) {
	shown := *message
	shown.Echo = nil
	e.Message = new(shown.Clone())
}

func (e *Event) setCall(call *Call) {
	e.CallID, e.Call = call.ID, new(call.Clone())
}
