package stores

import (
	"errors"

	"github.com/agentruntime/agent-runtime/messages"
)

// The errors that a store's callers tell apart, with [errors.Is].
var (
	// ErrNotFound means that the session has no records.
	ErrNotFound error = &messages.Error{Code: messages.CodeNotFound, Message: "no such session"}
	// ErrInUse means that another live owner holds the session.
	ErrInUse error = &messages.Error{Code: messages.CodeInUse, Message: "the session is in use by another process"}
	// ErrCorrupt means that a session's stored bytes cannot be read.
	ErrCorrupt error = &messages.Error{Code: messages.CodeCorrupt, Message: "the session's journal is corrupt"}
	// ErrFenced means that the lease was released or replaced.
	ErrFenced = errors.New("the lease on the session is no longer held")
	// ErrFull means that the store has reached its size limit.
	ErrFull = errors.New("the store is full")
	// ErrNewerFormat means that a later release wrote the store, which is left untouched.
	ErrNewerFormat = errors.New("the store was written by a newer version")
)

// InUseError is [ErrInUse] with the name of the owner.
type InUseError struct {
	Owner string
}

// Error names the owner.
func (e *InUseError) Error() string {
	return ErrInUse.Error() + " (" + e.Owner + "); if that one has just died, try again in a few seconds"
}

// Unwrap returns [ErrInUse].
func (e *InUseError) Unwrap() error { return ErrInUse }
