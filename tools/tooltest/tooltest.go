// Package tooltest runs one tool against given state, with no runtime.
package tooltest

import (
	"context"
	"testing"

	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// Outcome is what a call gave the model and did to the state.
type Outcome struct {
	messages.Result
	// NeedsApproval says that a runtime would have asked a person first.
	NeedsApproval bool
	// Changes is empty if the call failed.
	Changes []messages.Change
	// State is the state after the call.
	State messages.State
}

// Run validates arguments, calls the tool as if approved, and commits its
// changes, under the default limits. A bad definition fails the test. The tool
// runs on the caller's goroutine: a panic is not recovered, and its Timeout
// only ends its context.
func Run(tb testing.TB, tool tools.Tool, arguments string, state messages.State) Outcome {
	tb.Helper()
	compiled, err := toolrun.Compile(tool)
	if err != nil {
		tb.Fatal(err)
	}
	ctx := tb.Context()
	if compiled.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, compiled.Timeout)
		defer cancel()
	}
	identity := txn.Identity{Session: messages.SessionID{ID: "test"}, Tool: compiled.Name, ID: "testcall1"}
	outcome := run(txn.Begin(ctx, identity, state), compiled, arguments, state)
	outcome.CallID, outcome.Name = identity.ID, identity.Tool
	return outcome
}

func run(call *txn.Call, tool *toolrun.Tool, raw string, state messages.State) Outcome {
	outcome := Outcome{State: state}
	arguments, refused := toolrun.NormalizeArguments([]byte(raw), toolrun.DefaultMaxArgumentBytes, toolrun.DefaultMaxArgumentDepth)
	if refused == nil {
		refused = tool.Validate(call, arguments)
	}
	if refused == nil {
		outcome.NeedsApproval, refused = tool.Screen(call, arguments)
	}
	if outcome.Error = refused; refused != nil {
		return outcome
	}
	output, err := tool.Impl.Call(call, arguments)
	staged := call.End()
	if outcome.Result = *toolrun.Result(output, err, toolrun.DefaultMaxResultBytes); outcome.Error != nil {
		return outcome
	}
	changes, after, err := staged.Commit(state)
	if err != nil {
		outcome.Result = messages.Result{Error: messages.Errorf(messages.CodeConflict, "the tool ran, but its state changes were not kept: %w", err)}
		return outcome
	}
	outcome.Changes, outcome.State = changes, after
	return outcome
}

// Seed returns state with key set to value.
func Seed[T any](tb testing.TB, state messages.State, key tools.Key[T], value T) messages.State {
	tb.Helper()
	change, err := key.To(value)
	if err == nil {
		state, err = state.Apply(change)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return state
}
