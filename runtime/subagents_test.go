package runtime_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestSubAgentIsNoWayRoundApproval(t *testing.T) {
	var ran effects
	middle := runtime.Agent{Name: "middle", Model: callsThenAnswers(scripted.Calls(task("helper", "refund")))}
	lead := runtime.Agent{Model: callsThenAnswers(scripted.Calls(task("middle", "go"))), Approve: []string{"ref*"}}
	rt := team(t, lead, runtime.WithAgents(middle), runtime.WithTools(runtime.AgentTool(middle), ran.tool("refund", 0)))
	session := rt.Session("s")

	asked := send(t, session, "go")
	runs, _ := ran.of("refund")
	assert.Zero(t, runs)
	require.Len(t, asked.Pending, 1)

	require.NoError(t, session.Approve(t.Context(), asked.Pending[0].ID))
	assert.Equal(t, "done", wait(t, session, 0).Text)
	runs, _ = ran.of("refund")
	assert.Equal(t, 1, runs)
}

func TestHandOffIsNoWayRoundApproval(t *testing.T) {
	var ran effects
	store := memory.New()
	open := func() *runtime.Runtime {
		billing := runtime.Agent{Name: "billing", Model: scripted.New(scripted.Text("hello"), calls("refund"))}
		front := runtime.Agent{Model: scripted.New(calls("hand_off_to_billing")), Approve: []string{"refund"}}
		return start(t, front, runtime.WithStore(store), runtime.WithAgents(billing),
			runtime.WithTools(runtime.HandOffTool(billing), ran.tool("refund", 0)))
	}
	rt := open()
	send(t, rt.Session("s"), strings.Repeat("long enough for a checkpoint ", 10_000))
	require.NoError(t, rt.Close(t.Context()))

	session := open().Session("s")
	send(t, session, "hello again")
	assert.Len(t, send(t, session, "refund me").Pending, 1)
	runs, _ := ran.of("refund")
	assert.Zero(t, runs)
}

func TestApprovedSubAgentCannotWaitForItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rt *runtime.Runtime
		refused := make(chan error, 1)
		back := action("back", func(ctx context.Context) error {
			_, err := rt.Session("s").Send(ctx, "hello")
			refused <- err
			return nil
		}, tools.NeedsApproval())
		rt = team(t, runtime.Agent{Model: callsThenAnswers(scripted.Calls(task("helper", "back")))}, runtime.WithTools(back))
		asked := send(t, rt.Session("s"), "go")
		require.NoError(t, rt.Session("s").Approve(t.Context(), asked.Pending[0].ID))
		require.ErrorIs(t, <-refused, runtime.ErrCycle)
	})
}

func TestDeleteTakesASubAgentThatIsNotStoredYet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran effects
		store := &faultyStore{Store: memory.New(), latency: time.Second}
		rt := team(t, runtime.Agent{Model: callsThenAnswers(scripted.Calls(task("helper", "refund")))},
			runtime.WithStore(store), runtime.WithTools(ran.tool("refund", 0)))
		sendAside(t.Context(), rt.Session("s"), "go")
		time.Sleep(3500 * time.Millisecond) // three writes by the parent, and half of the child's first
		require.EqualValues(t, 2, rt.Stats().ResidentSessions)

		require.NoError(t, rt.Session("s").Delete(t.Context()))
		time.Sleep(time.Minute)

		runs, _ := ran.of("refund")
		assert.Zero(t, runs)
		left, err := store.List(t.Context(), stores.Query{Parent: "s", Limit: 1})
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestDeletingAParentStartsNoQueuedTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lead := scripted.New(scripted.Calls(task("helper", "a")), calls("a"))
		session := team(t, runtime.Agent{Model: lead}, runtime.WithTools(noter("a", 0, tools.NeedsApproval()))).Session("s")
		require.Equal(t, messages.StatusAwaitingApproval, send(t, session, "go").Status)
		require.True(t, send(t, session, "next").Queued)

		require.NoError(t, session.Delete(t.Context()))
		synctest.Wait()
		assert.Len(t, lead.Requests(), 1)
	})
}

func TestSubAgentStartsWhenTheWaitingRoomIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lead := runtime.Agent{Model: callsThenAnswers(scripted.Calls(task("helper", "a")).After(time.Second))}
		rt := team(t, lead, runtime.WithTools(noter("a", 0)), runtime.WithLimits(runtime.Limits{ResidentSessions: 1, WaitingCommands: 1}))
		first, second := sendAside(t.Context(), rt.Session("first"), "go"), sendAside(t.Context(), rt.Session("second"), "go")
		assert.Equal(t, []messages.Code{""}, codes((<-first).Reply))
		require.NoError(t, (<-second).err)
	})
}
