package simulate_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/simulate"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

func withHistory(change func([]*messages.Message) []*messages.Message) []runtime.Option {
	return []runtime.Option{runtime.WithModelMiddleware(
		func(ctx context.Context, request *models.Request, next models.Model) (*models.Response, error) {
			changed := *request
			changed.Messages = change(slices.Clone(request.Messages))
			return next.Generate(ctx, &changed)
		})}
}

func isResult(message *messages.Message) bool { return message.Result != nil }

// forgetfulStore acknowledges a session's later turns without storing them.
type forgetfulStore struct{ stores.Store }

func (s forgetfulStore) Append(ctx context.Context, batch stores.Batch) error {
	if len(batch.Records) > 0 && batch.Records[0].Turn > 1 {
		return nil
	}
	return s.Store.Append(ctx, batch)
}

// undeletingStore refuses every Delete for a reason that does not pass.
type undeletingStore struct{ stores.Store }

func (undeletingStore) Delete(context.Context, stores.Lease) error { return stores.ErrCorrupt }

func opening(store stores.Store) func(context.Context) (stores.Store, func() error, error) {
	return func(context.Context) (stores.Store, func() error, error) { return store, nil, nil }
}

func TestEachCheckCatchesAFaultPlantedForIt(t *testing.T) {
	for name, planted := range map[string]struct {
		config        simulate.Config
		check, detail string
	}{
		"a result is dropped": {
			simulate.Config{Options: withHistory(func(history []*messages.Message) []*messages.Message { return slices.DeleteFunc(history, isResult) })},
			simulate.CheckPairedCalls, "has no result",
		},
		"results change places": {
			simulate.Config{Options: withHistory(func(history []*messages.Message) []*messages.Message {
				if last := history[max(len(history)-2, 0):]; isResult(last[0]) && isResult(last[1]) {
					slices.Reverse(last)
				}
				return history
			})},
			simulate.CheckPairedCalls, "should be the result of call",
		},
		"a real tool's update is lost": {
			simulate.Config{Store: rewriting(func(changed messages.StateChanged) messages.Fact {
				changed.Changes = slices.DeleteFunc(slices.Clone(changed.Changes), func(c messages.Change) bool { return c.Key == "todos" })
				return changed
			}).open},
			simulate.CheckOrderedState, `state "todos"`,
		},
		"calls commit in another order than the model's": {
			simulate.Config{Tools: []tools.Tool{tool("write", nothing)}, Store: rewriting(func(replied messages.ModelReplied) messages.Fact {
				replied.Message = new(replied.Message.Clone())
				slices.Reverse(replied.Message.Calls)
				return replied
			}).open},
			simulate.CheckOrderedState, `state "simulate.`,
		},
		"a failed call changes state": {
			simulate.Config{Store: rewriting(func(finished messages.CallFinished) messages.Fact {
				result := finished.Result.Clone()
				result.Error = messages.Errorf(messages.CodeFailed, "planted")
				return messages.CallFinished{Result: &result}
			}).open},
			simulate.CheckOrderedState, "one-by-one run gives",
		},
		"a call is run twice": {
			simulate.Config{Options: []runtime.Option{runtime.WithToolMiddleware(
				func(ctx context.Context, arguments json.RawMessage, next tools.Handler) (tools.Output, error) {
					_, _ = next(ctx, arguments)
					return next(ctx, arguments)
				})}},
			simulate.CheckNoRepeat, "ran 2 times",
		},
		"the start of a call is not stored": {
			simulate.Config{Store: rewriting(func(messages.CallStarted) messages.Fact { return messages.RequestServed{RequestID: "x"} }).open},
			simulate.CheckWrittenFirst, "does not say that it started",
		},
		"an acknowledged message is lost": {
			simulate.Config{Tools: []tools.Tool{tool("write", nothing)}, Store: opening(forgetfulStore{memory.New()})},
			simulate.CheckMessages, "is stored 0 times",
		},
		"a message that is sent again after a restart is answered again": {
			simulate.Config{Faults: 0.5, Turns: 6, Store: rewriting(func(accepted messages.Accepted) messages.Fact {
				return messages.Accepted{Message: accepted.Message}
			}).open},
			simulate.CheckMessages, "is stored 2 times",
		},
		"the stored answer is not the one given": {
			simulate.Config{Store: rewriting(func(replied messages.ModelReplied) messages.Fact {
				if len(replied.Message.Calls) == 0 {
					replied.Message = new(messages.Assistant("Something else."))
				}
				return replied
			}).open},
			simulate.CheckMessages, "but the store has",
		},
		"a message overtakes another": {
			simulate.Config{Store: faultyStore{onRead: func(records []messages.Record) []messages.Record {
				var accepted []int
				for i, record := range records {
					if record.Fact.Type() == messages.EventAccepted {
						accepted = append(accepted, i)
					}
				}
				if len(accepted) > 1 {
					first, second := &records[accepted[0]], &records[accepted[1]]
					first.Fact, second.Fact = second.Fact, first.Fact
				}
				return records
			}}.open},
			simulate.CheckArrivalOrder, "is stored ahead of",
		},
		"turns overlap": {
			simulate.Config{Store: faultyStore{onRead: func(records []messages.Record) []messages.Record {
				if len(records) > 0 && records[0].Seq == 1 {
					for i, record := range records {
						if record.Turn == 1 && record.Fact.Type() == messages.EventTurnEnded {
							records[i].Fact = messages.TurnPaused{}
						}
					}
				}
				return records
			}}.open, Tools: []tools.Tool{tool("write", nothing)}},
			simulate.CheckArrivalOrder, "out of turn",
		},
		"an event is skipped": {
			simulate.Config{Store: faultyStore{onRead: func(records []messages.Record) []messages.Record {
				return slices.DeleteFunc(records, func(record messages.Record) bool { return record.Seq == 2 })
			}}.open},
			simulate.CheckEvents, "event 3 follows event 1",
		},
		"a live reader gets other events than are stored": {
			simulate.Config{Store: rewriting(func(messages.UsageCounted) messages.Fact { return messages.RequestServed{RequestID: "x"} }).open},
			simulate.CheckEvents, "the reader of turn",
		},
		"a turn never ends": {
			simulate.Config{Options: []runtime.Option{runtime.WithModelMiddleware(
				func(ctx context.Context, _ *models.Request, _ models.Model) (*models.Response, error) {
					<-ctx.Done()
					return nil, ctx.Err()
				})}},
			simulate.CheckProgress, "waiting for an answer took over 6m40s",
		},
		"a request is refused": {
			simulate.Config{Store: opening(undeletingStore{memory.New()})},
			simulate.CheckRequests, "deleting the session",
		},
		"an invariant fails": {
			simulate.Config{Invariants: []simulate.Invariant{{Name: "mine", Check: func(runtime.Transcript) error { return errors.New("no") }}}},
			"mine", "no",
		},
		"an invariant panics": {
			simulate.Config{Invariants: []simulate.Invariant{{Name: "mine", Check: func(runtime.Transcript) error { panic("oops") }}}},
			"mine", "panic: oops",
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := run(t, planted.config)
			require.Contains(t, violated(report), planted.check)
			assert.True(t, slices.ContainsFunc(report.Details, func(v simulate.Violation) bool {
				return v.Check == planted.check && strings.Contains(v.Detail, planted.detail)
			}), "%v", report.Details)
			assert.Error(t, report.Err())
		})
	}
}

func TestAToolThatNeverReturnsIsALeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		stubborn := tool("stubborn", func(context.Context) error { <-release; return nil }, tools.Timeout(time.Second))
		report, err := simulate.Run(t.Context(), simulate.Config{Tools: []tools.Tool{stubborn}, Real: []string{"stubborn"}, Sessions: 3})
		require.NoError(t, err)
		assert.Equal(t, []string{simulate.CheckGoroutines}, violated(report))
		assert.Contains(t, report.Details[0].Detail, "TestAToolThatNeverReturnsIsALeak")
	})
}

func TestASubAgentsSessionIsAuditedToo(t *testing.T) {
	helper := runtime.Agent{Name: "helper", Tools: []string{"send"}}
	report := run(t, simulate.Config{
		Agents: []runtime.Agent{{Tools: []string{"helper"}}, helper},
		Tools:  []tools.Tool{runtime.AgentTool(helper), tool("send", nothing)},
		Store:  rewriting(func(messages.StateChanged) messages.Fact { return messages.StateChanged{} }).open,
	})
	require.Equal(t, []string{simulate.CheckOrderedState}, violated(report))
	assert.Contains(t, report.Details[0].Session, "sub:")
	assert.Positive(t, report.Details[0].Number, "it is replayed through its parent")
}

func TestAViolationIsFoundAgainByItsReplay(t *testing.T) {
	config := simulate.Config{Seed: 7, Sessions: 50, Invariants: []simulate.Invariant{{
		Name: "few calls",
		Check: func(session runtime.Transcript) error {
			var names []string
			for _, line := range session.History {
				for _, call := range line.Calls {
					names = append(names, call.Name+string(call.Arguments))
				}
			}
			if len(names) > 12 {
				return errors.New(strings.Join(names, " "))
			}
			return nil
		},
	}}}
	whole := run(t, config)
	require.NotEmpty(t, whole.Details)
	assert.Less(t, len(whole.Details), 25)
	found := whole.Details[0]
	assert.Contains(t, found.Replay, "Seed: 7, Replay: ")

	config.Replay = found.Number
	alone := run(t, config)
	assert.EqualValues(t, 1, alone.Sessions)
	assert.Equal(t, []simulate.Violation{found}, alone.Details)
}
