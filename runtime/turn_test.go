package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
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

func TestLoopRunsUntilTheModelAnswers(t *testing.T) {
	type sum struct{ A, B int64 }
	add := tools.New("add", "Adds", func(_ context.Context, in sum) (int64, error) { return in.A + in.B, nil })
	session, model := scriptedSession(t, []tools.Tool{add},
		scripted.Calls(scripted.Call("add", `{"A": 9007199254740993, "B": 2}`)).WithUsage(messages.Usage{Input: 5, Output: 1}),
		scripted.Text("big").WithUsage(messages.Usage{Input: 7, Output: 2}))

	reply := send(t, session, "add")

	assert.Equal(t, messages.StatusDone, reply.Status)
	assert.Equal(t, "big", reply.Text)
	assert.Equal(t, messages.Usage{Input: 12, Output: 3, Total: 15}, reply.Usage)
	assert.Equal(t, "9007199254740995", reply.Calls[0].Output)
	assert.Regexp(t, `^[A-Za-z0-9]{9}$`, reply.Calls[0].ID)
	assert.Equal(t, "9007199254740995", model.Requests()[1].Last().Text())
}

func TestMessagesAreTakenInArrivalOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := start(t, runtime.Agent{Model: echo(time.Second)}).Session("s")
		first, second := sendAside(t.Context(), session, "1"), sendAside(t.Context(), session, "2")
		assert.Equal(t, "re: 3", send(t, session, "3").Text)
		assert.Equal(t, "re: 1", (<-first).Text)
		assert.Equal(t, "re: 2", (<-second).Text)
		assert.Equal(t, []string{"1", "re: 1", "2", "re: 2", "3", "re: 3"}, texts(t, session))
	})
}

func TestSessionStaysUsableAfterAFailedTurn(t *testing.T) {
	down := &models.Error{Status: 500, Message: "down"}
	tooMany := make([]string, 257)
	for name, test := range map[string]struct {
		steps []scripted.Step
		want  error
	}{
		"max steps":      {[]scripted.Step{calls("a"), calls("a")}, runtime.ErrMaxSteps},
		"model error":    {[]scripted.Step{scripted.Fail(down)}, down},
		"too many calls": {[]scripted.Step{calls(tooMany...)}, runtime.ErrTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			model := scripted.New(append(test.steps, scripted.Text("fine"))...)
			session := start(t, runtime.Agent{Model: model, MaxSteps: 2}, runtime.WithTools(noter("a", 0))).Session("s")
			reply, err := session.Send(t.Context(), "go")
			require.ErrorIs(t, err, test.want)
			assert.Equal(t, messages.StatusFailed, reply.Status)
			assert.Equal(t, "fine", send(t, session, "again").Text)
		})
	}
}

func TestPanickingModelFailsOnlyItsTurn(t *testing.T) {
	model := scripted.Func(func(request *models.Request) scripted.Step {
		if request.Last().Text() == "boom" {
			panic("boom")
		}
		return scripted.Text("fine")
	})
	session := start(t, runtime.Agent{Model: model}).Session("s")
	_, err := session.Send(t.Context(), "boom")
	require.ErrorIs(t, err, runtime.ErrPanic)
	assert.Equal(t, "fine", send(t, session, "again").Text)
}

func TestEndingTheContextCancelsThatTurnAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := start(t, runtime.Agent{Model: echo(time.Minute)}).Session("s")
		runningCtx, cancelRunning := context.WithCancel(t.Context())
		queuedCtx, cancelQueued := context.WithCancel(t.Context())
		running, queued := sendAside(runningCtx, session, "1"), sendAside(queuedCtx, session, "2")
		kept := sendAside(t.Context(), session, "3")

		cancelQueued()
		require.ErrorIs(t, (<-queued).err, context.Canceled)
		assert.Empty(t, running)
		cancelRunning()
		assert.Equal(t, messages.StatusCancelled, (<-running).Status)
		assert.Equal(t, "re: 3", (<-kept).Text)
		assert.Equal(t, []string{"1", "3", "re: 3"}, texts(t, session))
	})
}

func TestStartedAndDetachedTurnsOutliveTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := start(t, runtime.Agent{Model: echo(time.Minute)}).Session("s")
		ctx, cancel := context.WithCancel(t.Context())
		started, err := session.Start(ctx, "1")
		require.NoError(t, err)
		assert.Equal(t, messages.StatusRunning, started.Status)
		detached := sendAside(ctx, session, "2", runtime.Detached())
		cancel()
		require.ErrorIs(t, (<-detached).err, context.Canceled)

		assert.Equal(t, "re: 2", wait(t, session, 0).Text)
		assert.Equal(t, "re: 1", wait(t, session, started.Turn).Text)
		_, err = session.Wait(t.Context(), started.Turn+1)
		require.ErrorIs(t, err, runtime.ErrNotFound)
	})
}

func TestBusySessionRejectsInterruptsOrIsSteered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, model := scriptedSession(t, []tools.Tool{noter("slow", time.Second)},
			calls("slow"), calls("slow"), scripted.Text("both"), scripted.Text("other's"))
		interrupted := sendAside(t.Context(), session, "first")
		_, err := session.Send(t.Context(), "no", runtime.RejectIfBusy())
		require.ErrorIs(t, err, runtime.ErrBusy)

		steered := sendAside(t.Context(), session, "second", runtime.Interrupt())
		require.ErrorIs(t, (<-interrupted).err, runtime.ErrCancelled)
		stranger := sendAside(t.Context(), session, "mine", runtime.Steer(), runtime.AsUser("other"))
		steering := send(t, session, "and this", runtime.Steer(), runtime.IdempotencyKey("k"))

		assert.Equal(t, "both", steering.Text)
		assert.Equal(t, steering, (<-steered).Reply)
		assert.Equal(t, "and this", model.Requests()[2].Last().Text())
		assert.Equal(t, "other's", (<-stranger).Text)
		assert.Equal(t, steering, send(t, session, "and this", runtime.IdempotencyKey("k")))
	})
}

func TestAKeyIsRefusedWithAnotherMessageOrUser(t *testing.T) {
	session, key := start(t, runtime.Agent{Model: echo(0)}).Session("s"), runtime.IdempotencyKey("k")
	first := send(t, session, "pay 5", key)

	_, err := session.Send(t.Context(), "pay 50", key)
	require.ErrorIs(t, err, runtime.ErrInvalid)
	_, err = session.Send(t.Context(), "pay 5", key, runtime.AsUser("eve"))
	require.ErrorIs(t, err, runtime.ErrInvalid)

	cursor, err := session.Cursor(t.Context())
	require.NoError(t, err)
	assert.Equal(t, first.Cursor, cursor)
}

func TestSendingAKeyTwiceGivesOneTurnAndTheSameReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, model := scriptedSession(t, []tools.Tool{noter("a", time.Second)}, calls("a"), scripted.Text("once"))
		first := sendAside(t.Context(), session, "pay", runtime.IdempotencyKey("k"))
		during := send(t, session, "pay", runtime.IdempotencyKey("k"))
		time.Sleep(time.Hour)
		after := send(t, session, "pay", runtime.IdempotencyKey("k"))

		assert.Equal(t, during, (<-first).Reply)
		assert.Equal(t, during, after)
		assert.Len(t, model.Requests(), 2)
	})
}

func TestBadInputIsRefusedAndNothingIsStored(t *testing.T) {
	rt := start(t, runtime.Agent{Model: echo(0)})
	for name, test := range map[string]struct {
		id, text string
		option   runtime.SendOption
		want     error
	}{
		"empty id":      {"", "hi", nil, runtime.ErrInvalid},
		"control in id": {"a\x00", "hi", nil, runtime.ErrInvalid},
		"reserved id":   {"sub:1", "hi", nil, runtime.ErrInvalid},
		"empty text":    {"s", "", nil, runtime.ErrInvalid},
		"not UTF-8":     {"s", "\xff", nil, runtime.ErrInvalid},
		"long text":     {"s", strings.Repeat("a", 1<<20+1), nil, runtime.ErrTooLarge},
		"large image":   {"s", "hi", runtime.WithImage("image/png", make([]byte, 20<<20+1)), runtime.ErrTooLarge},
		"not an image":  {"s", "hi", runtime.WithImage("text/html", []byte("x")), runtime.ErrInvalid},
		"unknown agent": {"s", "hi", runtime.ToAgent("nobody"), runtime.ErrInvalid},
	} {
		var options []runtime.SendOption
		if test.option != nil {
			options = append(options, test.option)
		}
		_, err := rt.Session(test.id).Send(t.Context(), test.text, options...)
		assert.ErrorIs(t, err, test.want, name)
	}
	page, err := rt.Sessions(t.Context(), runtime.Query{})
	require.NoError(t, err)
	assert.Empty(t, page.Sessions)
}

func TestQueueIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := start(t, runtime.Agent{Model: echo(time.Second)})
		session := rt.Session("s")
		for i := range 257 {
			_, err := session.Start(t.Context(), fmt.Sprint(i))
			require.NoError(t, err)
		}
		_, err := session.Start(t.Context(), "one more")
		require.ErrorIs(t, err, runtime.ErrQueueFull)
		require.ErrorContains(t, err, "256")
		assert.EqualValues(t, 256, rt.Stats().QueuedMessages)
		assert.Equal(t, "re: 256", wait(t, session, 0).Text)
		synctest.Wait()
		assert.Zero(t, rt.Stats().QueuedMessages)
	})
}

func TestWhatLeavesASessionIsACopy(t *testing.T) {
	session, model := scriptedSession(t, []tools.Tool{noter("a", 0)}, calls("a"), scripted.Text("1"), scripted.Text("2"))
	image := []byte("png")
	for event, err := range session.Stream(t.Context(), "go", runtime.WithImage("image/png", image)) {
		require.NoError(t, err)
		switch {
		case event.Message != nil && len(event.Message.Parts) > 0:
			event.Message.Parts[0].Text = "spoilt"
		case event.Call != nil:
			clear(event.Call.Arguments)
		case event.Changes != nil:
			clear(event.Changes[0].Value)
		case event.Reply != nil:
			clear(event.Reply.Calls[0].Arguments)
		}
	}
	clear(image)
	history, err := session.History(t.Context())
	require.NoError(t, err)
	history[2].Result.Parts[0].Text = "spoilt"

	send(t, session, "again")
	seen := model.Requests()[2].Messages
	assert.Equal(t, "go", seen[0].Text())
	assert.Equal(t, "png", string(seen[0].Images()[0].Data))
	assert.Equal(t, "{}", string(seen[1].Calls[0].Arguments))
	assert.Equal(t, "a", seen[2].Text())
	assert.Equal(t, []string{"a"}, stateOf(t, session, notes))
}

func TestImportSeedsAConversation(t *testing.T) {
	session, model := scriptedSession(t, nil, scripted.Text("ok"))
	result := func(id, text string) messages.Message {
		return messages.Message{Role: messages.RoleTool, Result: &messages.Result{CallID: id, Parts: []messages.Part{messages.TextPart(text)}}}
	}
	asking := messages.Message{Role: messages.RoleAssistant, Calls: []messages.Call{{ID: "x", Name: "a"}, {ID: "y", Name: "b"}}}

	require.ErrorIs(t, session.Import(t.Context(), messages.User("hi"), asking, result("x", "1")), runtime.ErrInvalid)
	require.ErrorIs(t, session.Import(t.Context(), result("x", "1")), runtime.ErrInvalid)
	require.NoError(t, session.Import(t.Context(), messages.User("hi"), asking, result("y", "2"), result("x", "1")))

	send(t, session, "next")
	assert.Equal(t, []string{"hi", "", "1", "2", "next", "ok"}, texts(t, session))
	assert.Len(t, model.Requests()[0].Messages, 5)
}

func TestNewRefusesBadSettings(t *testing.T) {
	model := echo(0)
	for want, build := range map[string]func() (*runtime.Runtime, error){
		"no Model": func() (*runtime.Runtime, error) { return runtime.New(runtime.Agent{}) },
		"negative": func() (*runtime.Runtime, error) { return runtime.New(runtime.Agent{Model: model, MaxSteps: -1}) },
		"no such tool": func() (*runtime.Runtime, error) {
			return runtime.New(runtime.Agent{Model: model, Approve: []string{"refnud"}})
		},
		"two agents": func() (*runtime.Runtime, error) {
			return runtime.New(runtime.Agent{Model: model}, runtime.WithAgents(runtime.Agent{Model: model}))
		},
		`no agent is named "gone"`: func() (*runtime.Runtime, error) {
			return runtime.New(runtime.Agent{Model: model}, runtime.WithTools(runtime.HandOffTool(runtime.Agent{Name: "gone"})))
		},
		"no agent is named": func() (*runtime.Runtime, error) {
			return runtime.New(runtime.Agent{Model: model}, runtime.WithTools(runtime.AgentTool(runtime.Agent{Name: "absent"})))
		},
	} {
		_, err := build()
		assert.True(t, errors.Is(err, runtime.ErrInvalid), want)
		assert.ErrorContains(t, err, want)
	}
}
