package runtime_test

import (
	"fmt"
	"slices"
	"sync"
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

func TestSessionHasOneOwnerAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran effects
		shared := memory.New()
		join := func(store stores.Store) *runtime.Runtime {
			return start(t, runtime.Agent{Model: callsThenAnswers(calls("long"))},
				runtime.WithStore(store), runtime.WithAutoResume(), runtime.WithTools(ran.tool("long", 10*time.Minute, tools.Timeout(time.Hour))))
		}
		link := &faultyStore{Store: shared}
		first, second := join(shared), join(link)
		turn := sendAside(t.Context(), first.Session("s"), "go")

		time.Sleep(5 * time.Minute)
		_, err := second.Session("s").Send(t.Context(), "mine")
		require.ErrorIs(t, err, runtime.ErrInUse)
		assert.Len(t, texts(t, second.Session("s")), 2, "reading needs no ownership")
		require.NoError(t, (<-turn).err)
		runs, _ := ran.of("long")
		assert.Equal(t, 1, runs)

		require.NoError(t, first.Close(t.Context()))
		setState(t, second.Session("s"), counter, 1) // at once after a clean close

		link.cut.Store(true)
		time.Sleep(7 * time.Second)
		setState(t, join(shared).Session("s"), counter, 2) // soon after a death
	})
}

func TestPausedOwnerStartsNoToolAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran effects
		shared := memory.New()
		paused := &faultyStore{Store: shared}
		paused.afterAppend = func(batch stores.Batch) {
			if slices.ContainsFunc(batch.Records, func(r messages.Record) bool { return r.Fact.Type() == messages.EventCallStarted }) {
				paused.cut.Store(true)
				time.Sleep(20 * time.Second)
				paused.cut.Store(false)
			}
		}
		agent, offer := runtime.Agent{Model: callsThenAnswers(calls("refund"))}, runtime.WithTools(ran.tool("refund", 0))
		stale := sendAside(t.Context(), start(t, agent, offer, runtime.WithStore(paused)).Session("s"), "go")

		rt := start(t, agent, offer, runtime.WithStore(shared))
		require.NoError(t, rt.Resume(t.Context()), "it waits for the lease to lapse")
		assert.Equal(t, []messages.Code{"outcome_unknown"}, codes(wait(t, rt.Session("s"), 0)))

		require.ErrorIs(t, (<-stale).err, runtime.ErrInUse)
		runs, _ := ran.of("refund")
		assert.Zero(t, runs)
		assert.Len(t, texts(t, rt.Session("s")), 4)
	})
}

func TestCloseLetsRunningTurnsFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := start(t, runtime.Agent{Model: echo(time.Minute)})
		turn := sendAside(t.Context(), rt.Session("s"), "go")
		closed := make(chan error)
		go func() { closed <- rt.Close(t.Context()) }()
		synctest.Wait()

		_, err := rt.Session("late").Send(t.Context(), "go")
		require.ErrorIs(t, err, runtime.ErrClosed)
		assert.Equal(t, "re: go", (<-turn).Text)
		require.NoError(t, <-closed)
		require.ErrorIs(t, rt.Session("s").Cancel(t.Context()), runtime.ErrClosed)
		require.ErrorIs(t, rt.Register(t.Context(), noter("a", 0)), runtime.ErrClosed)
	})
}

func TestResidentCapHoldsAndLosesNothing(t *testing.T) {
	const limit, sessions, turns = 5, 40, 10
	var rt *runtime.Runtime
	model := scripted.Func(func(request *models.Request) scripted.Step {
		assert.LessOrEqual(t, rt.Stats().ResidentSessions, int64(limit))
		return scripted.Text(fmt.Sprint(len(request.Messages)))
	})
	rt = start(t, runtime.Agent{Model: model}, runtime.WithStore(&faultyStore{Store: memory.New()}),
		runtime.WithLimits(runtime.Limits{ResidentSessions: limit, IdleTime: time.Millisecond}))
	var senders sync.WaitGroup
	for i := range sessions {
		senders.Go(func() {
			for turn := range turns {
				reply, err := rt.Session(fmt.Sprint(i)).Send(t.Context(), "go")
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprint(2*turn+1), reply.Text)
			}
		})
	}
	senders.Wait()
}

func TestWakingDoesNotReadEveryChangeEverMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &faultyStore{Store: memory.New()}
		session := start(t, runtime.Agent{Model: echo(0)}, runtime.WithStore(store)).Session("s")
		first := send(t, session, "go", runtime.IdempotencyKey("k"))
		for i := range 5000 {
			setState(t, session, counter, i)
		}
		time.Sleep(time.Hour)
		assert.Equal(t, first, send(t, session, "go", runtime.IdempotencyKey("k")))
		assert.Less(t, store.loaded.Load(), int64(500))
		assert.Equal(t, 4999, stateOf(t, session, counter))
	})
}

func TestSessionsAreListedInPagesAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := scripted.Func(func(request *models.Request) scripted.Step {
			if request.Session.ID == "waits" {
				return calls("a")
			}
			return scripted.Text("ok")
		})
		rt := start(t, runtime.Agent{Model: model}, runtime.WithExpiry(time.Hour), runtime.WithTools(noter("a", 0, tools.NeedsApproval())))
		listed := func() (ids []string) {
			for query := (runtime.Query{Limit: 2}); ; {
				page, err := rt.Sessions(t.Context(), query)
				require.NoError(t, err)
				for _, session := range page.Sessions {
					ids = append(ids, session.ID)
				}
				if query.After = page.Next; page.Next == "" {
					return ids
				}
			}
		}
		for _, id := range []string{"waits", "old", "a b", "new", "deleted"} {
			send(t, rt.Session(id), "go")
			time.Sleep(10 * time.Minute)
		}
		send(t, rt.Tenant("").Scratch(), "go")
		require.NoError(t, rt.Session("deleted").Delete(t.Context()))
		assert.Equal(t, []string{"new", "a b", "old", "waits"}, listed())
		time.Sleep(35 * time.Minute)
		assert.Equal(t, []string{"new", "waits"}, listed())
		_, err := rt.Sessions(t.Context(), runtime.Query{After: "?"})
		require.ErrorIs(t, err, runtime.ErrInvalid)
	})
}

func TestNothingRunsAfterCloseHasStoppedATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran effects
		store, agent := memory.New(), runtime.Agent{Model: callsThenAnswers(calls("slow", "refund"))}
		options := []runtime.Option{runtime.WithStore(store), runtime.WithTools(ran.tool("slow", time.Minute), ran.tool("refund", 0, tools.Sequential()))}
		rt := start(t, agent, options...)
		turn := sendAside(t.Context(), rt.Session("s"), "go")

		require.Error(t, rt.Close(ended()))
		require.ErrorIs(t, (<-turn).err, runtime.ErrClosed)
		time.Sleep(time.Hour)
		runs, _ := ran.of("refund")
		assert.Zero(t, runs)

		assert.Equal(t, []messages.Code{"outcome_unknown", ""}, codes(wait(t, start(t, agent, options...).Session("s"), 0)))
	})
}

func TestSecondCloseKeepsToItsOwnContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := start(t, runtime.Agent{Model: echo(time.Hour)})
		sendAside(t.Context(), rt.Session("s"), "go")
		patient := make(chan error)
		go func() { patient <- rt.Close(t.Context()) }()
		synctest.Wait()

		began := time.Now()
		err := rt.Close(ended())
		assert.Less(t, time.Since(began), time.Minute)
		assert.Equal(t, err, <-patient)
		require.ErrorContains(t, err, "left for Resume")
	})
}
