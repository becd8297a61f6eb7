package runtime_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	goruntime "runtime"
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
	"github.com/agentruntime/agent-runtime/tools"
)

func TestCallsOfOneReplyRunInParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, _ := scriptedSession(t, []tools.Tool{noter("a", time.Second), noter("b", time.Second)}, calls("a", "a", "b"), scripted.Text("ok"))
		began := time.Now()
		send(t, session, "go")
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestFailuresAreResultsAndChangeNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		afterWriting := func(name string, fail func() error) tools.Tool {
			return action(name, func(ctx context.Context) error {
				_ = tools.Append(ctx, notes, name)
				return fail()
			})
		}
		var logged bytes.Buffer
		model := callsThenAnswers(scripted.Calls(
			scripted.Call("fails", "{}"), scripted.Call("coded", ""), scripted.Call("panics", "{}"), scripted.Call("exits", "{}"),
			scripted.Call("fials", "{}"), scripted.Call("fine", `{"cut`), scripted.Call("fine", `{"extra": 1}`), scripted.Call("fine", "{}")))
		session := start(t, runtime.Agent{Model: model}, runtime.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))), runtime.WithTools(
			afterWriting("fails", func() error { return errors.New("no") }),
			afterWriting("coded", func() error { return tools.Errorf(messages.CodeUnavailable, "later") }),
			afterWriting("panics", func() error { panic("a secret") }),
			afterWriting("exits", func() error { goruntime.Goexit(); return nil }),
			noter("fine", 0))).Session("s")

		for range 12 { // more than Proto.Actor's supervisor would allow
			reply := send(t, session, "go")
			assert.Equal(t, []messages.Code{"failed", "unavailable", "panic", "panic", "unknown_tool", "invalid_arguments", "invalid_arguments", ""}, codes(reply))
			assert.Contains(t, reply.Calls[4].Error.Message, "fails")
			assert.NotContains(t, reply.Calls[2].Error.Message, "goroutine")
		}
		assert.Equal(t, slices.Repeat([]string{"fine"}, 12), stateOf(t, session, notes))
		assert.Equal(t, "error (failed): no", texts(t, session)[2])
		assert.Contains(t, logged.String(), "calls_test.go")
		assert.NotContains(t, logged.String(), "a secret")
	})
}

func TestTimeoutHoldsWhenTheToolIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lateWrite, seen := make(chan error, 1), make(chan error, 1)
		deaf := action("deaf", func(ctx context.Context) error {
			time.Sleep(time.Hour)
			seen <- ctx.Err()
			lateWrite <- tools.Append(ctx, notes, "late")
			return nil
		}, tools.Timeout(2*time.Second))
		model := scripted.New(calls("deaf", "polite"), scripted.Text("ok"))
		rt := start(t, runtime.Agent{Model: model}, runtime.WithTools(deaf, noter("polite", time.Hour)))

		began := time.Now()
		reply := send(t, rt.Session("s"), "go")

		assert.Equal(t, time.Minute, time.Since(began))
		assert.Equal(t, []messages.Code{"timeout", "timeout"}, codes(reply))
		assert.Contains(t, reply.Calls[0].Error.Message, "may have run")
		assert.Contains(t, model.Requests()[0].Tools[0].Description, "2s")
		synctest.Wait()
		running := rt.Stats().RunningCalls
		require.Len(t, running, 1)
		assert.Equal(t, runtime.RunningCall{Session: messages.SessionID{ID: "s"}, Tool: "deaf", ID: reply.Calls[0].ID, Running: time.Minute, Overdue: true}, running[0])
		require.ErrorIs(t, <-seen, context.DeadlineExceeded)
		require.ErrorIs(t, <-lateWrite, tools.ErrNoCall)
		assert.Empty(t, stateOf(t, rt.Session("s"), notes))
	})
}

func TestMaxConcurrentIsFirstComeFirstServedAcrossSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		order := make(chan string, 8)
		scarce := func() tools.Tool {
			return action("scarce", func(ctx context.Context) error {
				order <- tools.CallFrom(ctx).Session
				time.Sleep(time.Second)
				return nil
			}, tools.MaxConcurrent(1))
		}
		rt := start(t, runtime.Agent{Model: callsThenAnswers(calls("scarce", "scarce"))}, runtime.WithTools(scarce()))
		began := time.Now()
		sendAside(t.Context(), rt.Session("a"), "go")
		sendAside(t.Context(), rt.Session("b"), "go")
		assert.EqualValues(t, 3, rt.Stats().WaitingForSlot)
		require.NoError(t, rt.Replace(t.Context(), scarce()))
		send(t, rt.Session("c"), "go")

		assert.Equal(t, 6*time.Second, time.Since(began))
		for _, want := range "aabbcc" {
			assert.Equal(t, string(want), <-order)
		}
	})
}

func TestSlotStaysTakenUntilTheToolReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, _ := scriptedSession(t, []tools.Tool{stuck(t, "a", tools.MaxConcurrent(1))}, calls("a"), calls("a"), scripted.Text("ok"))
		reply := send(t, session, "go")
		assert.Equal(t, []messages.Code{"timeout", "timeout"}, codes(reply))
		assert.Contains(t, reply.Calls[1].Error.Message, "did not run")
	})
}

func TestCancelKeepsRealResultsAndSaysWhatMayHaveRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, _ := scriptedSession(t, []tools.Tool{noter("quick", 0), stuck(t, "hung"), noter("last", 0, tools.Sequential())},
			calls("hung", "quick", "last"), scripted.Text("ok"))
		turn := sendAside(t.Context(), session, "go")
		assert.Empty(t, stateOf(t, session, notes), "quick commits only after hung")
		assert.Len(t, texts(t, session), 2)

		require.NoError(t, session.Cancel(t.Context()))

		got := <-turn
		require.ErrorIs(t, got.err, runtime.ErrCancelled)
		assert.Equal(t, []messages.Code{"cancelled", "", "cancelled"}, codes(got.Reply))
		assert.Contains(t, got.Calls[0].Error.Message, "may have run")
		assert.Contains(t, got.Calls[2].Error.Message, "did not run")
		assert.Equal(t, []string{"quick"}, stateOf(t, session, notes))
		assert.Equal(t, "ok", send(t, session, "again").Text)
		require.NoError(t, session.Cancel(t.Context()), "there is nothing to cancel")
	})
}

func TestCallKnowsWhomItRunsFor(t *testing.T) {
	type requestKey struct{}
	var info tools.CallInfo
	var value any
	spy := action("spy", func(ctx context.Context) error {
		info, value = tools.CallFrom(ctx), ctx.Value(requestKey{})
		return nil
	})
	session := start(t, runtime.Agent{Model: callsThenAnswers(calls("spy"))}, runtime.WithTools(spy)).Tenant("acme").Session("s")
	ctx := context.WithValue(t.Context(), requestKey{}, "mine")

	reply, err := session.Send(ctx, "go", runtime.AsUser("ada"))
	require.NoError(t, err)
	firstKey := info.Key
	assert.Equal(t, tools.CallInfo{Tenant: "acme", Session: "s", User: "ada", Tool: "spy", ID: reply.Calls[0].ID, Key: firstKey}, info)
	assert.Equal(t, "mine", value)

	_, err = session.Start(ctx, "go")
	require.NoError(t, err)
	wait(t, session, 0)
	assert.Nil(t, value)
	assert.NotEqual(t, firstKey, info.Key)
}

func TestMiddlewareWrapsCallsAndRequests(t *testing.T) {
	redact := func(ctx context.Context, arguments json.RawMessage, next tools.Handler) (tools.Output, error) {
		if tools.CallFrom(ctx).Tool == "b" {
			panic("bug")
		}
		output, err := next(ctx, arguments)
		output.Parts = []messages.Part{messages.TextPart("[" + output.Parts[0].Text + "]")}
		return output, err
	}
	guard := func(ctx context.Context, request *models.Request, next models.Model) (*models.Response, error) {
		if request.Last().Text() == "rude" {
			return &models.Response{Message: messages.Assistant("no")}, nil
		}
		return next.Generate(ctx, request)
	}
	session := start(t, runtime.Agent{Model: callsThenAnswers(calls("a", "b"))}, runtime.WithTools(noter("a", 0), noter("b", 0)),
		runtime.WithToolMiddleware(redact, redact), runtime.WithModelMiddleware(guard)).Session("s")

	reply := send(t, session, "go")
	assert.Equal(t, "[[a]]", reply.Calls[0].Output)
	assert.Equal(t, []messages.Code{"", "panic"}, codes(reply))
	assert.Equal(t, "no", send(t, session, "rude").Text)
}
