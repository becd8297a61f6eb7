package tools_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/preferences"
	"github.com/agentruntime/agent-runtime/tools/todo"
	"github.com/agentruntime/agent-runtime/tools/tooltest"
)

type query struct {
	City string `json:"city"`
	Days int    `json:"days,omitempty"`
}

func echo(_ context.Context, in query) (string, error) { return in.City, nil }

var empty messages.State

func TestRetryRepeatsOnlyWhatIsSafeAndDropsFailedState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, runs, failure := tools.NewKey[[]int]("runs"), 0, errors.New("reset")
		flaky := tools.New("flaky", "", func(ctx context.Context, _ struct{}) (string, error) {
			runs++
			require.NoError(t, tools.Append(ctx, key, runs))
			if runs%3 != 0 {
				return "", failure
			}
			return "ok", nil
		}, tools.Retry(3))
		assert.Equal(t, "error (failed): reset", tooltest.Run(t, flaky, "", empty).Text())
		assert.JSONEq(t, "[3]", string(tooltest.Run(t, tools.With(flaky, tools.Idempotent()), "", empty).State.Get("runs")))

		failure = tools.Transient(failure, time.Minute)
		start := time.Now()
		assert.Equal(t, "ok", tooltest.Run(t, flaky, "", empty).Text())
		assert.GreaterOrEqual(t, time.Since(start), 2*time.Minute)
		assert.Equal(t, messages.CodeUnavailable, tooltest.Run(t, tools.With(flaky, tools.Timeout(time.Second)), "", empty).Error.Code)
	})
}

func TestRateLimitSpacesCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tool, start := tools.New("echo", "", echo, tools.RateLimit(1, 1)), time.Now()
		for range 3 {
			assert.Equal(t, "a", tooltest.Run(t, tool, `{"city":"a"}`, empty).Text())
		}
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}

func TestApprovalRulesFailSafe(t *testing.T) {
	tool := tools.New("echo", "", echo, tools.NeedsApprovalIf(func(_ context.Context, in query) bool { return in.City[0] == 'x' }))
	assert.False(t, tooltest.Run(t, tool, `{"city":"a"}`, empty).NeedsApproval)
	assert.True(t, tooltest.Run(t, tool, `{"city":""}`, empty).NeedsApproval)
	_, err := tools.With(tool, tools.NeedsApprovalIf(func(context.Context, int) bool { return false })).Spec()
	assert.ErrorContains(t, err, "input type")
}

func TestBadArgumentsAndLongResultsAreExplained(t *testing.T) {
	tool := tools.New("echo", "", echo)
	for arguments, want := range map[string]string{
		`[1]`: "want a JSON object", `{"city":`: "valid JSON", `null`: "city: required", "{\"city\":\"\xff\"}": "UTF-8",
		`{"city":` + strings.Repeat("[", 200): "128 levels", strings.Repeat(" ", 2<<20): "at most 1048576 bytes",
		`{"city":"` + strings.Repeat("語", 50_000) + `"}`: "語\n[cut: the last 18930 of 150000 bytes",
	} {
		assert.Contains(t, tooltest.Run(t, tool, arguments, empty).Text(), want)
	}
	assert.Contains(t, toolrun.Unknown("calclator", []string{"add_todo", "calculator"}).Message, ": calculator,")
}

func TestReadyMadeToolsKeepState(t *testing.T) {
	todos, prefs := todo.Tools(), preferences.Tools()
	state := tooltest.Seed(t, empty, todo.Key, []todo.Item{{Task: "a", Priority: "low"}})
	state = tooltest.Run(t, todos[0], `{"task":"b"}`, state).State
	state = tooltest.Run(t, todos[2], `{"id":2}`, state).State
	state = tooltest.Run(t, prefs[0], `{"key":"units","value":"metric"}`, state).State
	assert.NotNil(t, tooltest.Run(t, todos[2], `{"id":3}`, state).Error)
	assert.JSONEq(t, `[{"id":1,"task":"a","priority":"low","done":false},{"id":2,"task":"b","priority":"medium","done":true}]`,
		tooltest.Run(t, todos[1], "", state).Text())
	assert.JSONEq(t, `{"units":"metric"}`, tooltest.Run(t, prefs[1], "", state).Text())
}

func BenchmarkCall(b *testing.B) {
	tool, err := toolrun.Compile(tools.New("echo", "", echo))
	require.NoError(b, err)
	for name, city := range map[string]string{"small": "Oslo", "1MiB": strings.Repeat("a", 1<<20-30)} {
		raw := []byte(`{"city":"` + city + `","days":3}`)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				arguments, _ := toolrun.NormalizeArguments(raw, 1<<20, 128)
				refused := tool.Validate(b.Context(), arguments)
				output, err := tool.Impl.Call(b.Context(), arguments)
				if refused != nil || toolrun.Result(output, err, 128<<10).Error != nil {
					b.Fatal(refused, err)
				}
			}
		})
	}
}
