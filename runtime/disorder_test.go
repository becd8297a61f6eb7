package runtime_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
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

const tick = 10 * time.Millisecond

// busyTeam has a model that mixes every kind of call, sub-agents included.
func busyTeam(t *testing.T, seed uint64, store stores.Store, ran *effects, log *strings.Builder) *runtime.Runtime {
	kinds := []messages.Call{task("helper", "help"), task("helper", "help")}
	for _, name := range []string{"plain", "guarded", "ordered", "scarce", "late", "update"} {
		kinds = append(kinds, scripted.Call(name, "{}"))
	}
	model := scripted.Func(func(request *models.Request) scripted.Step {
		random := rand.New(rand.NewPCG(seed, uint64(len(request.Messages)+len(request.Session.ID))))
		step := scripted.Text("done")
		if request.Last().Role == messages.RoleUser {
			step = scripted.Calls(kinds[random.IntN(len(kinds))], kinds[random.IntN(len(kinds))], kinds[random.IntN(len(kinds))])
		}
		return step.After(tick).WithUsage(messages.Usage{Input: 1})
	})
	update := action("update", func(ctx context.Context) error {
		return counter.Update(ctx, func(n int) (int, error) { time.Sleep(tick); return n + 1, nil })
	})
	helper := runtime.Agent{Name: "helper", Model: model, Tools: []string{"*"}}
	return start(t, runtime.Agent{Model: model}, runtime.WithStore(store), runtime.WithAgents(helper),
		runtime.WithLogger(slog.New(slog.NewTextHandler(log, nil))), runtime.WithLimits(runtime.Limits{AgentDepth: 2, IdleTime: 5 * tick}),
		runtime.WithTools(runtime.AgentTool(helper), update, ran.tool("plain", 3*tick), ran.tool("guarded", tick, tools.NeedsApproval()),
			ran.tool("ordered", tick, tools.Sequential()), ran.tool("scarce", 2*tick, tools.MaxConcurrent(1)),
			ran.tool("late", time.Hour, tools.Timeout(4*tick))))
}

// meddle does one thing to a session, and gives up on it at a random moment.
func meddle(t *testing.T, session runtime.Session, random *rand.Rand) (err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(20))*tick)
	defer cancel()
	switch choice := random.IntN(16); choice {
	case 0:
		return session.Delete(t.Context())
	case 1:
		return session.Cancel(t.Context())
	case 2, 3, 4, 5:
		_, err = session.Send(ctx, "go", []runtime.SendOption{runtime.Steer(), runtime.Interrupt(), runtime.Detached(), runtime.AsUser("u")}[choice-2])
	case 6:
		for _, err = range session.StreamTurn(ctx, 0, 0) {
			time.Sleep(tick / 10)
		}
	default:
		if info, _ := session.Info(ctx); len(info.Pending) > 0 && choice == 7 {
			return session.Deny(t.Context(), info.Pending[0].ID, "no")
		} else if len(info.Pending) > 0 {
			return session.Approve(t.Context(), info.Pending[random.IntN(len(info.Pending))].ID)
		}
	}
	return err
}

func TestRandomCommandsAndClosesLeaveNothingStuckOrRepeated(t *testing.T) {
	expected := []error{context.DeadlineExceeded, runtime.ErrCancelled, runtime.ErrClosed, runtime.ErrNotFound, runtime.ErrNotPending}
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			var ran effects
			var log strings.Builder
			var store stores.Store = memory.New()
			if seed%2 == 0 {
				store = &faultyStore{Store: store, latency: tick / 2}
			}
			for life := range uint64(3) {
				rt := busyTeam(t, seed, store, &ran, &log)
				var users sync.WaitGroup
				for user := range uint64(3) {
					users.Go(func() {
						random := rand.New(rand.NewPCG(seed, 3*life+user))
						for range 15 {
							time.Sleep(time.Duration(random.IntN(6)) * tick / 2)
							err := meddle(t, rt.Session("s"), random)
							assert.True(t, err == nil || slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }), "seed %d: %v", seed, err)
						}
					})
				}
				time.Sleep(time.Duration(10+seed%30) * tick)
				_ = rt.Close(ended())
				users.Wait()
				synctest.Wait()
				assert.Zero(t, rt.Stats().RunningTurns, "seed %d", seed)
			}

			rt := busyTeam(t, seed, store, &ran, &log)
			session := rt.Session("s")
			for reply := send(t, session, "last"); reply.Status != messages.StatusDone; reply = wait(t, session, 0) {
				require.NotEmpty(t, reply.Pending, "seed %d", seed)
				require.NoError(t, session.Approve(t.Context(), reply.Pending[0].ID))
			}
			require.NoError(t, session.Delete(t.Context()))
			time.Sleep(time.Second)
			stats := rt.Stats()
			assert.Zero(t, stats.ResidentSessions+stats.RunningTurns+stats.QueuedMessages+stats.WaitingForSlot, "seed %d", seed)
			assert.NotContains(t, log.String(), "panic", "seed %d", seed)
			for name := range ran.runs {
				runs, keys := ran.of(name)
				assert.Equal(t, keys, runs, "seed %d: %s", seed, name)
			}
		})
	}
}
