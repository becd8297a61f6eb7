package simulate

import (
	"context"
	"fmt"
	"slices"

	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
)

// checkState runs the successful calls one by one from an empty state. Where a
// call cannot safely run again, its stored changes stand in for it.
func checkState(ctx context.Context, session string, story *story, runs map[string][]toolRun, got messages.State) (err error) {
	var want messages.State
	for _, call := range story.commits {
		if !call.succeeded {
			continue
		}
		changes := call.changes
		if ran := runs[call.id]; len(ran) > 0 && ran[len(ran)-1].again != nil {
			identity := txn.Identity{Session: messages.SessionID{ID: session}, Turn: call.turn, Tool: call.tool, ID: call.id}
			changes, err = rerun(txn.Begin(ctx, identity, want), ran[len(ran)-1], want, changes)
		}
		if err == nil {
			want, err = want.Apply(changes...)
		}
		if err != nil {
			return fmt.Errorf("call %q to %s succeeded, but fails in a one-by-one run: %w", call.id, call.tool, err)
		}
	}
	for _, state := range []messages.State{want, got} {
		for key := range state.All() {
			if !want.Same(got, key) {
				return fmt.Errorf("state %q is %.200q, but a one-by-one run gives %.200q", key, got.Get(key), want.Get(key))
			}
		}
	}
	return nil
}

// rerun returns the changes that a run makes to state. It adds the stored ones
// to other keys, which the host's middleware may have made.
func rerun(call *txn.Call, run toolRun, state messages.State, stored []messages.Change) ([]messages.Change, error) {
	if err := guarded(func() error { return run.again(call) }); err != nil {
		return nil, err
	}
	staged := call.End()
	own, _, err := staged.Commit(state)
	others := slices.DeleteFunc(stored, func(change messages.Change) bool {
		return slices.ContainsFunc(own, func(made messages.Change) bool { return made.Key == change.Key })
	})
	return append(own, others...), err
}
