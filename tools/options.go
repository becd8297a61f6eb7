package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/agentruntime/agent-runtime/internal/schema"
)

// Option sets how a tool's calls are run. A bad value is an error at registration.
type Option func(*tool) error

// Timeout limits a call, including its retries and its waits for a slot or a
// rate limit. The model is told about it. Zero means the runtime's default.
func Timeout(limit time.Duration) Option {
	return func(t *tool) error { t.spec.Timeout = limit; return nil }
}

// MaxConcurrent limits the calls that run at once, across all sessions. The
// others wait, first come first served. Zero means no limit.
func MaxConcurrent(calls int) Option {
	return func(t *tool) error { t.spec.MaxConcurrent = calls; return nil }
}

// Sequential starts a call once the reply's earlier calls have committed, so
// that it sees their state changes and never conflicts with them.
func Sequential() Option {
	return func(t *tool) error { t.spec.Sequential = true; return nil }
}

// Idempotent declares that running a call twice does no harm, which lets it
// run again after a crash, or under [Retry].
func Idempotent() Option {
	return func(t *tool) error { t.spec.Idempotent = true; return nil }
}

// NeedsApproval makes every call wait for a person.
func NeedsApproval() Option {
	return func(t *tool) error {
		t.spec.NeedsApproval = func(context.Context, json.RawMessage) bool { return true }
		return nil
	}
}

// NeedsApprovalIf makes a call wait for a person if rule returns true or
// panics, or if the arguments do not decode. It adds to earlier rules, and
// never lifts one. In is as for [Check].
func NeedsApprovalIf[In any](rule func(context.Context, In) bool) Option {
	return func(t *tool) error {
		earlier := t.spec.NeedsApproval
		t.spec.NeedsApproval = func(ctx context.Context, arguments json.RawMessage) (needed bool) {
			defer func() {
				if recover() != nil {
					needed = true
				}
			}()
			in, err := decode[In](arguments)
			return err != nil || earlier != nil && earlier(ctx, arguments) || rule(ctx, in)
		}
		return t.acceptHook("NeedsApprovalIf", reflect.TypeFor[In](), rule == nil)
	}
}

// Check refuses arguments that the schema cannot, before any approval is asked
// for. The model sees its error as "invalid_arguments", unless that came from
// [Errorf]. check has no side effects and may run more than once. Several
// checks run in order.
//
// In is the tool's own input type or json.RawMessage. For a tool that has no
// such type, it may be a map, or a struct of properties that the schema declares.
func Check[In any](check func(context.Context, In) error) Option {
	return func(t *tool) error {
		earlier := t.spec.Check
		t.spec.Check = func(ctx context.Context, arguments json.RawMessage) error {
			if earlier != nil {
				if err := earlier(ctx, arguments); err != nil {
					return err
				}
			}
			in, err := decode[In](arguments)
			if err != nil {
				return err
			}
			return check(ctx, in)
		}
		return t.acceptHook("Check", reflect.TypeFor[In](), check == nil)
	}
}

// acceptHook refuses a function that would not see the tool's real arguments.
func (t *tool) acceptHook(option string, in reflect.Type, isNil bool) (err error) {
	switch {
	case isNil:
		err = errNoFunction
	case in == t.input, in == reflect.TypeFor[json.RawMessage]():
	case t.input != nil:
		err = fmt.Errorf("want a function of the tool's input type %v, got one of %v", t.input, in)
	default:
		err = schema.Fits(in, t.spec.Schema)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", option, err)
	}
	return nil
}
