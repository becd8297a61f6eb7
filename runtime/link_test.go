package runtime_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
)

// loopback is a link to no other runtime.
type loopback struct {
	actors.Router
	store stores.Store
}

func (l *loopback) Store() stores.Store             { return l.store }
func (l *loopback) Join(local *actors.System) error { l.Router = local; return nil }
func (l *loopback) Drain()                          {}
func (l *loopback) Close(context.Context) error     { return nil }

func TestLinkedRuntimeRefusesAnotherStore(t *testing.T) {
	_, err := runtime.New(runtime.Agent{Model: echo(0)}, runtime.WithStore(memory.New()), runtime.WithLink(&loopback{store: memory.New()}))
	require.ErrorIs(t, err, runtime.ErrInvalid)
}

func TestRepeatedCancelSparesTheNextTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &loopback{store: memory.New()}
		session := start(t, runtime.Agent{Model: echo(time.Minute)}, runtime.WithLink(link)).Session("s")
		first, second := sendAside(t.Context(), session, "one"), sendAside(t.Context(), session, "two")
		for range 2 {
			_, err := link.Do(t.Context(), messages.Command{Op: messages.OpCancel, Session: messages.SessionID{ID: "s"}, RequestID: "r"}, nil)
			require.NoError(t, err)
		}
		require.ErrorIs(t, (<-first).err, runtime.ErrCancelled)
		assert.Equal(t, "re: two", (<-second).Text)
	})
}

func TestRepeatedSendDoesNotReviveADeletedSession(t *testing.T) {
	link := &loopback{store: memory.New()}
	session := start(t, runtime.Agent{Model: echo(0)}, runtime.WithLink(link)).Session("s")
	command := messages.Command{Op: messages.OpSend, Session: messages.SessionID{ID: "s"}, RequestID: "r", Message: new(messages.User("go")), Wait: true}
	reply, err := link.Do(t.Context(), command, nil)
	require.NoError(t, err)
	require.NoError(t, session.Delete(t.Context()))

	command.After = reply.Turn
	_, err = link.Do(t.Context(), command, nil)
	require.ErrorIs(t, err, runtime.ErrNotFound)
	assert.Empty(t, texts(t, session))
}

func TestOwnerThatWasCutOffAnswersNothingFromMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := memory.New()
		flaky := &faultyStore{Store: shared}
		stale := start(t, runtime.Agent{Model: echo(0)}, runtime.WithStore(flaky))
		send(t, stale.Session("taken"), "one")
		send(t, stale.Session("kept"), "one")

		flaky.cut.Store(true)
		time.Sleep(7 * time.Second)
		require.ErrorIs(t, stale.Session("kept").Cancel(t.Context()), runtime.ErrStore)
		turn := sendAside(t.Context(), start(t, runtime.Agent{Model: echo(time.Minute)}, runtime.WithStore(shared)).Session("taken"), "two")
		flaky.cut.Store(false)
		time.Sleep(2 * time.Second)

		require.ErrorIs(t, stale.Session("taken").Cancel(t.Context()), runtime.ErrInUse, "it must not claim that nothing runs")
		assert.Equal(t, "re: two", send(t, stale.Session("kept"), "two").Text)
		require.NoError(t, (<-turn).err)
	})
}

func TestOwnerThatWasCutOffStopsTheCallsThatItHasLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := memory.New()
		flaky := &faultyStore{Store: shared}
		agent, offer := runtime.Agent{Model: callsThenAnswers(calls("long"))}, runtime.WithTools(noter("long", 50*time.Second))
		stale := start(t, agent, offer, runtime.WithStore(flaky))
		lost, kept := sendAside(t.Context(), stale.Session("lost"), "go"), sendAside(t.Context(), stale.Session("kept"), "go")

		flaky.cut.Store(true)
		time.Sleep(7 * time.Second)
		wait(t, start(t, agent, offer, runtime.WithStore(shared)).Session("lost"), 0)
		flaky.cut.Store(false)
		time.Sleep(3 * time.Second)

		assert.Len(t, stale.Stats().RunningCalls, 1)
		require.ErrorIs(t, (<-lost).err, runtime.ErrInUse)
		assert.Equal(t, []messages.Code{""}, codes((<-kept).Reply))
	})
}
