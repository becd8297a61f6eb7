package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/bench/workload"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

// shape is a turn unlike the one that the runtime was tuned on. Most come in two
// sizes, to show what grows faster than its input.
type shape struct {
	name    string
	tools   []tools.Tool
	reply   scripted.Step
	agent   runtime.Agent
	prepare func(context.Context, runtime.Session) error
}

type text struct {
	Text string `json:"text"`
}

var list = tools.NewKey[[]string]("list")

func doing(work func(context.Context, text) (string, error), options ...tools.Option) []tools.Tool {
	return []tools.Tool{tools.New("work", "Works", work, options...)}
}

func callsOf(count int, content string) scripted.Step {
	arguments, _ := json.Marshal(text{content})
	return scripted.Calls(slices.Repeat([]messages.Call{scripted.Call("work", string(arguments))}, count)...)
}

func shapes() (all []shape) {
	mirror := func(_ context.Context, in text) (string, error) { return in.Text, nil }
	appending := func(ctx context.Context, in text) (string, error) { return "", tools.Append(ctx, list, in.Text) }
	for _, n := range []int{1, 500} {
		all = append(all, shape{name: fmt.Sprint("tools=", n), tools: append(doing(mirror), workload.NewTools(n-1)...), reply: callsOf(1, "a")})
	}
	for _, n := range []int{20, 200} {
		all = append(all,
			shape{name: fmt.Sprint("parallel calls=", n), tools: doing(mirror), reply: callsOf(n, "a")},
			shape{name: fmt.Sprint("sequential appends=", n), tools: doing(appending, tools.Sequential()), reply: callsOf(n, "a")})
	}
	for _, kb := range []int{100, 1000} {
		all = append(all,
			shape{name: fmt.Sprintf("arguments and result=%dKB", kb), tools: doing(mirror), reply: callsOf(1, strings.Repeat("a", kb*1000))},
			shape{name: fmt.Sprintf("Chinese and emoji=%dKB", kb), tools: doing(mirror), reply: callsOf(1, strings.Repeat("订单🙂", kb*100))})
	}
	for _, n := range []int{1000, 10_000} {
		all = append(all,
			shape{name: fmt.Sprintf("append to state=%dMB", n/1000), tools: doing(appending), reply: callsOf(1, "a"),
				prepare: func(ctx context.Context, session runtime.Session) error {
					change, _ := list.To(slices.Repeat([]string{strings.Repeat("a", 1000)}, n))
					return session.SetState(ctx, change)
				}},
			shape{name: fmt.Sprint("messages=", n), tools: doing(mirror), reply: callsOf(1, "a"),
				prepare: func(ctx context.Context, session runtime.Session) error {
					return session.Import(ctx, workload.Messages(workload.History(n))...)
				}})
	}
	helper := runtime.Agent{Name: "helper", Model: scripted.Func(func(*models.Request) scripted.Step { return scripted.Text("helped") })}
	return append(all, shape{name: "sub-agent", agent: helper, tools: []tools.Tool{runtime.AgentTool(helper)},
		reply: scripted.Calls(scripted.Call("helper", `{"task":"help"}`))})
}

func BenchmarkShape(b *testing.B) {
	for _, s := range shapes() {
		b.Run(s.name, func(b *testing.B) {
			model := scripted.Func(func(request *models.Request) scripted.Step {
				if request.Last().Role == messages.RoleUser {
					return s.reply
				}
				return scripted.Text(workload.Answer)
			})
			options := []runtime.Option{runtime.WithTools(s.tools...)}
			if s.agent.Model != nil {
				options = append(options, runtime.WithAgents(s.agent))
			}
			rt, err := runtime.New(runtime.Agent{Model: model}, options...)
			require.NoError(b, err)
			defer rt.Close(b.Context())
			const turnsEach = 50
			var cost workload.Cost
			for session := rt.Session("s"); cost.Turns < b.N; cost.Turns += turnsEach {
				require.NoError(b, session.Delete(b.Context()))
				if s.prepare != nil {
					require.NoError(b, s.prepare(b.Context(), session))
				}
				_ = cost.Add(func() error {
					for range turnsEach {
						reply, err := session.Send(b.Context(), workload.Question)
						require.NoError(b, err)
						require.Nil(b, reply.Calls[0].Error)
					}
					return nil
				})
			}
			reportCost(b, cost)
		})
	}
}

func BenchmarkStartAndClose(b *testing.B) {
	agent := runtime.Agent{Model: workload.NewModel(workload.Setup{Wire: workload.InProcess})}
	for _, count := range []int{1, 500} {
		b.Run(fmt.Sprint("tools=", count), func(b *testing.B) {
			for b.Loop() {
				rt, err := runtime.New(agent, runtime.WithTools(workload.NewTools(count)...))
				require.NoError(b, err)
				require.NoError(b, rt.Close(b.Context()))
			}
		})
	}
}
