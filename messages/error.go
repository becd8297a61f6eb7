package messages

import (
	"errors"
	"fmt"
)

// Code names a kind of failure. Codes are stable: they are stored, shown to
// models and sent over HTTP.
type Code string

// The codes of a call's result.
const (
	CodeInvalidArguments Code = "invalid_arguments"
	CodeUnknownTool      Code = "unknown_tool"
	CodeFailed           Code = "failed"
	CodeUnavailable      Code = "unavailable"
	CodeTimeout          Code = "timeout"
	CodePermissionDenied Code = "permission_denied"
	CodePanic            Code = "panic"
	CodeCancelled        Code = "cancelled"
	CodeConflict         Code = "conflict"
	CodeOutcomeUnknown   Code = "outcome_unknown"
)

// The codes of a turn that did not reach an answer, besides [CodeCancelled]
// and [CodePanic].
const (
	CodeMaxSteps      Code = "max_steps"
	CodeModel         Code = "model_error"
	CodeOverflow      Code = "context_overflow"
	CodeBudget        Code = "budget_exceeded"
	CodeInvalidAnswer Code = "invalid_answer"
	CodeCrashLoop     Code = "crash_loop"
)

// The codes of a request that was refused or could not be carried out.
const (
	CodeInvalidRequest Code = "invalid_request"
	CodeTooLarge       Code = "too_large"
	CodeNotFound       Code = "not_found"
	CodeDuplicate      Code = "duplicate"
	CodeBusy           Code = "busy"
	CodeQueueFull      Code = "queue_full"
	CodeCycle          Code = "cycle"
	CodeNotPending     Code = "not_pending"
	CodeInUse          Code = "session_in_use"
	CodeStore          Code = "store_error"
	CodeCorrupt        Code = "corrupt_session"
	CodeClosed         Code = "closed"
)

// Error is a failure that keeps its meaning in a journal and across nodes.
// Under [errors.Is], two of them match when their codes do.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`

	cause error // known only in the process where the failure happened
}

// Errorf returns an error with the given code. The format may use %w.
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// AsError describes err with its own code if it has one, else with fallback.
// It returns nil for nil.
func AsError(err error, fallback Code) *Error {
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[*Error](err); ok && coded != nil {
		fallback = coded.Code
	}
	return &Error{Code: fallback, Message: err.Error(), cause: err}
}

// Error returns the message, without the code.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the underlying error, if it arose in this process.
func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is an [Error] with the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

func (e *Error) clone() *Error {
	if e == nil {
		return nil
	}
	return new(*e)
}
