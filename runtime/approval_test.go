package runtime_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestApprovalsSuspendOnlyTheirOwnCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := scripted.New(calls("a", "free", "later", "b"), scripted.Text("ok"), scripted.Text("next"))
		rt := start(t, runtime.Agent{Model: model, Approve: []string{"b"}}, runtime.WithTools(
			noter("a", 0, tools.NeedsApproval()), noter("b", 0), noter("free", time.Second), noter("later", 0, tools.Sequential())))
		session := rt.Session("s")

		asked := send(t, session, "go")
		assert.Equal(t, messages.StatusAwaitingApproval, asked.Status)
		require.Len(t, asked.Pending, 2)
		assert.Equal(t, []string{"free"}, stateOf(t, session, notes))
		behind := send(t, session, "hello?")
		assert.True(t, behind.Queued)
		assert.Equal(t, asked.Pending, behind.Pending)

		time.Sleep(2 * time.Hour)
		assert.Zero(t, rt.Stats().ResidentSessions)
		a, b := asked.Pending[0].ID, asked.Pending[1].ID
		require.NoError(t, session.Deny(t.Context(), b, "too dear"))
		assert.Equal(t, asked.Pending[:1], wait(t, session, asked.Turn).Pending)
		require.NoError(t, session.Approve(t.Context(), a))

		reply := wait(t, session, asked.Turn)
		assert.Equal(t, []messages.Code{"", "", "", "permission_denied"}, codes(reply))
		assert.Contains(t, model.Requests()[1].Last().Text(), "too dear")
		assert.Equal(t, "next", wait(t, session, behind.Turn).Text)

		require.NoError(t, session.Approve(t.Context(), a))
		require.ErrorIs(t, session.Approve(t.Context(), b), runtime.ErrNotPending)
		require.ErrorIs(t, session.Approve(t.Context(), "unknown"), runtime.ErrNotPending)
		assert.Equal(t, []string{"free", "a", "later"}, stateOf(t, session, notes))
	})
}

type payment struct {
	Amount int `json:"amount"`
}

func payTool(paid *atomic.Int64) tools.Tool {
	return tools.New("pay", "Pays", func(_ context.Context, in payment) (int64, error) { return paid.Add(int64(in.Amount)), nil },
		tools.NeedsApprovalIf(func(_ context.Context, in payment) bool { return in.Amount > 100 }))
}

func TestApprovalRuleSeesValidArguments(t *testing.T) {
	var paid atomic.Int64
	session, _ := scriptedSession(t, []tools.Tool{payTool(&paid)}, scripted.Calls(
		scripted.Call("pay", `{"amount": 5}`), scripted.Call("pay", `{"amount": 500}`), scripted.Call("pay", `{"amount": "lots"}`)), scripted.Text("ok"))

	asked := watch(t, session.Stream(t.Context(), "go")).reply
	require.Len(t, asked.Pending, 1)
	assert.JSONEq(t, `{"amount":500}`, string(asked.Pending[0].Arguments))
	assert.EqualValues(t, 5, paid.Load())

	require.NoError(t, session.Approve(t.Context(), asked.Pending[0].ID))
	rest := watch(t, session.StreamTurn(t.Context(), asked.Turn, asked.Cursor))
	assert.Equal(t, upTo(rest.reply.Cursor)[asked.Cursor:], rest.cursors)
	assert.Equal(t, []messages.Code{"", "", "invalid_arguments"}, codes(*rest.reply))
	assert.EqualValues(t, 505, paid.Load())
}

func TestDirectCallIsNoWayRoundApproval(t *testing.T) {
	var paid atomic.Int64
	rt := start(t, runtime.Agent{Model: echo(0)}, runtime.WithTools(payTool(&paid), noter("listed", 0)),
		runtime.WithAgents(runtime.Agent{Name: "careful", Model: echo(0), Approve: []string{"listed"}}))
	_, err := rt.Call(t.Context(), "listed", nil)
	require.ErrorIs(t, err, runtime.ErrDenied)
	_, err = rt.Call(t.Context(), "pay", raw(`{"amount": 500}`))
	require.ErrorIs(t, err, runtime.ErrDenied)
	_, err = rt.Call(t.Context(), "pay", raw(`{"amount": 5}`))
	require.NoError(t, err)
	assert.EqualValues(t, 5, paid.Load())
}

func TestCancelEndsASuspendedTurn(t *testing.T) {
	session, _ := scriptedSession(t, []tools.Tool{noter("a", 0, tools.NeedsApproval())}, calls("a"), scripted.Text("ok"))
	asked := send(t, session, "go")
	require.NoError(t, session.Cancel(t.Context()))
	require.ErrorIs(t, session.Approve(t.Context(), asked.Pending[0].ID), runtime.ErrNotPending)
	assert.Contains(t, texts(t, session)[2], "did not run")
	assert.Equal(t, "ok", send(t, session, "again").Text)
}
