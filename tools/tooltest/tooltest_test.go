package tooltest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/tooltest"
)

var count = tools.NewKey[int]("count")

func run(t *testing.T, fn func(context.Context) error, opts ...tools.Option) tooltest.Outcome {
	t.Helper()
	tool := tools.New("t", "", func(ctx context.Context, _ struct{}) (string, error) { return tools.CallFrom(ctx).Tool, fn(ctx) }, opts...)
	return tooltest.Run(t, tool, "", tooltest.Seed(t, messages.State{}, count, 1))
}

func TestACallCommitsOnTheGivenState(t *testing.T) {
	outcome := run(t, func(ctx context.Context) error {
		return count.Update(ctx, func(n int) (int, error) { return n + 1, nil })
	})
	assert.Equal(t, "t", outcome.Text())
	assert.Len(t, outcome.Changes, 1)
	assert.Equal(t, "2", string(outcome.State.Get("count")))
}

func TestAFailedCallOrCommitChangesNothing(t *testing.T) {
	failure := errors.New("no")
	for code, fn := range map[messages.Code]func(context.Context) error{
		messages.CodeFailed: func(ctx context.Context) error { return errors.Join(count.Delete(ctx), failure) },
		messages.CodeConflict: func(ctx context.Context) error {
			return count.Update(ctx, func(int) (int, error) { return 0, failure })
		},
	} {
		outcome := run(t, fn)
		assert.Equal(t, code, outcome.Error.Code)
		assert.Empty(t, outcome.Changes)
		assert.Equal(t, "1", string(outcome.State.Get("count")))
	}
}

func TestATimeoutEndsTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcome := run(t, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, tools.Timeout(time.Hour))
		assert.ErrorIs(t, outcome.Error, context.DeadlineExceeded)
	})
}
