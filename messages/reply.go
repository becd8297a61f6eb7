package messages

import "encoding/json"

// Usage counts tokens. Cached is part of Input, and Reasoning part of Output.
type Usage struct {
	Input     int64 `json:"input_tokens"`
	Cached    int64 `json:"cached_tokens"`
	Output    int64 `json:"output_tokens"`
	Reasoning int64 `json:"reasoning_tokens"`
	// Total is the provider's own total, which can exceed Input plus Output.
	Total int64 `json:"total_tokens"`
}

// Plus returns the sum of two counts.
func (u Usage) Plus(other Usage) Usage {
	return Usage{
		Input:     u.Input + other.Input,
		Cached:    u.Cached + other.Cached,
		Output:    u.Output + other.Output,
		Reasoning: u.Reasoning + other.Reasoning,
		Total:     u.Total + other.Total,
	}
}

// Status is where a turn or a session stands.
type Status string

// A session is idle, running or awaiting approval. A reply is done, awaiting
// approval, cancelled or failed, or running if the caller did not wait.
const (
	StatusIdle             Status = "idle"
	StatusRunning          Status = "running"
	StatusAwaitingApproval Status = "awaiting_approval"
	StatusDone             Status = "done"
	StatusCancelled        Status = "cancelled"
	StatusFailed           Status = "failed"
)

// Reply is the outcome of a turn, or how far it got before it had to wait.
type Reply struct {
	Session string `json:"session"`
	// Turn identifies the turn within its session.
	Turn   int64  `json:"turn"`
	Status Status `json:"status"`
	// Text is the model's answer, once the status is done.
	Text string `json:"text"`
	// Calls are the turn's finished calls, in the model's order.
	Calls []CallReport `json:"calls"`
	// Pending are the calls that wait for a person.
	Pending []Call `json:"pending"`
	// Queued is set when this turn has not begun, because Pending holds up an
	// earlier one.
	Queued bool `json:"queued,omitempty"`
	// Truncated is set when the model's output limit cut the answer short.
	Truncated bool  `json:"truncated,omitempty"`
	Usage     Usage `json:"usage"`
	// Error says why the turn failed or was cancelled.
	Error *Error `json:"error,omitempty"`
	// Cursor is the Seq of the last stored event that this reply reflects.
	Cursor int64 `json:"cursor"`
}

// CallReport is a finished call together with its result.
type CallReport struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	// Output is the text that the model got, unless Error is set.
	Output string          `json:"output"`
	Data   json.RawMessage `json:"data,omitempty"`
	Error  *Error          `json:"error,omitempty"`
}

// Report pairs a call with its result, in memory of its own.
func Report(call Call, result *Result) CallReport {
	return CallReport{
		ID:        call.ID,
		Name:      call.Name,
		Arguments: call.Clone().Arguments,
		Output:    join(result.Parts, PartText),
		Data:      append(json.RawMessage(nil), result.Data...),
		Error:     result.Error.clone(),
	}
}
