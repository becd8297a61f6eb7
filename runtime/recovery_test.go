package runtime_test

import (
	"context"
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
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

// crashScenario is a turn with parallel calls, an approval and a sub-agent, and
// a second message queued behind it.
type crashScenario struct {
	t       *testing.T
	effects effects
	// acknowledged holds what a caller has been told is stored.
	acknowledged []string
}

func (c *crashScenario) start(store stores.Store) *runtime.Runtime {
	model := scripted.Func(func(request *models.Request) scripted.Step {
		switch request.Last().Text() {
		case "first":
			return scripted.Calls(scripted.Call("slow", "{}"), scripted.Call("repeatable", "{}"), scripted.Call("quick", "{}"),
				scripted.Call("helper", `{"task": "help"}`), scripted.Call("refund", "{}"), scripted.Call("ordered", "{}"))
		case "help":
			return calls("inner")
		default:
			return scripted.Text("done").After(time.Second)
		}
	})
	helper := runtime.Agent{Name: "helper", Model: model}
	return start(c.t, runtime.Agent{Model: model}, runtime.WithStore(store), runtime.WithAgents(helper), runtime.WithTools(
		c.effects.tool("slow", 3*time.Second), c.effects.tool("repeatable", 5*time.Second, tools.Idempotent()), c.effects.tool("quick", 0),
		c.effects.tool("refund", time.Second, tools.NeedsApproval()), c.effects.tool("ordered", time.Second, tools.Sequential()),
		c.effects.tool("inner", 2*time.Second, tools.NeedsApproval()), runtime.AgentTool(helper)))
}

// play acts as a client that can safely start over.
func (c *crashScenario) play(session runtime.Session) (reply runtime.Reply, err error) {
	ctx := c.t.Context()
	var turns []int64
	for _, text := range []string{"first", "second"} {
		if reply, err = session.Start(ctx, text, runtime.IdempotencyKey(text)); err != nil {
			return reply, err
		}
		turns, c.acknowledged = append(turns, reply.Turn), append(c.acknowledged, text)
	}
	for {
		if reply, err = session.Wait(ctx, turns[1]); err != nil {
			return reply, err
		}
		if reply.Status == messages.StatusDone {
			return session.Wait(ctx, turns[0])
		}
		if err := session.Approve(ctx, reply.Pending[0].ID); err != nil {
			return reply, err
		}
	}
}

func TestCrashAroundEveryWriteKeepsEveryGuarantee(t *testing.T) {
	unknown, writes := 0, int64(0)
	for crashed := true; crashed; {
		writes++
		for _, first := range []*faultyStore{{cutBefore: writes}, {cutAfter: writes}} {
			synctest.Test(t, func(t *testing.T) {
				scenario, shared := &crashScenario{t: t}, memory.New()
				first.Store = shared
				dying := scenario.start(first)
				_, _ = scenario.play(dying.Session("s"))
				crashed = first.cut.Swap(true)
				_ = dying.Close(ended())

				time.Sleep(7 * time.Second)
				rt := scenario.start(shared)
				require.NoError(t, rt.Resume(t.Context()))
				stored, err := shared.Read(t.Context(), messages.SessionID{ID: "s"}, 0, 1000)
				require.NoError(t, err)
				for _, text := range scenario.acknowledged {
					assert.True(t, slices.ContainsFunc(stored, func(record messages.Record) bool {
						accepted, ok := record.Fact.(messages.Accepted)
						return ok && accepted.Message.Text() == text
					}), "the message %q was acknowledged and lost", text)
				}
				reply, err := scenario.play(rt.Session("s"))
				require.NoError(t, err, "write %d", writes)
				unknown += scenario.check(rt.Session("s"), reply)
			})
		}
	}
	assert.Greater(t, writes, int64(15))
	assert.Positive(t, unknown)
}

func (c *crashScenario) check(session runtime.Session, reply runtime.Reply) (unknown int) {
	t := c.t
	require.Len(t, reply.Calls, 6)
	var committed []string
	for i, code := range codes(reply) {
		name := reply.Calls[i].Name
		runs, keys := c.effects.of(name)
		switch {
		case name == "helper":
			runs, _ = c.effects.of("inner")
			assert.LessOrEqual(t, runs, 1)
			assert.Empty(t, code)
			continue
		case name == "repeatable":
			assert.Empty(t, code)
			assert.Equal(t, 1, keys, "every attempt has the same key")
		case code == "":
			assert.Equal(t, 1, runs, name)
		default:
			assert.Equal(t, messages.CodeOutcomeUnknown, code)
			assert.LessOrEqual(t, runs, 1, name)
			unknown++
			continue
		}
		committed = append(committed, name)
	}
	assert.Equal(t, committed, stateOf(t, session, notes))
	history := texts(t, session)
	assert.Equal(t, []string{"done", "second", "done"}, history[8:])
	return unknown
}

func TestNewMessageFirstFinishesTheInheritedTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, agent := runtime.WithStore(memory.New()), runtime.Agent{Model: echo(time.Second)}
		// A clean stop is no crash, however often it happens.
		for range 6 {
			rt := start(t, agent, shared)
			waiting := sendAside(t.Context(), rt.Session("s"), "1", runtime.IdempotencyKey("k"))
			require.ErrorIs(t, rt.Close(ended()), context.Canceled)
			require.ErrorIs(t, (<-waiting).err, runtime.ErrClosed)
		}
		session := start(t, agent, shared).Session("s")
		send(t, session, "2")
		assert.Equal(t, []string{"1", "re: 1", "2", "re: 2"}, texts(t, session))
	})
}

func TestTurnThatKeepsCrashingIsFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, crashes := memory.New(), 0
		for {
			store := &faultyStore{Store: shared}
			fatal := action("fatal", func(context.Context) error { store.cut.Store(true); return nil }, tools.Idempotent())
			rt := start(t, runtime.Agent{Model: callsThenAnswers(calls("fatal"))}, runtime.WithStore(store), runtime.WithTools(fatal))
			reply, err := rt.Session("s").Send(t.Context(), "go", runtime.IdempotencyKey("k"))
			if !errors.Is(err, runtime.ErrStore) {
				require.ErrorIs(t, err, runtime.ErrCrashLoop)
				assert.Equal(t, []messages.Code{"outcome_unknown"}, codes(reply))
				break
			}
			crashes++
			time.Sleep(7 * time.Second)
		}
		assert.Equal(t, 4, crashes)
	})
}

func TestSessionWorksAgainWhenTheStoreDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &faultyStore{Store: memory.New(), cutBefore: 2}
		session := start(t, runtime.Agent{Model: echo(0)}, runtime.WithStore(store), runtime.WithAutoResume()).Session("s")
		_, err := session.Send(t.Context(), "accepted")
		require.ErrorIs(t, err, runtime.ErrStore)
		require.ErrorIs(t, err, errDisk)
		_, err = session.Start(t.Context(), "refused")
		require.ErrorIs(t, err, runtime.ErrStore)

		store.cut.Store(false)
		time.Sleep(3 * time.Second)
		assert.Equal(t, []string{"accepted", "re: accepted"}, texts(t, session))
		assert.Equal(t, "re: again", send(t, session, "again").Text)
	})
}

func TestFullStoreRefusesWritesUntilASessionIsDeleted(t *testing.T) {
	rt := start(t, runtime.Agent{Model: echo(0)}, runtime.WithStore(memory.New(memory.WithLimit(10_000))))
	_, err := rt.Session("large").Send(t.Context(), strings.Repeat("a", 6000))
	require.ErrorIs(t, err, runtime.ErrStore)
	require.ErrorIs(t, err, stores.ErrFull)
	require.NoError(t, rt.Session("large").Delete(t.Context()))
	assert.NotEmpty(t, send(t, rt.Session("small"), strings.Repeat("a", 3000)).Text)
}

func TestCorruptSessionHarmsNoOtherAndCanBeDeleted(t *testing.T) {
	ctx, store := t.Context(), memory.New()
	lease := stores.Lease{Session: messages.SessionID{ID: "bad"}, Owner: "gone", Fence: 1}
	_, err := store.Acquire(ctx, lease)
	require.NoError(t, err)
	require.NoError(t, store.Append(ctx, stores.Batch{
		Lease: lease, Status: messages.StatusRunning, Records: []messages.Record{{Seq: 1, Turn: 7, Fact: messages.TurnStarted{}}},
	}))
	rt := start(t, runtime.Agent{Model: echo(0)}, runtime.WithStore(store))

	require.ErrorIs(t, rt.Resume(ctx), runtime.ErrCorrupt)
	_, err = rt.Session("bad").Send(ctx, "hi")
	require.ErrorIs(t, err, runtime.ErrCorrupt)
	_, err = rt.Session("bad").History(ctx)
	require.ErrorIs(t, err, runtime.ErrCorrupt)
	assert.Equal(t, "re: hi", send(t, rt.Session("good"), "hi").Text)
	require.NoError(t, rt.Session("bad").Delete(ctx))
	assert.Equal(t, "re: hi", send(t, rt.Session("bad"), "hi").Text)
}
