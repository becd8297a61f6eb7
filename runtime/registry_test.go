package runtime_test

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestRegistryChangeShowsInTheVeryNextRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := scripted.New(calls("old"), calls("old", "new"), scripted.Text("ok"))
		rt := start(t, runtime.Agent{Model: model}, runtime.WithTools(noter("old", time.Second)))
		turn := sendAside(t.Context(), rt.Session("s"), "go")

		require.NoError(t, rt.Register(t.Context(), noter("new", 0)))
		require.NoError(t, rt.Unregister(t.Context(), "old"))

		assert.Equal(t, []messages.Code{"", "unknown_tool", ""}, codes((<-turn).Reply))
		assert.Equal(t, []string{"new"}, offered(model.Requests()[1]))
	})
}

func TestBadRegistrationLeavesTheOtherToolsWorking(t *testing.T) {
	ctx, rt := t.Context(), start(t, runtime.Agent{Model: echo(0)}, runtime.WithTools(noter("b", 0), noter("a", 0)))
	require.ErrorIs(t, rt.Register(ctx, noter("a", 0)), runtime.ErrDuplicate)
	require.ErrorIs(t, rt.Register(ctx, tools.Raw("bad", "", raw(`{"type": 7}`), nil)), runtime.ErrInvalid)
	require.ErrorIs(t, rt.Register(ctx, nil), runtime.ErrInvalid)
	require.ErrorIs(t, rt.Replace(ctx, noter("c", 0)), runtime.ErrUnknownTool)
	require.ErrorIs(t, rt.Unregister(ctx, "c"), runtime.ErrUnknownTool)

	listed, err := rt.Tools(ctx)
	require.NoError(t, err)
	require.Len(t, listed, 2)
	assert.Equal(t, "a", listed[0].Name)
	result, err := rt.Call(ctx, "a", nil)
	require.NoError(t, err)
	assert.Equal(t, "a", result.Text())
}

func TestToolThatIsNotOnOfferCannotBeCalled(t *testing.T) {
	verified := tools.NewKey[bool]("verified")
	model := scripted.New(calls("refund", "hidden", "verify"), calls("refund"), scripted.Text("ok"))
	agent := runtime.Agent{Model: model, Tools: []string{"verify", "ref*"}, Prepare: func(_ context.Context, step *runtime.Step) error {
		step.Instructions, step.Tools = "for "+step.User, append(step.Tools, "hidden")
		ok, err := verified.In(step.State)
		if !ok {
			step.Hide("refund")
		}
		return err
	}}
	verify := action("verify", func(ctx context.Context) error { return verified.Set(ctx, true) })
	session := start(t, agent, runtime.WithTools(verify, noter("refund", 0), noter("hidden", 0))).Session("s")

	reply := send(t, session, "go", runtime.AsUser("ada"))

	assert.Equal(t, []messages.Code{"unknown_tool", "unknown_tool", "", ""}, codes(reply))
	assert.Equal(t, []string{"verify"}, offered(model.Requests()[0]))
	assert.Equal(t, []string{"refund", "verify"}, offered(model.Requests()[1]))
	assert.Equal(t, "for ada", model.Requests()[0].Instructions)
}

func TestDirectCallKeepsToTimeoutsAndSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := start(t, runtime.Agent{Model: echo(0)}, runtime.WithTools(stuck(t, "a", tools.MaxConcurrent(1))))
		for _, want := range []string{"may have run", "did not run"} {
			result, err := rt.Call(t.Context(), "a", nil)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, messages.CodeTimeout, result.Error.Code)
			assert.Contains(t, result.Text(), want)
		}
	})
}

func TestToolCanUseTheRuntimeAsItsTenant(t *testing.T) {
	model := scripted.Func(func(request *models.Request) scripted.Step {
		if request.Last().Text() == "go" {
			return calls("outer")
		}
		return scripted.Text(request.Session.Tenant)
	})
	var rt *runtime.Runtime
	outer := action("outer", func(ctx context.Context) error {
		assert.NoError(t, rt.Register(ctx, noter("inner", 0)))
		_, err := rt.Call(ctx, "inner", nil)
		assert.NoError(t, err)
		_, err = rt.Call(ctx, "spoiler", nil)
		assert.Error(t, err)
		reply, err := rt.Session("other").Send(ctx, "who")
		assert.NoError(t, err)
		assert.Equal(t, "acme", reply.Text)
		_, err = rt.Tenant("rival").Session("s").History(ctx)
		assert.ErrorIs(t, err, runtime.ErrDenied)
		return tools.Append(ctx, notes, "outer")
	})
	spoiler := action("spoiler", func(ctx context.Context) error { return cmp.Or(notes.Delete(ctx), errors.New("no")) })
	rt = start(t, runtime.Agent{Model: model}, runtime.WithTools(outer, spoiler))
	session := rt.Tenant("acme").Session("s")

	send(t, session, "go")

	assert.Equal(t, []string{"inner", "outer"}, stateOf(t, session, notes))
	for _, stranger := range []runtime.Tenant{rt.Tenant(""), rt.Tenant("rival")} {
		_, err := stranger.Call(t.Context(), "inner", nil)
		require.ErrorIs(t, err, runtime.ErrUnknownTool)
		_, err = stranger.Session("s").Info(t.Context())
		require.ErrorIs(t, err, runtime.ErrNotFound)
		stats, err := stranger.Stats(t.Context())
		require.NoError(t, err)
		assert.Empty(t, stats.Turns)
	}
}

func TestSendingToAWaitingSessionIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rt *runtime.Runtime
		refusals := make(chan error, 2)
		next := map[string]string{"self": "self", "a": "b", "b": "c", "c": "a"}
		relay := action("relay", func(ctx context.Context) error {
			_, err := rt.Session(next[tools.CallFrom(ctx).Session]).Send(ctx, "go")
			if err != nil {
				refusals <- err
			}
			return nil
		})
		rt = start(t, runtime.Agent{Model: callsThenAnswers(calls("relay"))}, runtime.WithTools(relay))
		began := time.Now()
		for _, id := range []string{"self", "a"} {
			send(t, rt.Session(id), "go")
			require.ErrorIs(t, <-refusals, runtime.ErrCycle)
		}
		assert.Zero(t, time.Since(began))
	})
}
