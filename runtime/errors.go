package runtime

import (
	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// Why a turn ended without an answer. The session stays usable.
//
// Match these and the next group with [errors.Is]. Each error is a
// [*messages.Error] with a code, and matches after a restart or a hop to
// another node too.
var (
	// ErrCancelled follows Cancel or an interrupting message. A sender whose own
	// context ends gets that context's error.
	ErrCancelled = sentinel(messages.CodeCancelled, "the turn was cancelled")
	// ErrMaxSteps means that the model kept calling tools.
	ErrMaxSteps = sentinel(messages.CodeMaxSteps, "the turn reached its limit of steps")
	// ErrModel wraps the model's error, often a *models.Error.
	ErrModel = sentinel(messages.CodeModel, "the model request failed")
	// ErrOverflow means that the request is too long even after summaries.
	ErrOverflow = sentinel(messages.CodeOverflow, "the request is too long for the model")
	// ErrBudget means that a limit on tokens, calls or time was reached.
	ErrBudget = sentinel(messages.CodeBudget, "a budget is used up")
	// ErrInvalidAnswer means that the model could not give the type that Ask wants.
	ErrInvalidAnswer = sentinel(messages.CodeInvalidAnswer, "the answer is invalid")
	// ErrCrashLoop means that the process died each time it resumed the turn.
	ErrCrashLoop = sentinel(messages.CodeCrashLoop, "the turn kept crashing")
	// ErrPanic means that a model, a middleware or a Prepare function panicked.
	ErrPanic = sentinel(messages.CodePanic, "a panic ended the turn")
)

// Why a request was refused, or could not be carried out.
var (
	// ErrInvalid is a malformed id, message, tool or setting.
	ErrInvalid = sentinel(messages.CodeInvalidRequest, "the request is invalid")
	// ErrTooLarge is input past one of the [Limits].
	ErrTooLarge = sentinel(messages.CodeTooLarge, "the input is too large")
	// ErrNotFound is an unknown session, turn or cursor.
	ErrNotFound = stores.ErrNotFound
	// ErrUnknownTool is a name that is not registered.
	ErrUnknownTool = sentinel(messages.CodeUnknownTool, "no such tool")
	// ErrDuplicate is a tool name that is taken.
	ErrDuplicate = sentinel(messages.CodeDuplicate, "the name is taken")
	// ErrDenied is a direct call that needs approval, or a call that reaches for another tenant.
	ErrDenied = sentinel(messages.CodePermissionDenied, "permission denied")
	// ErrBusy answers [RejectIfBusy] and Import during a turn.
	ErrBusy = sentinel(messages.CodeBusy, "the session is in a turn")
	// ErrQueueFull means that too many messages wait. Try again later.
	ErrQueueFull = sentinel(messages.CodeQueueFull, "the queue is full")
	// ErrCycle means that a tool tried to wait for a session that waits for it.
	ErrCycle = sentinel(messages.CodeCycle, "the sessions would wait for each other")
	// ErrNotPending means that the call awaits no answer, or has the opposite one.
	ErrNotPending = sentinel(messages.CodeNotPending, "the call does not await approval")
	// ErrInUse means that another live process owns the session.
	ErrInUse = stores.ErrInUse
	// ErrStore wraps a store's failure. As after a crash, what was stored stands,
	// and a turn that had been accepted goes on once the store works again.
	ErrStore = sentinel(messages.CodeStore, "the store failed")
	// ErrCorrupt means that this session's journal cannot be read. It can still be deleted.
	ErrCorrupt = stores.ErrCorrupt
	// ErrClosed means that the runtime is closing or closed.
	ErrClosed = actors.ErrClosed
)

func sentinel(code messages.Code, message string) error {
	return &messages.Error{Code: code, Message: message}
}

func invalid(format string, args ...any) error {
	return messages.Errorf(messages.CodeInvalidRequest, format, args...)
}
