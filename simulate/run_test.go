package simulate_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"sync/atomic"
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
	"github.com/agentruntime/agent-runtime/stores/sqlite"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/todo"
)

func TestTheBuiltInWorkloadRunsTheRealTools(t *testing.T) {
	var todos atomic.Int64
	report := run(t, simulate.Config{Sessions: 50, Invariants: []simulate.Invariant{{Name: "count", Check: func(session runtime.Transcript) error {
		items, err := todo.Key.In(session.State)
		todos.Add(int64(len(items)))
		return err
	}}}})
	require.NoError(t, report.Err())
	assert.EqualValues(t, 50, report.Sessions)
	assert.EqualValues(t, 150, report.Turns)
	assert.EqualValues(t, 50, report.PeakConcurrentTurns)
	assert.Greater(t, report.ToolCalls, report.Turns)
	assert.Positive(t, todos.Load())
	assert.Empty(t, report.Faults)
	assert.Empty(t, report.TurnErrors)
	assert.Empty(t, report.CallErrors)
	assert.Zero(t, report.RuntimeShare, "in fake time only the model and the tools take any")
}

func TestEveryFaultHappensAndBreaksNothing(t *testing.T) {
	caused, codes := map[simulate.Fault]int64{}, map[messages.Code]int64{}
	for seed := range uint64(4) {
		report := run(t, simulate.Config{Sessions: 30, Turns: 6, Faults: 0.3, Seed: seed})
		require.NoError(t, report.Err(), "seed %d", seed)
		assert.EqualValues(t, 180, report.Turns)
		for fault, count := range report.Faults {
			caused[fault] += count
		}
		for code, count := range report.CallErrors {
			codes[code] += count
		}
	}
	for _, code := range []messages.Code{"invalid_arguments", "unknown_tool", "failed", "panic", "timeout", "cancelled", "conflict", "permission_denied"} {
		assert.Positive(t, codes[code], code)
	}
	for _, fault := range []simulate.Fault{
		simulate.FaultRateLimit, simulate.FaultCutStream, simulate.FaultModelError, simulate.FaultBadArguments, simulate.FaultUnknownTool,
		simulate.FaultDenial, simulate.FaultToolError, simulate.FaultPanic, simulate.FaultHang, simulate.FaultCancel, simulate.FaultHangUp,
		simulate.FaultConcurrentSend, simulate.FaultInterrupt, simulate.FaultDuplicateSend, simulate.FaultRestart, simulate.FaultCrash,
	} {
		assert.Positive(t, caused[fault], fault)
	}
}

// team has every feature that changes how a turn runs.
func team() simulate.Config {
	helper := runtime.Agent{Name: "helper", Tools: []string{"pay", "note", "scarce"}}
	other := runtime.Agent{Name: "other", Window: 400, Budget: runtime.Budget{TurnCalls: 8}, Approve: []string{"note"}}
	return simulate.Config{
		Agents: []runtime.Agent{{Window: 600}, helper, other},
		Tools: append(todo.Tools(),
			runtime.AgentTool(helper), runtime.HandOffTool(other),
			tool("pay", nothing, tools.NeedsApproval()),
			tool("note", nothing, tools.Sequential()),
			tool("scarce", nothing, tools.MaxConcurrent(2), tools.Timeout(time.Second), tools.Idempotent()),
		),
		Pure:   []string{"*_todo*", "hand_off_*"},
		Limits: runtime.Limits{ResidentSessions: 12, IdleTime: time.Second},
	}
}

func TestSubAgentsApprovalsAndSummariesSurviveFaults(t *testing.T) {
	for seed := range *seeds {
		config := team()
		config.Sessions, config.Turns, config.Faults, config.Seed = 16, 6, 0.3, seed
		if seed%3 == 2 {
			config = simulate.WithMaxWaiting(config, 4)
		}
		if seed%2 == 1 {
			config.Store = opening(shakyStore{memory.New()})
		}
		assert.NoError(t, run(t, config).Err(), "seed %d", seed)
	}
}

var seeds = flag.Uint64("seeds", 6, "how many seeds to try on the agent with every feature")

func TestFaultsBreakNothingOnSQLite(t *testing.T) {
	discarded := false
	report, err := simulate.Run(t.Context(), simulate.Config{
		Sessions: 20, Faults: 0.3, Latency: 5 * time.Millisecond, Limits: runtime.Limits{ToolTimeout: 100 * time.Millisecond},
		Store: func(ctx context.Context) (stores.Store, func() error, error) {
			store, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "simulation.db"))
			return store, func() error { discarded = true; return store.Close() }, err
		},
	})
	require.NoError(t, err)
	require.NoError(t, report.Err())
	assert.EqualValues(t, 60, report.Turns)
	assert.True(t, discarded)
}

func TestFaultsBreakNothingOnTheWire(t *testing.T) {
	report, err := simulate.Run(t.Context(), simulate.Config{
		Sessions: 20, Faults: 0.3, Wire: true, Limits: runtime.Limits{ToolTimeout: 100 * time.Millisecond},
	})
	require.NoError(t, err)
	require.NoError(t, report.Err())
	assert.EqualValues(t, 60, report.Turns)
	assert.Positive(t, report.ToolCalls)
	assert.Positive(t, report.Faults[simulate.FaultRateLimit])
	assert.Positive(t, report.Faults[simulate.FaultCutStream])
}

type source struct{ tool tools.Tool }

func (s source) Start(ctx context.Context, registry tools.Registry) error {
	return registry.Register(ctx, s.tool)
}

func (source) Close() error { return nil }

func TestNothingOfTheUsersIsUsedUnlessNamed(t *testing.T) {
	var forbidden, allowed, prepared atomic.Int64
	costly := models.Func(func(context.Context, *models.Request) (*models.Response, error) {
		forbidden.Add(1)
		return nil, errors.New("this costs money")
	})
	spend := func(context.Context) error { forbidden.Add(1); return nil }
	helper := runtime.Agent{Name: "helper", Model: costly, Window: 300, Tools: []string{"listed"}}
	production := memory.New()
	agents := []runtime.Agent{{Model: costly, Prepare: func(_ context.Context, step *runtime.Step) error {
		prepared.Add(1)
		step.Model = costly
		return nil
	}}}
	report := run(t, simulate.Config{
		Agents:  agents,
		Tools:   []tools.Tool{tool("listed", spend), tool("named", func(context.Context) error { allowed.Add(1); return nil }), runtime.AgentTool(helper)},
		Sources: func() ([]tools.Source, error) { return []tools.Source{source{tool("sourced", spend)}}, nil },
		Options: []runtime.Option{runtime.WithAgents(helper), runtime.WithTools(tool("optional", spend)), runtime.WithStore(production)},
		Real:    []string{"named"}, Faults: 0.1,
	})
	require.NoError(t, report.Err())
	assert.Zero(t, forbidden.Load())
	assert.Positive(t, allowed.Load())
	assert.Positive(t, prepared.Load())
	assert.IsType(t, costly, agents[0].Model, "the caller's slice is unchanged")
	usage, err := production.Usage(t.Context(), "", time.Time{})
	require.NoError(t, err)
	assert.Zero(t, usage)
}

func TestAToolThatIsOnlyRealRunsOncePerCall(t *testing.T) {
	var runs atomic.Int64
	key := tools.NewKey[[]int64]("runs")
	count := tool("count", func(ctx context.Context) error { return tools.Append(ctx, key, runs.Add(1)) })
	report := run(t, simulate.Config{Tools: []tools.Tool{count}, Real: []string{"count"}})
	require.NoError(t, report.Err())
	assert.Equal(t, report.ToolCalls, runs.Load())
}

func TestAPureToolSeesTheSameCallWhenItRunsAgain(t *testing.T) {
	key := tools.NewKey[[]tools.CallInfo]("calls")
	note := tool("note", func(ctx context.Context) error { return tools.Append(ctx, key, tools.CallFrom(ctx)) })
	require.NoError(t, run(t, simulate.Config{Tools: []tools.Tool{note}, Pure: []string{"note"}}).Err())
}

func TestAFakeKeepsItsToolsSpec(t *testing.T) {
	report := run(t, simulate.Config{Faults: 0.2, Tools: []tools.Tool{
		tool("guarded", nothing, tools.NeedsApproval()),
		tool("hasty", nothing, tools.Timeout(time.Millisecond)),
		tool("picky", nothing, tools.Check(func(context.Context, struct{}) error { return errors.New("never") })),
	}})
	require.NoError(t, report.Err())
	assert.Positive(t, report.CallErrors[messages.CodePermissionDenied])
	assert.Greater(t, report.CallErrors[messages.CodeTimeout], report.Faults[simulate.FaultHang])
	assert.Greater(t, report.CallErrors[messages.CodeInvalidArguments], report.Faults[simulate.FaultBadArguments])
}

func TestUsersWhoLeaveMeasureTheSameAsThoseWhoWait(t *testing.T) {
	waiting, leaving := run(t, simulate.Config{}), run(t, simulate.WithMaxWaiting(simulate.Config{}, 1))
	require.NoError(t, leaving.Err())
	assert.Equal(t, waiting.ToolCalls, leaving.ToolCalls)
	assert.Equal(t, waiting.Latency, leaving.Latency)
	assert.Less(t, leaving.FirstText.Count, waiting.FirstText.Count)
}

func TestWithARateArrivalsDoNotWaitForAnswers(t *testing.T) {
	report := run(t, simulate.Config{Rate: 10, Duration: 5050 * time.Millisecond, Turns: 1, Latency: time.Minute})
	require.NoError(t, report.Err())
	assert.EqualValues(t, 51, report.Sessions)
	assert.EqualValues(t, 51, report.PeakConcurrentTurns)
	assert.LessOrEqual(t, len(report.Timeline), 300)
	assert.InDelta(t, report.Seconds, report.Timeline[len(report.Timeline)-1].Seconds, 0.001)
}

func TestWaitingForRoomCountsAsTheRuntimesLatency(t *testing.T) {
	report := run(t, simulate.Config{Rate: 100, Turns: 1, Tools: []tools.Tool{tool("write", nothing)}, Limits: runtime.Limits{ResidentSessions: 1}})
	require.NoError(t, report.Err())
	assert.Greater(t, report.RuntimeShare, 0.8)
	assert.InEpsilon(t, 1000*report.Seconds, report.Latency.Max, 0.05)
}

func TestWithADurationEndedSessionsAreReplacedAndDeleted(t *testing.T) {
	store := memory.New()
	report := run(t, simulate.Config{Sessions: 5, Duration: time.Minute, Idle: 7, Store: opening(store)})
	require.NoError(t, report.Err())
	assert.Greater(t, report.Sessions, int64(20))
	assert.EqualValues(t, 5, report.PeakConcurrentTurns)
	left, err := store.List(t.Context(), stores.Query{Limit: 100})
	require.NoError(t, err)
	assert.Len(t, left, 7, "only the idle sessions")
}

func TestAnInterruptedRunStillReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		var last simulate.Progress
		report, err := simulate.Run(ctx, simulate.WithMaxWaiting(simulate.Config{
			Sessions: 20, Turns: 100, Latency: time.Second, Faults: 0.2, Progress: func(now simulate.Progress) { last = now },
		}, 10))
		require.NoError(t, err)
		require.NoError(t, report.Err())
		assert.True(t, report.Interrupted)
		assert.Less(t, report.Seconds, 22.0)
		assert.Positive(t, report.Turns)
		assert.Equal(t, report.Turns, last.Turns)
		assert.InDelta(t, float64(report.Turns)/2000, last.Done, 1e-9)
	})
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for want, config := range map[string]simulate.Config{
		"sessions: want 0 to 1000000, got -1": {Sessions: -1},
		"faults: want 0 to 1, got 5":          {Faults: 5},
		"rate: want 0 to 100000, got NaN":     {Rate: math.NaN()},
		"duration: want 0 or more, got -1s":   {Duration: -time.Second},
		"invariant 1: want a Name":            {Invariants: []simulate.Invariant{{}}},
		`no tool is named "calc"; want one`:   {Real: []string{"calc"}},
		"want a JSON object":                  {Arguments: map[string][]json.RawMessage{"calculator": {json.RawMessage("1")}}},
		"no such tool is registered":          {Agents: []runtime.Agent{{Approve: []string{"missing"}}}},
		"opening a throwaway store: no disk": {
			Store: func(context.Context) (stores.Store, func() error, error) { return nil, nil, fmt.Errorf("no disk") },
		},
	} {
		report, err := simulate.Run(t.Context(), config)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, report)
	}
}
