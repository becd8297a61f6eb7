package messages

import (
	"encoding/json"
	"time"
)

// SessionID identifies a session. The default tenant's name is empty.
type SessionID struct {
	Tenant string `json:"tenant,omitempty"`
	ID     string `json:"id"`
}

// WhenBusy says what a message does when its session is in a turn.
type WhenBusy string

// The choices for a busy session.
const (
	// BusyQueue waits for the turns before it. It is the default.
	BusyQueue WhenBusy = ""
	// BusyReject refuses the message.
	BusyReject WhenBusy = "reject"
	// BusyInterrupt cancels the running turn, then queues.
	BusyInterrupt WhenBusy = "interrupt"
	// BusySteer joins the running turn's next model request. If there is none,
	// or the turn is another user's, it queues.
	BusySteer WhenBusy = "steer"
)

// Options is how a message was sent. It is journaled, so it outlasts an
// approval, a restart or a hop to another node.
type Options struct {
	User string `json:"user,omitempty"`
	// Key makes the send idempotent within its session.
	Key string `json:"key,omitempty"`
	// Agent takes over the session when the turn begins.
	Agent    string   `json:"agent,omitempty"`
	WhenBusy WhenBusy `json:"when_busy,omitempty"`
	// AnswerSchema is a JSON Schema that the final answer must satisfy.
	AnswerSchema json.RawMessage `json:"answer_schema,omitempty"`
	// Trace is the sender's W3C trace context.
	Trace map[string]string `json:"trace,omitempty"`
	// Parent is the session that this sub-agent session works for, and Depth the
	// number of such sessions above it.
	Parent string `json:"parent,omitempty"`
	Depth  int    `json:"depth,omitempty"`
	// Approve holds the approval lists of the agents in those sessions.
	Approve []string `json:"approve,omitempty"`
}

// Op is the kind of a [Command].
type Op string

// The operations on a session.
const (
	// OpSend journals Message with Options. With Wait it then acts as OpWait.
	OpSend Op = "send"
	// OpWait waits until Turn has ended or awaits approval. Turn 0 is the latest.
	// Its events are those of the turn, after the cursor After.
	OpWait Op = "wait"
	// OpFollow gives the session's events after the cursor After, without end.
	// It takes no ownership.
	OpFollow Op = "follow"
	// OpCancel cancels Turn. Turn 0 is the running one. With the RequestID of an
	// earlier send or cancel, it cancels that one's turn instead. With AlsoQueued it
	// cancels every queued turn too.
	OpCancel Op = "cancel"
	// OpAnswer approves or denies Call.
	OpAnswer Op = "answer"
	// OpChange applies Changes to the state.
	OpChange Op = "change"
	// OpImport adds History to the conversation of an idle session. With IfNew it
	// does nothing to a session that has records.
	OpImport Op = "import"
	// OpResume continues the session's unfinished turns.
	OpResume Op = "resume"
	// OpDelete removes the session, unless it has changed since IdleSince.
	OpDelete Op = "delete"
)

// Command is a request to one session. Every request takes this form, so that
// a cluster can forward it. Each [Op] names the fields that it reads.
type Command struct {
	Op      Op        `json:"op"`
	Session SessionID `json:"session"`
	// RequestID, if set, makes a send, cancel, change or import safe to deliver twice.
	RequestID string `json:"request_id,omitempty"`
	// Waiting lists the sessions whose calls are blocked on this command.
	Waiting []string `json:"waiting,omitempty"`

	Message *Message `json:"message,omitempty"`
	Options *Options `json:"options,omitempty"`
	Wait    bool     `json:"wait,omitempty"`
	// Detached keeps the turn going when its sender stops waiting.
	Detached bool `json:"detached,omitempty"`

	Turn       int64 `json:"turn,omitempty"`
	After      int64 `json:"after,omitempty"`
	AlsoQueued bool  `json:"also_queued,omitempty"`

	Call    string `json:"call,omitempty"`
	Approve bool   `json:"approve,omitempty"`
	Reason  string `json:"reason,omitempty"`

	Changes   []Change   `json:"changes,omitempty"`
	History   []*Message `json:"history,omitempty"`
	IfNew     bool       `json:"if_new,omitempty"`
	IdleSince time.Time  `json:"idle_since,omitzero"`
}
