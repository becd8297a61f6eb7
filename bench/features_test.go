package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agentruntime/agent-runtime/bench/workload"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

// BenchmarkFeature is the in-process turn at 50 messages with one feature on.
func BenchmarkFeature(b *testing.B) {
	setup := workload.Setup{Wire: workload.InProcess}
	type adjust func(*runtime.Agent) runtime.Option
	option := func(option runtime.Option) adjust { return func(*runtime.Agent) runtime.Option { return option } }
	field := func(set func(*runtime.Agent)) adjust {
		return func(agent *runtime.Agent) runtime.Option { set(agent); return runtime.WithTools() }
	}
	for _, feature := range []struct {
		name   string
		adjust adjust
	}{
		{"none", option(runtime.WithTools())},
		{"window", field(func(a *runtime.Agent) { a.Window = 100_000 })},
		{"budget", field(func(a *runtime.Agent) {
			a.Budget = runtime.Budget{TurnTokens: 1e9, SessionTokens: 1e9, TurnCalls: 9, TurnTime: time.Hour}
		})},
		{"tenant budget", option(runtime.WithTenantBudget(func(string) runtime.TenantBudget { return runtime.TenantBudget{Tokens: 1e15, Per: runtime.Day} }))},
		{"prepare", field(func(a *runtime.Agent) {
			a.Prepare = func(_ context.Context, step *runtime.Step) error { step.Hide(workload.ToolName(9)); return nil }
		})},
		{"model limit", field(func(a *runtime.Agent) { a.Model = models.Limit(a.Model, models.Limits{Concurrent: 16}) })},
		{"fallback", field(func(a *runtime.Agent) { a.Model = models.Fallback(a.Model, a.Model) })},
		{"model middleware", option(runtime.WithModelMiddleware(func(ctx context.Context, r *models.Request, next models.Model) (*models.Response, error) {
			return next.Generate(ctx, r)
		}))},
		{"tool middleware", option(runtime.WithToolMiddleware(func(ctx context.Context, arguments json.RawMessage, next tools.Handler) (tools.Output, error) {
			return next(ctx, arguments)
		}))},
		{"traces", option(runtime.WithTracerProvider(sdktrace.NewTracerProvider()))},
		{"metrics", option(runtime.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))))},
	} {
		b.Run(feature.name, func(b *testing.B) {
			agent := runtime.Agent{Model: workload.NewModel(setup)}
			option := feature.adjust(&agent)
			subject, err := workload.Agent(setup, agent, option)
			require.NoError(b, err)
			measureTurns(b, subject, workload.Shape{History: 50})
		})
	}
}

// BenchmarkLongConversation compares the first and the last 1,000 of 10,000 turns.
func BenchmarkLongConversation(b *testing.B) {
	for _, window := range []int{0, 32_000} {
		b.Run(fmt.Sprint("window=", window), func(b *testing.B) {
			working := workload.NewModel(workload.Setup{Wire: workload.InProcess})
			model := models.Func(func(ctx context.Context, request *models.Request) (*models.Response, error) {
				if request.Tools == nil {
					return &models.Response{Message: messages.Assistant(workload.Answer)}, nil
				}
				response, err := working.Generate(ctx, request)
				return &models.Response{Message: response.Message}, err // without usage, the runtime estimates the size
			})
			var first, last workload.Cost
			for b.Loop() {
				rt, err := runtime.New(runtime.Agent{Model: model, Window: window}, runtime.WithTools(workload.NewTools(workload.Tools)...))
				require.NoError(b, err)
				for _, part := range []*workload.Cost{&first, nil, &last} {
					if part == nil {
						runSessions(b, rt, 0, 4, 8000)
						continue
					}
					part.Turns += 4 * 1000
					_ = part.Add(func() error { runSessions(b, rt, 0, 4, 1000); return nil })
				}
				require.NoError(b, rt.Close(b.Context()))
			}
			b.ReportMetric(first.Micros(), "cpu-µs/first-turns")
			b.ReportMetric(last.Micros(), "cpu-µs/last-turns")
		})
	}
}
