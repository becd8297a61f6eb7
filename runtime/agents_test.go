package runtime_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

func task(agent, text string) messages.Call { return scripted.Call(agent, `{"task": "`+text+`"}`) }

// team returns a runtime whose lead plays the steps, and whose helper calls the
// tool that its task names.
func team(t *testing.T, lead runtime.Agent, options ...runtime.Option) *runtime.Runtime {
	t.Helper()
	helper := runtime.Agent{Name: "helper", Model: scripted.Func(func(request *models.Request) scripted.Step {
		step := scripted.Text("helped: " + request.Last().Text())
		if request.Last().Role == messages.RoleUser {
			step = calls(request.Last().Text())
		}
		return step.WithUsage(messages.Usage{Input: 10})
	})}
	return start(t, lead, append(options, runtime.WithAgents(helper), runtime.WithTools(runtime.AgentTool(helper)))...)
}

func TestSubAgentsRunInParallelAndReportUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lead := scripted.New(scripted.Calls(task("helper", "a"), task("helper", "a")), scripted.Text("ok"))
		rt := team(t, runtime.Agent{Model: lead}, runtime.WithTools(noter("a", time.Second)), runtime.WithLimits(runtime.Limits{ResidentSessions: 1}))
		session, began := rt.Session("s"), time.Now()
		var children []runtime.Session
		var reply *runtime.Reply
		childCalls := 0
		for event, err := range session.Stream(t.Context(), "go") {
			require.NoError(t, err)
			switch reply = event.Reply; {
			case event.Type == messages.EventCallDelegated:
				children = append(children, rt.Session(event.Session))
			case event.Type == messages.EventChild && event.Child.Type == messages.EventCallFinished:
				childCalls++
			}
		}
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, "helped: a", reply.Calls[1].Output)
		assert.Equal(t, 2, childCalls)
		assert.EqualValues(t, 40, reply.Usage.Total)
		charged, err := rt.Tenant("").Usage(t.Context(), time.Time{})
		require.NoError(t, err)
		assert.EqualValues(t, 40, charged.Total)

		assert.Equal(t, []string{"a"}, stateOf(t, children[0], notes))
		require.NoError(t, session.Delete(t.Context()))
		for _, child := range children {
			_, err := child.Info(t.Context())
			require.ErrorIs(t, err, runtime.ErrNotFound)
		}
	})
}

func TestSubAgentsApprovalsPassUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lead := scripted.New(scripted.Calls(task("helper", "a"), task("helper", "a")), scripted.Text("ok"))
		rt := team(t, runtime.Agent{Model: lead}, runtime.WithTools(noter("a", 0, tools.NeedsApproval())))
		session := rt.Session("s")
		asked := send(t, session, "go")
		require.Len(t, asked.Pending, 2)
		assert.Equal(t, "a", asked.Pending[0].Name)
		time.Sleep(time.Hour)
		assert.Zero(t, rt.Stats().ResidentSessions)

		require.NoError(t, session.Approve(t.Context(), asked.Pending[0].ID))
		require.NoError(t, session.Deny(t.Context(), asked.Pending[1].ID, "no"))

		reply := wait(t, session, 0)
		assert.Equal(t, "helped: a", reply.Calls[0].Output)
		assert.Contains(t, reply.Calls[1].Output, "permission_denied")
		assert.EqualValues(t, 40, reply.Usage.Total)
	})
}

func TestSubAgentsStopWithTheirParent(t *testing.T) {
	for want, budget := range map[error]runtime.Budget{runtime.ErrCancelled: {}, runtime.ErrBudget: {TurnTokens: 10}} {
		synctest.Test(t, func(t *testing.T) {
			lead := runtime.Agent{Model: scripted.New(scripted.Calls(task("helper", "a"))), Budget: budget}
			rt := team(t, lead, runtime.WithTools(noter("a", time.Hour)))
			turn := sendAside(t.Context(), rt.Session("s"), "go")
			require.NoError(t, rt.Session("s").Cancel(t.Context()))
			require.ErrorIs(t, (<-turn).err, want)
			synctest.Wait()
			assert.Zero(t, rt.Stats().RunningTurns)
			assert.Empty(t, rt.Stats().RunningCalls)
		})
	}
}

func TestSubAgentsHaveADepthLimit(t *testing.T) {
	agent := runtime.Agent{Name: "self", Tools: []string{"self"}, Model: callsThenAnswers(scripted.Calls(task("self", "deeper")))}
	rt := start(t, agent, runtime.WithTools(runtime.AgentTool(agent)))
	send(t, rt.Session("s"), "go")
	assert.Equal(t, map[messages.Code]int64{"": 4, "unavailable": 1}, rt.Stats().Calls)
}

func TestHandOffChangesAgentAndModelForGood(t *testing.T) {
	billing := runtime.Agent{Name: "billing", Model: echo(0)}
	rt := start(t, runtime.Agent{Model: scripted.New(calls("hand_off_to_billing"), scripted.Text("back"))},
		runtime.WithAgents(billing), runtime.WithTools(runtime.HandOffTool(billing)))
	session := rt.Session("s")
	assert.Contains(t, send(t, session, "go").Text, "re: The billing agent")
	assert.Equal(t, "re: more", send(t, session, "more").Text)
	assert.Equal(t, "billing", stateOf(t, session, runtime.CurrentAgent))
	assert.Equal(t, "back", send(t, session, "go", runtime.ToAgent("assistant")).Text)
}

func TestBudgetsEndATurnWithATypedError(t *testing.T) {
	for name, test := range map[string]struct {
		budget runtime.Budget
		tenant int64
		calls  int
	}{
		"turn tokens":    {budget: runtime.Budget{TurnTokens: 25}, calls: 3},
		"session tokens": {budget: runtime.Budget{SessionTokens: 15}, calls: 2},
		"calls":          {budget: runtime.Budget{TurnCalls: 4}, calls: 4},
		"time":           {budget: runtime.Budget{TurnTime: 5500 * time.Millisecond}, calls: 5},
		"tenant tokens":  {tenant: 60, calls: 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			model := scripted.Func(func(*models.Request) scripted.Step { return calls("a").WithUsage(messages.Usage{Output: 10}) })
			rt := start(t, runtime.Agent{Model: model, Budget: test.budget}, runtime.WithTools(noter("a", time.Second)),
				runtime.WithTenantBudget(func(string) runtime.TenantBudget { return runtime.TenantBudget{Tokens: test.tenant, Per: runtime.Day} }))
			for _, id := range []string{"today", "tomorrow"} {
				_, err := rt.Session(id).Send(t.Context(), "go")
				require.ErrorIs(t, err, runtime.ErrBudget, name)
				assert.Len(t, stateOf(t, rt.Session(id), notes), test.calls, name)
				if test.tenant > 0 && id == "today" {
					time.Sleep(24 * time.Hour)
				}
			}
		})
	}
}

func TestWaitingForApprovalUsesNoTimeBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := runtime.Agent{Model: callsThenAnswers(calls("a")), Budget: runtime.Budget{TurnTime: time.Minute}, Approve: []string{"a"}}
		session := start(t, agent, runtime.WithTools(noter("a", time.Second))).Session("s")
		asked := send(t, session, "go")
		time.Sleep(time.Hour)
		require.NoError(t, session.Approve(t.Context(), asked.Pending[0].ID))
		assert.Equal(t, "done", wait(t, session, 0).Text)
	})
}

func TestAskReturnsAValidatedValue(t *testing.T) {
	type verdict struct {
		Days int `json:"days" jsonschema:"minimum=1"`
	}
	session, model := scriptedSession(t, nil, append(
		[]scripted.Step{scripted.Text("three"), scripted.Text(`{"days": 0}`), scripted.Text("Here:\n```json\n{\"days\": 3}\n```")},
		slices.Repeat([]scripted.Step{scripted.Text("{}")}, 4)...)...)

	value, _, err := runtime.Ask[verdict](t.Context(), session, "how long?")
	require.NoError(t, err)
	assert.Equal(t, verdict{Days: 3}, value)
	assert.Contains(t, model.Requests()[0].Last().Text(), `"minimum":1`)
	assert.Contains(t, model.Requests()[2].Last().Text(), "days")

	_, _, err = runtime.Ask[[]string](t.Context(), session, "which?")
	require.ErrorIs(t, err, runtime.ErrInvalidAnswer)
}

func TestACallBudgetNeverDiscardsAnAnswerAfterAHandOff(t *testing.T) {
	thrifty := runtime.Agent{Name: "thrifty", Model: echo(0), Budget: runtime.Budget{TurnCalls: 1}}
	rt := start(t, runtime.Agent{Model: scripted.New(calls("note", "hand_off_to_thrifty"))},
		runtime.WithAgents(thrifty), runtime.WithTools(noter("note", 0), runtime.HandOffTool(thrifty)))
	assert.Equal(t, messages.StatusDone, send(t, rt.Session("s"), "go").Status)
}

func TestTimeBetweenProcessesUsesNoTimeBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := runtime.Agent{Model: callsThenAnswers(calls("a", "slow")), Budget: runtime.Budget{TurnTime: time.Minute}, Approve: []string{"a"}}
		options := []runtime.Option{runtime.WithStore(memory.New()), runtime.WithTools(noter("a", time.Second), noter("slow", time.Hour))}
		first := start(t, agent, options...)
		_, err := first.Session("s").Start(t.Context(), "go")
		require.NoError(t, err)
		synctest.Wait()
		require.Error(t, first.Close(ended()))
		time.Sleep(time.Hour)

		session := start(t, agent, options...).Session("s")
		info, err := session.Info(t.Context())
		require.NoError(t, err)
		require.NoError(t, session.Approve(t.Context(), info.Pending[0].ID))
		assert.Equal(t, []messages.Code{"", "outcome_unknown"}, codes(wait(t, session, 0)))
	})
}

func TestSteeringForAnotherAgentGetsItsOwnTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := start(t, runtime.Agent{Model: scripted.New(calls("a"), scripted.Text("ok"))},
			runtime.WithAgents(runtime.Agent{Name: "billing", Model: echo(0)}), runtime.WithTools(noter("a", time.Second))).Session("s")
		sendAside(t.Context(), session, "go")
		assert.Equal(t, "re: invoice", send(t, session, "invoice", runtime.Steer(), runtime.ToAgent("billing")).Text)
	})
}

// silentUsage never answers a question about usage.
type silentUsage struct{ stores.Store }

func (silentUsage) Usage(ctx context.Context, _ string, _ time.Time) (messages.Usage, error) {
	return messages.Usage{}, sleep(ctx, time.Hour)
}

func TestTenantBudgetKeepsToTheStoreTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := start(t, runtime.Agent{Model: echo(0)}, runtime.WithStore(silentUsage{memory.New()}),
			runtime.WithTenantBudget(func(string) runtime.TenantBudget { return runtime.TenantBudget{Tokens: 1} }))
		_, err := rt.Session("s").Send(t.Context(), "go")
		require.ErrorIs(t, err, runtime.ErrStore)
	})
}
