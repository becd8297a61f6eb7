package messages

import (
	"encoding/json"
	"slices"
)

// ToolDefinition is a tool as a model sees it.
type ToolDefinition struct {
	// Name may hold characters that a provider refuses; a model maps them.
	Name        string `json:"name"`
	Description string `json:"description"`
	// Schema is the JSON Schema of the arguments. Its root is an object.
	Schema json.RawMessage `json:"schema"`
}

// Call is a model's request to run a tool.
type Call struct {
	// ID is set by the session: nine letters and digits, which every provider
	// accepts. A sub-agent's call, seen from its parent, is "outer.inner".
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is whatever the model wrote. The session compacts it, so in a
	// history it is always a JSON object.
	Arguments json.RawMessage `json:"arguments"`
	// ProviderID is the provider's own id. It may be empty or repeated.
	ProviderID string `json:"provider_id,omitempty"`
}

// Result is how a call ended: with Parts, or with Error.
type Result struct {
	CallID string `json:"call_id,omitempty"`
	Name   string `json:"name"`
	// Parts is the output for the model.
	Parts []Part `json:"parts,omitempty"`
	// Data is structured output for the host. No model sees it.
	Data  json.RawMessage `json:"data,omitempty"`
	Error *Error          `json:"error,omitempty"`
	// StateDropped is set when a direct call changed state, which it had no
	// session to keep in.
	StateDropped bool `json:"state_dropped,omitempty"`
}

// Text returns the result as a model reads it. An error's text has its code.
func (r Result) Text() string {
	if r.Error != nil {
		return "error (" + string(r.Error.Code) + "): " + r.Error.Message
	}
	return join(r.Parts, PartText)
}

// Clone returns a copy that shares no mutable memory with r.
func (r Result) Clone() Result {
	r.Parts = CloneParts(r.Parts)
	r.Data = slices.Clone(r.Data)
	r.Error = r.Error.clone()
	return r
}

// Clone returns a copy that shares no mutable memory with c.
func (c Call) Clone() Call {
	c.Arguments = slices.Clone(c.Arguments)
	return c
}

// CloneCalls returns a copy that shares no mutable memory with calls.
func CloneCalls(calls []Call) []Call {
	calls = slices.Clone(calls)
	for i := range calls {
		calls[i] = calls[i].Clone()
	}
	return calls
}

func (c *Call) size() int {
	const overhead = 88
	return overhead + len(c.Name) + len(c.Arguments) + len(c.ProviderID)
}

func (r *Result) size() int {
	const overhead = 96
	size := overhead + partsSize(r.Parts) + len(r.Data)
	if r.Error != nil {
		size += len(r.Error.Message)
	}
	return size
}
