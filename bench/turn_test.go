package bench_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	goruntime "runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/bench/workload"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/runtime"
)

func TestMain(m *testing.M) {
	workload.ServeIfAsked()
	os.Exit(m.Run())
}

func TestWorkloadCompletesOnEveryWire(t *testing.T) {
	server := httptest.NewServer(workload.Handler(0))
	defer server.Close()
	for _, wire := range []workload.Wire{workload.InProcess, workload.Chat, workload.Responses} {
		subject, err := workload.Runtime(workload.Setup{Wire: wire, URL: server.URL + "/v1"})
		require.NoError(t, err)
		conversation, err := subject.Open(workload.History(4))
		require.NoError(t, err)
		for range 2 {
			received, err := conversation.Turn(t.Context())
			require.NoError(t, err, wire)
			assert.Len(t, workload.Answer, received, wire)
		}
		subject.Close()
	}
}

// reportCost replaces the standard figures, which would include the set-up.
func reportCost(b *testing.B, cost workload.Cost) {
	turns := float64(cost.Turns)
	b.ReportMetric(float64(cost.Wall)/turns, "ns/op")
	b.ReportMetric(cost.Micros(), "cpu-µs/turn")
	b.ReportMetric(float64(cost.Allocations)/turns, "allocs/turn")
	b.ReportMetric(float64(cost.Bytes)/turns, "B/turn")
}

func measureTurns(b *testing.B, subject workload.Subject, shape workload.Shape) {
	defer subject.Close()
	cost, err := workload.Measure(subject, shape, func(cost workload.Cost) bool { return cost.Turns >= b.N })
	require.NoError(b, err)
	reportCost(b, cost)
}

func BenchmarkTurn(b *testing.B) {
	url, stop, err := workload.StartServer(0)
	require.NoError(b, err)
	defer stop()
	for _, wire := range []workload.Wire{workload.InProcess, workload.Chat, workload.Responses} {
		for _, history := range []int{0, 50, 500} {
			b.Run(fmt.Sprintf("%s/history=%d", wire, history), func(b *testing.B) {
				subject, err := workload.Runtime(workload.Setup{Wire: wire, URL: url})
				require.NoError(b, err)
				measureTurns(b, subject, workload.Shape{History: history})
			})
		}
	}
}

func BenchmarkWaitingTurn(b *testing.B) {
	build := func(setup workload.Setup) (workload.Subject, error) { return workload.Runtime(setup) }
	for _, method := range []string{"Start", "Send"} {
		b.Run(method, func(b *testing.B) {
			for b.Loop() {
				held, err := workload.WaitingMemory(build, method == "Start")
				require.NoError(b, err)
				b.ReportMetric(held, "B/turn")
			}
		})
	}
}

// BenchmarkIdleSession counts everything but the text of messages as overhead:
// the actor, the directory's entry, and the journal in the in-memory store.
func BenchmarkIdleSession(b *testing.B) {
	const sessions = 50_000
	plain := models.Func(func(context.Context, *models.Request) (*models.Response, error) {
		return &models.Response{Message: messages.Assistant(workload.Answer), Usage: messages.Usage{Input: 1}}, nil
	})
	for name, model := range map[string]models.Model{"after an answer": plain, "after three calls": workload.NewModel(workload.Setup{Wire: workload.InProcess})} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				rt, err := runtime.New(runtime.Agent{Model: model}, runtime.WithTools(workload.NewTools(workload.Tools)...))
				require.NoError(b, err)
				before, goroutines := workload.LiveBytes(), goruntime.NumGoroutine()
				for i := range sessions {
					// The question and the answer are constants, and so take no memory.
					_, err := rt.Session(strconv.Itoa(i)).Send(b.Context(), workload.Question)
					require.NoError(b, err)
				}
				b.ReportMetric((workload.LiveBytes()-before)/sessions, "B/session")
				b.ReportMetric(float64(max(goruntime.NumGoroutine()-goroutines, 0))/sessions, "goroutines/session")
				require.NoError(b, rt.Close(b.Context()))
			}
		})
	}
}
