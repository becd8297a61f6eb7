package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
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

var quiet = runtime.WithLogger(slog.New(slog.DiscardHandler))

// slowEcho streams the user's text back, a character a second.
func slowEcho() runtime.Agent {
	return runtime.Agent{Model: scripted.Func(func(request *models.Request) scripted.Step {
		return scripted.Text(request.Last().Text()).Chunked(1).Paced(time.Second)
	})}
}

// aside runs fn until it waits. The function returned waits for its end.
func aside(fn func()) (wait func()) {
	var done sync.WaitGroup
	done.Go(fn)
	synctest.Wait()
	return done.Wait
}

func TestLostFramesNeverRepeatACommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		random := rand.New(rand.NewPCG(1, 2))
		net.lose(func(string, string) bool { return random.IntN(25) == 0 })
		session := net.front.Session("s")
		for i := range 100 {
			text := fmt.Sprint("message ", i)
			var seen screen
			if i%2 == 0 {
				seen.watch(t, session.Stream(t.Context(), text))
				assert.Equal(t, text, seen.reply.Text)
			} else {
				reply, err := session.Send(t.Context(), text)
				require.NoError(t, err)
				assert.Equal(t, text, reply.Text)
			}
			require.NoError(t, session.SetState(t.Context(), messages.Change{Op: messages.ChangeAppend, Key: "list", Value: []byte("[1]")}))
		}
		assert.Greater(t, net.lost.Load(), int64(100))
		assert.Len(t, history(t, session), 200)
		state, err := session.State(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 100, strings.Count(string(state.Get("list")), "1"))
	})
}

func TestStreamGoesOnFromItsCursorAfterAFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		var seen screen
		wait := aside(func() { seen.watch(t, net.front.Session("s").Stream(t.Context(), "a long answer")) })
		time.Sleep(3 * time.Second)
		net.home.die()
		wait()
		assert.Equal(t, 1, seen.resets)
		assert.Equal(t, "a long answer", seen.lastDraft)
		assert.Len(t, seen.cursors, int(seen.reply.Cursor))
	})
}

func TestTurnsOfADeadNodeResumeWithin10Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		_, err := net.front.Session("s").Start(t.Context(), strings.Repeat("x", 60))
		require.NoError(t, err)
		net.home.die() // and it stays listed, which is the worse case
		time.Sleep(10 * time.Second)
		assert.EqualValues(t, 1, net.front.Stats().RunningTurns+net.spare.Stats().RunningTurns)
	})
}

func TestSenderThatGivesUpDuringABreakStillCancelsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		wait := aside(func() {
			_, err := net.front.Session("s").Send(ctx, strings.Repeat("x", 60))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
		net.lose(func(string, string) bool { return true })
		wait()
		net.lose(nil)
		_, err := net.spare.Session("s").Wait(t.Context(), 0)
		require.ErrorIs(t, err, runtime.ErrCancelled)
	})
}

func TestLeavingAStreamCancelsOnlyATurnThatItStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		session := net.front.Session("s")
		leave := func(key string) error {
			for range session.Stream(t.Context(), "hello", runtime.IdempotencyKey(key)) {
				break
			}
			_, err := session.Wait(t.Context(), 0)
			return err
		}
		require.ErrorIs(t, leave("mine"), runtime.ErrCancelled)
		_, err := session.Start(t.Context(), "hello", runtime.IdempotencyKey("another's"))
		require.NoError(t, err)
		require.NoError(t, leave("another's"))
	})
}

func TestUnreachableHolderIsAnErrorWithinABound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		_, err := net.home.Session("held").Send(t.Context(), "x")
		require.NoError(t, err)
		net.lose(func(from, to string) bool { return from == "front" || to == "front" })

		_, err = net.front.Session("free").Send(t.Context(), "x")
		require.NoError(t, err, "a free session is served on the spot")
		began := time.Now()
		_, err = net.front.Session("held").Send(t.Context(), "x")
		require.ErrorIs(t, err, ErrUnreachable)
		assert.Less(t, time.Since(began), 35*time.Second)
	})
}

func TestNodeWithoutItsDatabaseHandsOverItsSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		wait := aside(func() {
			reply, err := net.front.Session("s").Send(t.Context(), "hello")
			assert.NoError(t, err)
			assert.Equal(t, "hello", reply.Text)
		})
		net.home.store.cut.Store(true)
		wait()
		assert.Len(t, history(t, net.front.Session("s")), 2)
	})
}

func TestSlowReaderOnAnotherNodeHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := strings.Repeat("x", 50_000)
		net := newNetwork(t, runtime.Agent{Model: scripted.New(scripted.Text(answer).Chunked(1).Paced(time.Microsecond))})
		var seen screen
		for event, err := range net.front.Session("s").Stream(t.Context(), "go") {
			require.NoError(t, err)
			if seen.show(event); event.Type == messages.EventAccepted {
				time.Sleep(10 * time.Second)
				assert.Len(t, history(t, net.front.Session("s")), 2, "the turn has ended")
				assert.Less(t, net.carried.Load(), int64(200))
			}
		}
		assert.Empty(t, seen.faults)
		assert.Len(t, seen.cursors, int(seen.reply.Cursor))
	})
}

func TestCommandsAndFollowersGoToTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		ctx, stop := context.WithCancel(t.Context())
		var seen screen
		wait := aside(func() {
			for event := range net.front.Session("s").Events(ctx, 0) {
				seen.show(event)
			}
		})
		net.placeAt("spare")
		_, err := net.front.Session("s").Send(t.Context(), "on the spare node")
		require.NoError(t, err)
		synctest.Wait()
		assert.Equal(t, "on the spare node", seen.lastDraft)

		net.placeAt("home")
		for range 3 {
			_, err = net.front.Session("s").Send(t.Context(), "x")
			require.NoError(t, err)
		}
		assert.EqualValues(t, 1, net.home.store.acquires.Load(), "the detour is remembered")

		time.Sleep(2 * time.Minute)
		_, err = net.front.Session("s").Send(t.Context(), "home again")
		require.NoError(t, err)
		synctest.Wait()
		stop()
		wait()
		assert.EqualValues(t, 1, net.home.Stats().ResidentSessions)
		assert.Equal(t, "home again", seen.lastDraft)
		assert.Empty(t, seen.faults)
	})
}

func TestSteeredStreamSurvivesABreak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pause := tools.New("pause", "Waits", func(ctx context.Context, _ struct{}) (bool, error) { return sleep(ctx, time.Second), nil })
		model := scripted.New(scripted.Calls(scripted.Call("pause", "{}")), scripted.Text("a joint answer").Chunked(1).Paced(time.Second))
		net := newNetwork(t, runtime.Agent{Model: model}, runtime.WithTools(pause))
		_, err := net.front.Session("s").Start(t.Context(), "first")
		require.NoError(t, err)
		var seen screen
		wait := aside(func() { seen.watch(t, net.front.Session("s").Stream(t.Context(), "second", runtime.Steer())) })
		time.Sleep(3 * time.Second)
		net.front.exchange.Disconnected("home")
		wait()
		assert.Equal(t, "a joint answer", seen.lastDraft)
	})
}

func TestDrainWaitsForASubAgentOnAnotherNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		helper := slowEcho()
		helper.Name = "helper"
		lead := runtime.Agent{Model: scripted.New(scripted.Calls(scripted.Call("helper", `{"task":"a slow task"}`)).After(time.Minute), scripted.Text("done"))}
		net := newNetwork(t, lead, runtime.WithAgents(helper), runtime.WithTools(runtime.AgentTool(helper)))
		turn := aside(func() {
			reply, err := net.front.Session("s").Send(t.Context(), "go")
			if assert.NoError(t, err) {
				assert.Equal(t, "a slow task", reply.Calls[0].Output)
			}
		})
		var closed atomic.Int64
		net.placeAt("spare")
		for _, node := range []*simulatedNode{net.front, net.home} {
			defer aside(func() { assert.NoError(t, node.Close(t.Context())); closed.Add(1) })()
		}
		assert.Zero(t, closed.Load(), "the forwarding node waits too")

		change := messages.Change{Op: messages.ChangeSet, Key: "k", Value: []byte("1")}
		require.NoError(t, net.spare.Session("s").SetState(t.Context(), change), "it outlasts the usual bound on retries")
		turn()
	})
}

func TestCloseDoesNotWaitForAStalledReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(t, slowEcho())
		var last error
		for _, err := range net.front.Session("s").Stream(t.Context(), "hello") {
			last = errors.Join(err, net.front.Close(t.Context()))
		}
		require.ErrorIs(t, last, runtime.ErrClosed)
		reply, err := net.home.Session("s").Wait(t.Context(), 0)
		require.NoError(t, err)
		assert.Equal(t, "hello", reply.Text)
	})
}
