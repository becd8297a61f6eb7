package runtime_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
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
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

func increment(n int) (int, error) { return n + 1, nil }

func readThenWrite(ctx context.Context) error {
	n, err := counter.Get(ctx)
	return cmp.Or(err, counter.Set(ctx, n+10))
}

func TestStateCommitsInTheModelsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, _ := scriptedSession(t, []tools.Tool{noter("a", 3*time.Second), noter("b", time.Second), noter("c", 0)},
			calls("a", "b", "c"), scripted.Text("ok"))
		send(t, session, "go")
		assert.Equal(t, []string{"a", "b", "c"}, stateOf(t, session, notes))
	})
}

func TestNoUpdateIsLostSilently(t *testing.T) {
	session, _ := scriptedSession(t, []tools.Tool{
		action("update", func(ctx context.Context) error { return counter.Update(ctx, increment) }),
		action("racy", readThenWrite),
		action("orderly", readThenWrite, tools.Sequential()),
		action("refuses", func(ctx context.Context) error {
			return counter.Update(ctx, func(int) (int, error) { return 0, errors.New("too high") })
		}),
		action("panics", func(ctx context.Context) error { return counter.Update(ctx, func(int) (int, error) { panic("bug") }) }),
		action("mistyped", func(ctx context.Context) error { return tools.Append(ctx, tools.NewKey[[]int]("counter"), 1) }),
	}, calls("update", "update", "racy", "orderly", "refuses", "panics", "mistyped"), scripted.Text("ok"))

	reply := send(t, session, "go")

	assert.Equal(t, []messages.Code{"", "", "conflict", "", "conflict", "conflict", "conflict"}, codes(reply))
	assert.Contains(t, reply.Calls[2].Error.Message, "did run")
	assert.Equal(t, 12, stateOf(t, session, counter))
}

func TestCallSeesItsOwnWrites(t *testing.T) {
	tool := action("a", func(ctx context.Context) error {
		_ = errors.Join(counter.Set(ctx, 1), counter.Update(ctx, increment), tools.Append(ctx, notes, "new"))
		n, _ := counter.Get(ctx)
		list, _ := notes.Get(ctx)
		assert.Equal(t, 2, n)
		assert.Equal(t, []string{"seeded", "new"}, list)
		return notes.Delete(ctx)
	})
	session, _ := scriptedSession(t, []tools.Tool{tool}, calls("a"), scripted.Text("ok"))
	setState(t, session, notes, []string{"seeded"})
	send(t, session, "go")
	state, err := session.State(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]json.RawMessage{"counter": raw("2")}, maps.Collect(state.All()))
}

func TestHostWriteInMidTurnIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowly := func(n int) (int, error) { time.Sleep(time.Second); return n + 1, nil }
		session, _ := scriptedSession(t, []tools.Tool{
			action("update", func(ctx context.Context) error { return counter.Update(ctx, slowly) }),
			action("racy", readThenWrite),
		}, calls("update", "racy"), scripted.Text("ok"))
		turn := sendAside(t.Context(), session, "go")
		setState(t, session, counter, 100)
		assert.Equal(t, []messages.Code{"", "conflict"}, codes((<-turn).Reply))
		assert.Equal(t, 101, stateOf(t, session, counter))
	})
}

func TestUpdateFunctionCannotStallTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(n int) (int, error) { <-t.Context().Done(); return n, nil }
		session, _ := scriptedSession(t, []tools.Tool{
			action("hangs", func(ctx context.Context) error { return counter.Update(ctx, hang) }), noter("a", 0),
		}, calls("hangs", "a"))
		turn := sendAside(t.Context(), session, "go")
		began := time.Now()
		require.NoError(t, session.Cancel(t.Context()))
		assert.Less(t, time.Since(began), time.Second)
		assert.Equal(t, []messages.Code{"conflict", ""}, codes((<-turn).Reply))
		assert.Equal(t, []string{"a"}, stateOf(t, session, notes))
	})
}

func TestStateIsBounded(t *testing.T) {
	rt := start(t, runtime.Agent{Model: callsThenAnswers(calls("a"))}, runtime.WithTools(noter("a", 0)), runtime.WithLimits(runtime.Limits{StateBytes: 12}))
	session := rt.Session("s")
	assert.Equal(t, []messages.Code{""}, codes(send(t, session, "go")))
	assert.Contains(t, send(t, session, "go").Calls[0].Error.Message, "limit of 12")
	set := func(value string) error {
		return session.SetState(t.Context(), messages.Change{Op: messages.ChangeSet, Key: "k", Value: raw(value)})
	}
	require.ErrorIs(t, set(`"too much"`), runtime.ErrTooLarge)
	require.ErrorIs(t, set(`{`), runtime.ErrInvalid)
	assert.Equal(t, []string{"a"}, stateOf(t, session, notes))
}

// plannedCall is a call of the property test. Its arguments are its script.
type plannedCall struct {
	Op    string `json:"op"`
	Key   int    `json:"key"`
	Value int    `json:"value"`
	Delay int    `json:"delay"`
	Fault string `json:"fault"`
}

func (p plannedCall) key() tools.Key[[]int] { return tools.NewKey[[]int](fmt.Sprint("k", p.Key)) }

func (p plannedCall) transform(list []int) ([]int, error) {
	return append(list, len(list)*1000+p.Value), nil
}

func (p plannedCall) run(ctx context.Context) (err error) {
	switch p.Op {
	case "append":
		err = tools.Append(ctx, p.key(), p.Value)
	case "update":
		err = p.key().Update(ctx, p.transform)
	case "set":
		err = p.key().Set(ctx, []int{p.Value})
	case "delete":
		err = p.key().Delete(ctx)
	case "copy":
		list, _ := plannedCall{Key: (p.Key + 1) % 3}.key().Get(ctx)
		err = p.key().Set(ctx, []int{len(list), p.Value})
	}
	time.Sleep(time.Duration(p.Delay) * time.Millisecond)
	switch p.Fault {
	case "error":
		return errors.New("planned")
	case "panic":
		panic("planned")
	}
	return err
}

func (p plannedCall) runAlone(state *[3][]int) {
	switch list := &state[p.Key]; p.Op {
	case "append":
		*list = append(*list, p.Value)
	case "update":
		*list, _ = p.transform(*list)
	case "set":
		*list = []int{p.Value}
	case "delete":
		*list = nil
	case "copy":
		*list = []int{len(state[(p.Key+1)%3]), p.Value}
	}
}

func randomReply(random *rand.Rand) scripted.Step {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	list := make([]messages.Call, 1+random.IntN(8))
	for i := range list {
		arguments, _ := json.Marshal(plannedCall{
			Op: pick("append", "update", "set", "delete", "copy", "none"), Key: random.IntN(3), Value: random.IntN(1000),
			Delay: random.IntN(110), Fault: pick("", "", "", "", "", "error", "panic"),
		})
		list[i] = scripted.Call(pick("plain", "plain", "sequential", "scarce"), string(arguments))
	}
	return scripted.Calls(list...)
}

func TestRandomCallsEndInTheStateOfAOneByOneRun(t *testing.T) {
	seen := map[messages.Code]int{}
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			tool := func(name string, options ...tools.Option) tools.Tool {
				run := func(ctx context.Context, call plannedCall) (string, error) { return "ok", call.run(ctx) }
				return tools.New(name, "Follows its script", run, append(options, tools.Timeout(100*time.Millisecond))...)
			}
			model := scripted.Func(func(request *models.Request) scripted.Step {
				if request.Last().Role == messages.RoleTool {
					return scripted.Text("done")
				}
				return randomReply(rand.New(rand.NewPCG(seed, uint64(len(request.Messages)))))
			})
			options := []runtime.Option{runtime.WithTools(tool("plain"), tool("sequential", tools.Sequential()), tool("scarce", tools.MaxConcurrent(2)))}
			if seed%2 == 1 {
				options = append(options, runtime.WithStore(&faultyStore{Store: memory.New(), latency: 7 * time.Millisecond}))
			}
			session, random := start(t, runtime.Agent{Model: model}, options...).Session("s"), rand.New(rand.NewPCG(seed, 0))
			var want [3][]int
			for range 60 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(20+random.IntN(500))*time.Millisecond)
				reply, _ := session.Send(ctx, "go")
				cancel()
				for i, code := range codes(reply) {
					var call plannedCall
					require.NoError(t, json.Unmarshal(reply.Calls[i].Arguments, &call))
					if seen[code]++; code == "" {
						call.runAlone(&want)
					}
					assert.False(t, code == messages.CodeConflict && reply.Calls[i].Name == "sequential")
				}
				for i := range want {
					require.Equal(t, want[i], stateOf(t, session, plannedCall{Key: i}.key()), "seed %d", seed)
				}
			}
			time.Sleep(time.Second)
		})
	}
	assert.ElementsMatch(t, []messages.Code{"", "failed", "panic", "timeout", "cancelled", "conflict"}, slices.Collect(maps.Keys(seen)))
}

func TestParallelInnerCallsLoseNoUpdate(t *testing.T) {
	for _, seeded := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var rt *runtime.Runtime
			increment := action("increment", func(ctx context.Context) error {
				n, err := counter.Get(ctx)
				return cmp.Or(err, sleep(ctx, time.Second), counter.Set(ctx, n+1))
			})
			var inner []messages.Code
			both := action("both", func(ctx context.Context) error {
				if seeded {
					assert.NoError(t, counter.Set(ctx, 0))
				}
				ends := make(chan error)
				for range 2 {
					go func() { _, err := rt.Call(ctx, "increment", nil); ends <- err }()
				}
				for range 2 {
					if err := <-ends; err != nil {
						inner = append(inner, messages.AsError(err, "").Code)
					}
				}
				return nil
			})
			rt = start(t, runtime.Agent{Model: callsThenAnswers(calls("both"))}, runtime.WithTools(increment, both))
			send(t, rt.Session("s"), "go")
			assert.Equal(t, []messages.Code{"conflict"}, inner)
			assert.Equal(t, 1, stateOf(t, rt.Session("s"), counter))
		})
	}
}
