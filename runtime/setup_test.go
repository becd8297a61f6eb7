package runtime_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type none struct{}

var (
	notes   = tools.NewKey[[]string]("notes")
	counter = tools.NewKey[int]("counter")
)

// start returns a runtime that is closed with the test, and in which every model
// request is checked for paired calls.
func start(t *testing.T, agent runtime.Agent, options ...runtime.Option) *runtime.Runtime {
	t.Helper()
	checked := runtime.WithModelMiddleware(func(ctx context.Context, request *models.Request, next models.Model) (*models.Response, error) {
		assertPaired(t, request.Messages)
		return next.Generate(ctx, request)
	})
	rt, err := runtime.New(agent, append([]runtime.Option{runtime.WithLogger(slog.New(slog.DiscardHandler)), checked}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = rt.Close(ended()) })
	return rt
}

// scriptedSession returns session "s" of a runtime whose model plays the steps.
func scriptedSession(t *testing.T, offered []tools.Tool, steps ...scripted.Step) (runtime.Session, *scripted.Model) {
	t.Helper()
	model := scripted.New(steps...)
	return start(t, runtime.Agent{Model: model}, runtime.WithTools(offered...)).Session("s"), model
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func assertPaired(t *testing.T, history []*messages.Message) {
	t.Helper()
	for i := 0; i < len(history); i++ {
		assert.NotEqual(t, messages.RoleTool, history[i].Role, "message %d is a result without a call", i)
		for _, call := range history[i].Calls {
			i++
			if assert.True(t, i < len(history) && history[i].Result != nil, "call %s has no result", call.Name) {
				assert.Equal(t, call.ID, history[i].Result.CallID)
			}
		}
	}
}

// calls is a reply that calls the named tools without arguments.
func calls(names ...string) scripted.Step {
	list := make([]messages.Call, len(names))
	for i, name := range names {
		list[i] = scripted.Call(name, "{}")
	}
	return scripted.Calls(list...)
}

// callsThenAnswers plays reply after each user message, and "done" after results.
func callsThenAnswers(reply scripted.Step) *scripted.Model {
	return scripted.Func(func(request *models.Request) scripted.Step {
		if request.Last().Role == messages.RoleUser {
			return reply
		}
		return scripted.Text("done")
	})
}

func echo(latency time.Duration) *scripted.Model {
	return scripted.Func(func(request *models.Request) scripted.Step {
		return scripted.Text("re: " + request.Last().Text()).After(latency)
	})
}

func offered(request *models.Request) (names []string) {
	for _, tool := range request.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// action is a tool without arguments that answers with its name.
func action(name string, fn func(context.Context) error, options ...tools.Option) tools.Tool {
	return tools.New(name, "A test tool", func(ctx context.Context, _ none) (string, error) { return name, fn(ctx) }, options...)
}

// noter appends its name to the notes, after a while.
func noter(name string, takes time.Duration, options ...tools.Option) tools.Tool {
	return action(name, func(ctx context.Context) error {
		if err := tools.Append(ctx, notes, name); err != nil {
			return err
		}
		return sleep(ctx, takes)
	}, options...)
}

// stuck ignores its context, and returns only when the test ends.
func stuck(t *testing.T, name string, options ...tools.Option) tools.Tool {
	return action(name, func(context.Context) error { <-t.Context().Done(); return nil }, options...)
}

// sleep makes no timer that is due at once: in a synctest bubble, two of those
// firing together crash the race detector (golang/go#78156).
func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type outcome struct {
	runtime.Reply
	err error
}

// sendAside sends from another goroutine, and returns once everything is waiting.
func sendAside(ctx context.Context, session runtime.Session, text string, options ...runtime.SendOption) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		reply, err := session.Send(ctx, text, options...)
		done <- outcome{reply, err}
	}()
	synctest.Wait()
	return done
}

func send(t *testing.T, session runtime.Session, text string, options ...runtime.SendOption) runtime.Reply {
	t.Helper()
	reply, err := session.Send(t.Context(), text, options...)
	require.NoError(t, err)
	return reply
}

func wait(t *testing.T, session runtime.Session, turn int64) runtime.Reply {
	t.Helper()
	reply, err := session.Wait(t.Context(), turn)
	require.NoError(t, err)
	return reply
}

func codes(reply runtime.Reply) []messages.Code {
	list := make([]messages.Code, len(reply.Calls))
	for i, call := range reply.Calls {
		if call.Error != nil {
			list[i] = call.Error.Code
		}
	}
	return list
}

func stateOf[T any](t *testing.T, session runtime.Session, key tools.Key[T]) T {
	t.Helper()
	state, err := session.State(t.Context())
	require.NoError(t, err)
	value, err := key.In(state)
	require.NoError(t, err)
	return value
}

func setState[T any](t *testing.T, session runtime.Session, key tools.Key[T], value T) {
	t.Helper()
	change, err := key.To(value)
	require.NoError(t, err)
	require.NoError(t, session.SetState(t.Context(), change))
}

func texts(t *testing.T, session runtime.Session) (list []string) {
	t.Helper()
	history, err := session.History(t.Context())
	require.NoError(t, err)
	for _, message := range history {
		list = append(list, message.Text())
	}
	return list
}

func raw(text string) json.RawMessage { return json.RawMessage(text) }
