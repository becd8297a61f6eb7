package tools_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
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
}

func TestRawToolsGetValidArgumentsWithAllTheirDigits(t *testing.T) {
	tool := tools.Raw("echo", "", []byte(`{"type":"object","properties":{"id":{"type":"integer"}}}`),
		func(_ context.Context, arguments json.RawMessage) (any, error) { return arguments, nil })
	assert.Contains(t, tooltest.Run(t, tool, `{"id":9007199254740993}`, empty).Text(), `"id":9007199254740993`)
	assert.Equal(t, `error (invalid_arguments): id: want an integer, got "x"`, tooltest.Run(t, tool, `{"id":"x"}`, empty).Text())

	_, err := tools.With(tool, tools.Check(func(context.Context, query) error { return nil })).Spec()
	assert.ErrorContains(t, err, `no property "city"`)
}

func TestChecksRunInOrderBeforeApproval(t *testing.T) {
	refuse := func(city string, err error) tools.Option {
		return tools.Check(func(_ context.Context, in query) error {
			if strings.Contains(in.City, city) {
				return err
			}
			return nil
		})
	}
	tool := tools.New("echo", "", echo, tools.NeedsApproval(),
		refuse("a", errors.New("not a")), refuse("b", tools.Errorf(messages.CodePermissionDenied, "not b")))
	outcome := tooltest.Run(t, tool, `{"city":"ab"}`, empty)
	assert.Equal(t, "error (invalid_arguments): not a", outcome.Text())
	assert.False(t, outcome.NeedsApproval)
	assert.Equal(t, "error (permission_denied): not b", tooltest.Run(t, tool, `{"city":"b"}`, empty).Text())
	assert.True(t, tooltest.Run(t, tool, `{"city":"c"}`, empty).NeedsApproval)
}

func TestOtherResultsBecomeJSONForModelAndHost(t *testing.T) {
	run := func(result any) tooltest.Outcome {
		return tooltest.Run(t, tools.New("t", "", func(context.Context, struct{}) (any, error) { return result, nil }), "", empty)
	}
	outcome := run([]string{"<a>"})
	assert.Equal(t, `["<a>"]`, outcome.Text())
	assert.Equal(t, outcome.Text(), string(outcome.Data))
	assert.Equal(t, "plain", run(tools.Text("plain")).Text())
	assert.Contains(t, run(math.NaN()).Text(), "the tool ran, but")
}

func TestUntypedStateKeepsLargeIntegers(t *testing.T) {
	key := tools.NewKey[map[string]any]("ids")
	tool := tools.New("touch", "", func(ctx context.Context, _ struct{}) (map[string]any, error) {
		if err := key.Update(ctx, func(ids map[string]any) (map[string]any, error) { return ids, nil }); err != nil {
			return nil, err
		}
		return key.Get(ctx)
	})
	outcome := tooltest.Run(t, tool, "", tooltest.Seed(t, empty, key, map[string]any{"a": int64(9007199254740993)}))
	assert.Contains(t, outcome.Text(), "9007199254740993")
	assert.Contains(t, string(outcome.State.Get("ids")), "9007199254740993")
}

func TestStateNeedsACall(t *testing.T) {
	assert.ErrorIs(t, tools.NewKey[int]("n").Set(t.Context(), 1), tools.ErrNoCall)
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

func TestNullForAnOptionalArgumentCountsAsLeftOut(t *testing.T) {
	type trip struct {
		City string `json:"city"`
		Days int    `json:"days" jsonschema:"default=3"`
	}
	tool := tools.New("plan", "", func(_ context.Context, in trip) (int, error) { return in.Days, nil },
		tools.NeedsApprovalIf(func(_ context.Context, in trip) bool { return in.Days == 3 }))
	outcome := tooltest.Run(t, tool, `{"city":"a","days":null}`, empty)
	assert.Equal(t, "3", outcome.Text())
	assert.True(t, outcome.NeedsApproval, "the rule sees what the tool gets")
	assert.Contains(t, tooltest.Run(t, tool, `{"city":null}`, empty).Text(), "city: want a string, got null")
}
