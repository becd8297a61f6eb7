package messages

import "time"

// Record is one entry of a session's journal. A session is its records,
// folded in order. Each record is also exactly one stored [Event].
type Record struct {
	// Seq counts a session's records from 1, without gaps.
	Seq int64
	// Turn is the Seq of the [Accepted] record of the turn that this one belongs
	// to, or 0 outside a turn.
	Turn int64
	// At is the time of writing, in microseconds since the Unix epoch.
	At   int64
	Fact Fact
}

// Fact is what a record says. It is one of the struct types in this file,
// held by value.
type Fact interface {
	// Type names the fact, in a store and as an event.
	Type() EventType
}

type (
	// Accepted queues a user's message as a new turn.
	Accepted struct {
		Message *Message `json:"message"`
		Options *Options `json:"options,omitempty"`
	}
	// TurnStarted moves the turn's message from the queue into the conversation.
	TurnStarted struct{}
	// Steered moves a queued message into the running turn's conversation.
	Steered struct {
		Queued int64 `json:"queued"`
	}
	// ModelReplied adds an assistant message, whose calls make the next step.
	ModelReplied struct {
		Message *Message `json:"message"`
		Agent   string   `json:"agent,omitempty"`
		// Took is the length of the model request, in microseconds.
		Took      int64 `json:"took,omitempty"`
		Truncated bool  `json:"truncated,omitempty"`
	}
	// MessageAdded adds a message that no turn asked for: imported history, or
	// the runtime's request to correct an answer.
	MessageAdded struct {
		Message *Message `json:"message"`
	}
	// UsageCounted adds tokens to the turn and the session.
	UsageCounted struct {
		Usage Usage `json:"usage"`
		// Child is set when a sub-agent used them. Its own journal charges the tenant.
		Child *ChildCursor `json:"child,omitempty"`
	}
	// ApprovalRequested suspends a call until a person answers.
	ApprovalRequested struct {
		Call *Call `json:"call"`
		// Child is set when the call is a sub-agent's.
		Child *ChildCursor `json:"child,omitempty"`
	}
	// ApprovalAnswered is a person's answer to a suspended call.
	ApprovalAnswered struct {
		CallID   string `json:"call_id"`
		Approved bool   `json:"approved"`
		Reason   string `json:"reason,omitempty"`
	}
	// CallStarted is stored before a call runs: from here on it may have run.
	CallStarted struct {
		Call *Call `json:"call"`
	}
	// CallDelegated suspends a call while the child session works on it.
	CallDelegated struct {
		Call  *Call  `json:"call"`
		Child string `json:"child"`
		Agent string `json:"agent"`
	}
	// TurnSuspended says that nothing more can happen until a person answers.
	TurnSuspended struct {
		Pending []Call `json:"pending"`
	}
	// CallFinished is a call's result.
	CallFinished struct {
		Result *Result `json:"result"`
	}
	// StateChanged is a commit to the state, by the host or by the call whose
	// result it is stored together with.
	StateChanged struct {
		CallID  string   `json:"call_id,omitempty"`
		Changes []Change `json:"changes"`
	}
	// Compacted replaces the first Dropped messages that the model sees with Summary.
	Compacted struct {
		Summary *Message `json:"summary"`
		Dropped int      `json:"dropped"`
	}
	// RequestServed remembers a command's RequestID.
	RequestServed struct {
		RequestID string `json:"request_id"`
	}
	// TurnPaused says that the runtime closed in mid-turn, rather than crashed.
	TurnPaused struct{}
	// TurnResumed says that a new owner took up an unfinished turn.
	TurnResumed struct{}
	// TurnEnded ends a running or queued turn. Without Error it is done.
	TurnEnded struct {
		Error *Error `json:"error,omitempty"`
	}
)

// ChildCursor is how far a parent has read the journal of a call's child session.
type ChildCursor struct {
	CallID string `json:"call_id"`
	Seq    int64  `json:"seq"`
}

// Time returns At as a time.
func (r Record) Time() time.Time { return time.UnixMicro(r.At).UTC() }

// Size estimates the bytes that the record holds in memory.
func (r Record) Size() int {
	const overhead = 64
	switch fact := r.Fact.(type) {
	case Accepted:
		if fact.Options != nil {
			return 4*overhead + fact.Message.Size() + len(fact.Options.AnswerSchema)
		}
		return overhead + fact.Message.Size()
	case ModelReplied:
		return overhead + fact.Message.Size()
	case MessageAdded:
		return overhead + fact.Message.Size()
	case Compacted:
		return overhead + fact.Summary.Size()
	case CallFinished:
		return overhead + fact.Result.size()
	case StateChanged:
		size := overhead
		for _, change := range fact.Changes {
			size += overhead + len(change.Key) + len(change.Value)
		}
		return size
	default:
		return overhead
	}
}

// Checkpoint is a session folded up to Seq, taken between turns, so that
// waking it need not read the records before.
type Checkpoint struct {
	Seq int64 `json:"seq"`
	// At is that of the record Seq.
	At int64 `json:"at"`
	// Window is the conversation as the model sees it.
	Window []*Message `json:"window"`
	State  State      `json:"state"`
	// Queue holds the turns that have not begun.
	Queue []QueuedTurn `json:"queue,omitempty"`
	// Receipts are the latest keys that were acted on, oldest first.
	Receipts []Receipt `json:"receipts,omitempty"`
	Usage    Usage     `json:"usage"`
	// LastTurn is the turn of the latest message.
	LastTurn int64  `json:"last_turn,omitempty"`
	Parent   string `json:"parent,omitempty"`
	// HandedOffBy names the agents whose calls have passed the conversation on.
	HandedOffBy []string `json:"handed_off_by,omitempty"`
}

// QueuedTurn is an accepted message whose turn has not begun.
type QueuedTurn struct {
	Turn    int64    `json:"turn"`
	Message *Message `json:"message"`
	Options *Options `json:"options,omitempty"`
}

// Receipt remembers that an idempotency key, a request id or an approval was
// acted on, and in which turn.
type Receipt struct {
	Key  string `json:"key"`
	Turn int64  `json:"turn,omitempty"`
	// Sum is a checksum of the message that carried an idempotency key.
	Sum uint32 `json:"sum,omitempty"`
}
