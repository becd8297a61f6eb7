package models

import (
	"fmt"
	"time"
)

// CodeCutCalls is the [Error.Code] of a reply whose tool calls were cut short by
// the output limit or a filter.
const CodeCutCalls = "calls_cut_short"

// Error is a provider's refusal, or a failure to reach it.
type Error struct {
	// Status is the HTTP status, or 0 if there was none.
	Status int
	// Code and Message are the provider's own.
	Code    string
	Message string
	// Retryable is set when the same request may succeed later, and RetryAfter
	// when the provider said how much later.
	Retryable  bool
	RetryAfter time.Duration
	// Overflow is set when the request is too long for the model. The runtime
	// then summarises older messages and asks again.
	Overflow bool
	// Err is the underlying error, if any.
	Err error
}

// Error returns the provider's message, after the status if there is one.
func (e *Error) Error() string {
	if e.Status != 0 {
		return fmt.Sprintf("HTTP %d: %s", e.Status, e.Message)
	}
	return e.Message
}

// Unwrap returns the underlying error.
func (e *Error) Unwrap() error { return e.Err }
