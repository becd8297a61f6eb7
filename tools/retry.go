package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/agentruntime/agent-runtime/internal/retryafter"
	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
)

const (
	firstBackoff = 200 * time.Millisecond
	maxBackoff   = 10 * time.Second
)

// Retry runs a failed call again where that is safe, up to attempts times in
// all. A [Transient] error is always retried. If the tool is [Idempotent], so
// are plain errors and the codes "unavailable", "timeout" and
// "outcome_unknown"; any other code from [Errorf] is final.
//
// Waits double from about 200 ms, with jitter, and are never shorter than a
// Transient error asks. If one would pass the call's deadline, the last error
// is returned at once. State changes of failed attempts are dropped.
func Retry(attempts int) Option {
	return func(t *tool) error {
		if attempts < 1 {
			return fmt.Errorf("option Retry: want at least 1 attempt, got %d", attempts)
		}
		t.attempts = attempts
		return nil
	}
}

// RetryAfter returns the wait that an HTTP reply asks for, or 0, for [Transient].
func RetryAfter(header http.Header) time.Duration { return retryafter.Of(header) }

// Transient gives err the code "unavailable" and promises that the call had no
// effect, as after a refused connection or HTTP 429, so [Retry] may repeat it.
// retryAfter, if positive, is the least time to wait. A nil err gives nil.
//
// Where the call may have had an effect, use [Errorf] instead.
func Transient(err error, retryAfter time.Duration) error {
	if err == nil {
		return nil
	}
	if retryAfter > 0 {
		err = fmt.Errorf("%w (try again in %v)", err, retryAfter.Round(time.Millisecond))
	}
	return &transientError{coded: messages.Errorf(messages.CodeUnavailable, "%w", err), retryAfter: retryAfter}
}

type transientError struct {
	coded      *messages.Error
	retryAfter time.Duration
}

func (e *transientError) Error() string { return e.coded.Message }
func (e *transientError) Unwrap() error { return e.coded }

func (t *tool) retry(ctx context.Context, arguments json.RawMessage) (Output, error) {
	backoff := firstBackoff
	for attempt := 1; ; attempt++ {
		output, err := t.attempt(ctx, arguments)
		if err == nil {
			return output, nil
		}
		retryAfter, safe := repeatable(err, t.spec.Idempotent)
		wait := max(backoff/2, retryAfter) + rand.N(backoff/2)
		if !safe || attempt == t.attempts || !pause(ctx, wait) {
			if attempt > 1 {
				err = fmt.Errorf("after %d attempts: %w", attempt, err)
			}
			return Output{}, err
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// attempt keeps the state changes of one run only if it succeeds.
func (t *tool) attempt(ctx context.Context, arguments json.RawMessage) (Output, error) {
	call := txn.From(ctx)
	if call == nil {
		return t.run(ctx, arguments)
	}
	inner := txn.Begin(ctx, call.Identity, messages.State{})
	adopt := call.Nest(inner)
	output, err := t.run(inner, arguments)
	adopt(err == nil)
	return output, err
}

func repeatable(err error, idempotent bool) (retryAfter time.Duration, safe bool) {
	coded, hasCode := errors.AsType[*messages.Error](err)
	// A Transient under another code is a nested call's, and promises nothing
	// about what this tool did before it.
	if transient, ok := errors.AsType[*transientError](err); ok {
		retryAfter = min(transient.retryAfter, math.MaxInt64-maxBackoff)
		if transient.coded == coded {
			return retryAfter, true
		}
	}
	passing := !hasCode || coded.Code == messages.CodeUnavailable ||
		coded.Code == messages.CodeTimeout || coded.Code == messages.CodeOutcomeUnknown
	return retryAfter, idempotent && passing
}

// pause reports whether it waited, with time left for another attempt.
func pause(ctx context.Context, wait time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= wait {
		return false
	}
	select {
	case <-time.After(wait):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
