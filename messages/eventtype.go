package messages

// EventType says what an [Event] reports.
type EventType string

// The provisional events. They are never stored, and their Seq is 0.
const (
	// EventTextDelta and EventReasoningDelta carry the next piece of a reply in
	// Text. The stored EventModelReplied replaces them.
	EventTextDelta      EventType = "text_delta"
	EventReasoningDelta EventType = "reasoning_delta"
	// EventReset discards the deltas so far, after a retry or a reconnect.
	EventReset EventType = "reset"
	// EventChild wraps an event of the sub-agent that works on CallID.
	EventChild EventType = "child"
)

// The stored events, one for each kind of [Fact].
const (
	EventAccepted          EventType = "accepted"
	EventTurnStarted       EventType = "turn_started"
	EventSteered           EventType = "steered"
	EventModelReplied      EventType = "model_replied"
	EventMessageAdded      EventType = "message_added"
	EventUsage             EventType = "usage"
	EventApprovalRequested EventType = "approval_requested"
	EventApprovalAnswered  EventType = "approval_answered"
	EventCallStarted       EventType = "call_started"
	EventCallDelegated     EventType = "call_delegated"
	EventAwaitingApproval  EventType = "awaiting_approval"
	EventCallFinished      EventType = "call_finished"
	EventStateChanged      EventType = "state_changed"
	EventCompacted         EventType = "compacted"
	EventRequestServed     EventType = "request_served"
	EventTurnPaused        EventType = "turn_paused"
	EventTurnResumed       EventType = "turn_resumed"
	EventTurnEnded         EventType = "turn_ended"
)

// Type implements [Fact].
func (Accepted) Type() EventType { return EventAccepted }

// Type implements [Fact].
func (TurnStarted) Type() EventType { return EventTurnStarted }

// Type implements [Fact].
func (Steered) Type() EventType { return EventSteered }

// Type implements [Fact].
func (ModelReplied) Type() EventType { return EventModelReplied }

// Type implements [Fact].
func (MessageAdded) Type() EventType { return EventMessageAdded }

// Type implements [Fact].
func (UsageCounted) Type() EventType { return EventUsage }

// Type implements [Fact].
func (ApprovalRequested) Type() EventType { return EventApprovalRequested }

// Type implements [Fact].
func (ApprovalAnswered) Type() EventType { return EventApprovalAnswered }

// Type implements [Fact].
func (CallStarted) Type() EventType { return EventCallStarted }

// Type implements [Fact].
func (CallDelegated) Type() EventType { return EventCallDelegated }

// Type implements [Fact].
func (TurnSuspended) Type() EventType { return EventAwaitingApproval }

// Type implements [Fact].
func (CallFinished) Type() EventType { return EventCallFinished }

// Type implements [Fact].
func (StateChanged) Type() EventType { return EventStateChanged }

// Type implements [Fact].
func (Compacted) Type() EventType { return EventCompacted }

// Type implements [Fact].
func (RequestServed) Type() EventType { return EventRequestServed }

// Type implements [Fact].
func (TurnPaused) Type() EventType { return EventTurnPaused }

// Type implements [Fact].
func (TurnResumed) Type() EventType { return EventTurnResumed }

// Type implements [Fact].
func (TurnEnded) Type() EventType { return EventTurnEnded }
