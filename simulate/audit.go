package simulate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

// The checks, as a [Violation] names them.
const (
	// CheckPairedCalls: every model request has each call's result right after it, in call order.
	CheckPairedCalls = "paired_calls"
	// CheckOrderedState: the state is that of running the successful calls one by one.
	CheckOrderedState = "ordered_state"
	// CheckNoRepeat: no call runs twice unless its tool is idempotent.
	CheckNoRepeat = "no_repeat"
	// CheckWrittenFirst: every call that ran is stored as started, which a denied one never is.
	CheckWrittenFirst = "written_first"
	// CheckMessages: every acknowledged message is stored once, with the one answer that its sender got.
	CheckMessages = "messages"
	// CheckArrivalOrder: turns run one at a time, in the order in which their messages arrived.
	CheckArrivalOrder = "arrival_order"
	// CheckEvents: stored events have no gap or repeat, and a live reader got exactly those of its turn.
	CheckEvents = "events"
	// CheckProgress: no turn outlasts [Config].Patience, and a session ends idle.
	CheckProgress = "progress"
	// CheckRequests: no request is refused, other than for a reason that passes.
	CheckRequests = "requests"
	// CheckGoroutines: after Close, none of the run's goroutines is in the runtime or in a tool's call.
	CheckGoroutines = "goroutines"
)

var builtInChecks = []string{
	CheckPairedCalls, CheckOrderedState, CheckNoRepeat, CheckWrittenFirst, CheckMessages,
	CheckArrivalOrder, CheckEvents, CheckProgress, CheckRequests, CheckGoroutines,
}

// audit checks the user's session or one of its sub-agents', and those below it.
// The error is that of reading them.
func (u *user) audit(ctx context.Context, id string) error {
	// Runs are read first, since a cancelled sub-agent can still be at work.
	runs := map[string][]toolRun{}
	for _, run := range u.ledgerOf(id).runsSoFar() {
		runs[run.callID] = append(runs[run.callID], run)
	}
	defer u.ledgers.Delete(id)
	var stored runtime.Transcript
	var story *story
	err := u.ask(ctx, id, func(session runtime.Session) (err error) {
		if id == u.id && len(u.Invariants) > 0 {
			stored, err = session.Transcript(ctx)
		} else {
			stored.Info, err = session.Info(ctx)
		}
		if err == nil {
			story, err = readStory(ctx, session, stored.Cursor)
		}
		return err
	})
	if err != nil {
		return err
	}
	report := func(check string, err error) {
		if err != nil && ctx.Err() == nil {
			u.violate(check, id, u.number, "%v", err)
		}
	}
	report(CheckEvents, story.badEvents)
	report(CheckArrivalOrder, story.badOrder)
	report(CheckOrderedState, checkState(ctx, id, story, runs, stored.State))
	report(u.checkRuns(ctx, story, runs))
	if id == u.id {
		report(u.checkExchanges(story, stored.Status))
		for _, invariant := range u.Invariants {
			report(invariant.Name, guarded(func() error { return invariant.Check(stored) }))
		}
	}
	for _, child := range story.children {
		// A child that was cancelled before its first message does not exist.
		if err := u.audit(ctx, child); err != nil && !errors.Is(err, runtime.ErrNotFound) {
			return err
		}
	}
	return nil
}

// checkExchanges compares what the user sent and heard with what is stored.
func (u *user) checkExchanges(story *story, status messages.Status) (check string, _ error) {
	turnsOf := make(map[string][]int64, len(u.sent))
	for id, turn := range story.turns {
		turnsOf[turn.text] = append(turnsOf[turn.text], id)
	}
	var previous int64
	for _, e := range u.sent {
		switch turns := turnsOf[e.text]; {
		case len(turns) != 1:
			return CheckMessages, fmt.Errorf("%q was acknowledged, and is stored %d times", e.text, len(turns))
		case turns[0] < previous:
			return CheckArrivalOrder, fmt.Errorf("%q is stored ahead of a message that was acknowledged before it was sent", e.text)
		default:
			previous = turns[0]
		}
	}
	for _, e := range u.sent {
		id := turnsOf[e.text][0]
		switch turn := story.turns[id]; {
		case id != e.turn || e.twin != 0 && e.twin != id:
			return CheckMessages, fmt.Errorf("%q is stored as turn %d, but was acknowledged as another", e.text, id)
		case turn.ends != 1 || turn.answers > 1:
			return CheckMessages, fmt.Errorf("%q has %d answers and %d ends in the store", e.text, turn.answers, turn.ends)
		case turn.status != e.status || turn.answer != e.answer:
			return CheckMessages, fmt.Errorf("the sender of %q was told %s %q, but the store has %s %q", e.text, e.status, e.answer, turn.status, turn.answer)
		case e.streamed && e.events != turn.events:
			return CheckEvents, fmt.Errorf("the reader of turn %d got %d events up to %d, which are not the stored %d up to %d",
				id, e.events.count, e.events.last, turn.events.count, turn.events.last)
		}
	}
	if status != messages.StatusIdle {
		return CheckProgress, fmt.Errorf("every message is answered, but the session is %s", status)
	}
	return "", nil
}

// checkRuns compares the runs of tools' functions with the stored calls.
func (u *user) checkRuns(ctx context.Context, story *story, runs map[string][]toolRun) (check string, _ error) {
	for id, ran := range runs {
		switch call := story.calls[id]; {
		case strings.Contains(id, "/"): // one tool called another, which is not stored
		case call == nil || !call.started:
			return CheckWrittenFirst, fmt.Errorf("call %q ran, but the store does not say that it started", id)
		case len(ran) > 1 && !u.idempotent(ctx, call.tool):
			return CheckNoRepeat, fmt.Errorf("call %q ran %d times, and %s is not idempotent", id, len(ran), call.tool)
		}
	}
	return "", nil
}

// idempotent asks the runtime, since the tool may have been registered in mid-run.
func (u *user) idempotent(ctx context.Context, name string) bool {
	registered, _ := u.current.Load().Tools(ctx) // only another tenant's call is refused
	return slices.ContainsFunc(registered, func(tool runtime.ToolInfo) bool { return tool.Name == name && tool.Idempotent })
}

// guarded turns a panic of the caller's code into an error.
func guarded(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return run()
}
