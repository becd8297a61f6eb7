// Package models is the contract between the runtime and a language model.
// Each provider is a subpackage.
package models

import (
	"context"

	"github.com/agentruntime/agent-runtime/messages"
)

// Model produces the next assistant message of a conversation.
type Model interface {
	// Generate is called from many goroutines at once. It returns a whole reply
	// or an error, never the calls of a reply that was cut short. It should
	// return soon after ctx ends, and must not call Emit after it has returned.
	Generate(ctx context.Context, request *Request) (*Response, error)
}

// Func is a function that serves as a [Model].
type Func func(ctx context.Context, request *Request) (*Response, error)

// Generate calls f.
func (f Func) Generate(ctx context.Context, request *Request) (*Response, error) {
	return f(ctx, request)
}

// Middleware runs around each model request. It may change a copy of the
// request, change the response, or answer without calling next.
type Middleware func(ctx context.Context, request *Request, next Model) (*Response, error)

// Named is implemented by a model that can name itself in traces and metrics.
type Named interface {
	// Name returns the provider, such as "openai", and the model's name there.
	Name() (provider, model string)
}

// Request is one step of a conversation. Its slices, and what they point to,
// are shared with the session: to change a message, put a changed clone in a
// new slice.
type Request struct {
	Instructions string
	// Messages pairs every call with one result. After a cancelled or failed
	// turn, a user message can follow a tool message or another user message.
	Messages []*messages.Message
	// Tools is sorted by name. An unchanged tool keeps its pointer.
	Tools []*messages.ToolDefinition

	// Session and User say whom the request is for. They are not for the wire.
	Session messages.SessionID
	User    string

	// OnDelta, if set, gets the reply as it is produced. Use [Request.Emit].
	OnDelta func(Delta)
	// Cache, if set, is passed again with the session's next request.
	Cache *Cache
}

// Last returns the message to answer: the user's, or the last result of a step.
func (r *Request) Last() *messages.Message { return r.Messages[len(r.Messages)-1] }

// Emit reports a piece of the reply. It never blocks.
func (r *Request) Emit(kind DeltaKind, text string) {
	if r.OnDelta != nil {
		r.OnDelta(Delta{Kind: kind, Text: text})
	}
}

// DeltaKind says what a [Delta] holds.
type DeltaKind uint8

// The kinds of delta.
const (
	DeltaText DeltaKind = iota
	DeltaReasoning
	// DeltaReset takes back the deltas so far, before another attempt.
	DeltaReset
)

// Delta is a provisional piece of a reply.
type Delta struct {
	Kind DeltaKind
	Text string
}

// Response is a model's whole reply. The runtime copies what it keeps, except
// for image and echo bytes, and never changes it.
type Response struct {
	// Message is the assistant message. Its calls need no ID, and their
	// arguments may be empty or malformed: the session deals with both.
	Message messages.Message
	Usage   messages.Usage
	// Truncated is set when the output limit or a filter cut a text answer short.
	Truncated bool
}
