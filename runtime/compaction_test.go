package runtime_test

import (
	"context"
	"fmt"
	"slices"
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
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

// narrowModel refuses requests of more than window tokens, as a provider would.
type narrowModel struct {
	t         *testing.T
	window    int
	previous  []*messages.Message
	summaries int
	overflows int
}

func (m *narrowModel) step(request *models.Request) scripted.Step {
	size := len(request.Instructions)
	for _, message := range request.Messages {
		size += len(message.Text()) + 16
	}
	switch {
	case size/4 > m.window:
		m.overflows++
		return scripted.Fail(&models.Error{Status: 400, Message: "too long", Overflow: true})
	case request.Cache == nil:
		m.summaries, m.previous = m.summaries+1, nil
		return scripted.Text("the notes")
	}
	assert.Equal(m.t, m.previous, append([]*messages.Message(nil), request.Messages[:len(m.previous)]...), "the prefix changed without a summary")
	m.previous = request.Messages
	if strings.HasPrefix(request.Last().Text(), "fetch") {
		return calls("fetch", "fetch")
	}
	return scripted.Text("done").WithUsage(messages.Usage{Input: int64(size / 4)})
}

func narrowSession(t *testing.T, configured bool, resultBytes int, options ...runtime.Option) (runtime.Session, *narrowModel) {
	model := &narrowModel{t: t, window: 2000}
	agent := runtime.Agent{Model: scripted.Func(model.step)}
	if configured {
		agent.Window = model.window
	}
	fetch := tools.New("fetch", "Fetches", func(context.Context, none) (string, error) { return strings.Repeat("数据", resultBytes/6), nil })
	return start(t, agent, append(options, runtime.WithTools(fetch))...).Session("s"), model
}

func TestLongConversationIsSummarisedAndKeepsItsOriginals(t *testing.T) {
	for _, configured := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			store := &faultyStore{Store: memory.New()}
			session, model := narrowSession(t, configured, 300, runtime.WithStore(store))
			for i := range 300 {
				require.Equal(t, "done", send(t, session, fmt.Sprint("fetch ", i)).Text)
			}
			time.Sleep(time.Hour)
			send(t, session, "still there?")

			assert.Equal(t, configured, model.overflows == 0)
			assert.InDelta(t, 80, model.summaries, 60)
			assert.Contains(t, model.previous[0].Text(), "the notes")
			assert.Len(t, texts(t, session), 300*5+2)
			assert.Less(t, store.loaded.Load(), int64(400), "waking follows the window")
		})
	}
}

func TestResultOfTenWindowsDoesNotWedge(t *testing.T) {
	for _, configured := range []bool{true, false} {
		session, model := narrowSession(t, configured, 10*2000*4)
		assert.Equal(t, "done", send(t, session, "fetch the report").Text)
		assert.Contains(t, model.previous[0].Text(), "fetch the report")
		assert.Equal(t, configured, model.overflows == 0)
		assert.LessOrEqual(t, model.summaries, 48)
	}
}

func TestMessageLargerThanTheWindowFailsOnlyItsOwnTurn(t *testing.T) {
	session, _ := narrowSession(t, false, 0)
	send(t, session, "hello")
	_, err := session.Send(t.Context(), strings.Repeat("long ", 10_000))
	require.ErrorIs(t, err, runtime.ErrOverflow)
	assert.Equal(t, "done", send(t, session, "shorter").Text)
}

func TestAttemptsToFitAreBounded(t *testing.T) {
	requests := 0
	model := scripted.Func(func(*models.Request) scripted.Step {
		requests++
		return scripted.Fail(&models.Error{Message: "too long", Overflow: true})
	})
	session := start(t, runtime.Agent{Model: model}).Session("s")
	require.NoError(t, session.Import(t.Context(), messages.User(strings.Repeat("a", 1<<20)), messages.Assistant("ok")))
	_, err := session.Send(t.Context(), "go")
	require.ErrorIs(t, err, runtime.ErrOverflow)
	assert.LessOrEqual(t, requests, 12)
}

func TestImageThatTheProviderRefusesDoesNotWedge(t *testing.T) {
	picture := []byte("\x89PNG\r\n\x1a\n, cut short")
	model := scripted.Func(func(request *models.Request) scripted.Step {
		switch {
		case slices.ContainsFunc(request.Messages, func(m *messages.Message) bool { return m.Images() != nil }):
			return scripted.Fail(&models.Error{Status: 400, Message: "could not process image"})
		case request.Last().Text() == "take one":
			return calls("screenshot")
		default:
			return scripted.Text("done")
		}
	})
	screenshot := tools.New("screenshot", "Takes one", func(context.Context, none) (tools.Output, error) {
		return tools.Output{Parts: []messages.Part{messages.ImagePart("image/png", picture)}}, nil
	})
	session := start(t, runtime.Agent{Model: model}, runtime.WithTools(screenshot)).Session("s")

	_, err := session.Send(t.Context(), "look", runtime.WithImage("image/png", picture))
	require.ErrorIs(t, err, runtime.ErrModel)
	assert.Equal(t, "done", send(t, session, "never mind").Text)
	assert.Equal(t, "done", send(t, session, "take one").Text)
}

func TestRefusalThatASummaryCannotCureIsReportedAsItIs(t *testing.T) {
	model := scripted.Func(func(*models.Request) scripted.Step {
		return scripted.Fail(&models.Error{Status: 400, Message: "bad temperature"})
	})
	session := start(t, runtime.Agent{Model: model}).Session("s")
	for _, options := range [][]runtime.SendOption{{runtime.WithImage("image/png", []byte("x"))}, nil} {
		_, err := session.Send(t.Context(), "look", options...)
		require.ErrorIs(t, err, runtime.ErrModel)
		require.ErrorContains(t, err, "bad temperature")
	}
}

func TestCheckpointsDoNotRewriteImagesEveryTurn(t *testing.T) {
	const turns, imageBytes = 64, 128 << 10
	written := 0
	store := &faultyStore{Store: memory.New(), afterAppend: func(batch stores.Batch) {
		if batch.Checkpoint != nil {
			for _, message := range batch.Checkpoint.Window {
				written += message.Size()
			}
		}
	}}
	session := start(t, runtime.Agent{Model: echo(0)}, runtime.WithStore(store)).Session("s")
	for range turns {
		send(t, session, "look", runtime.WithImage("image/png", make([]byte, imageBytes)))
	}
	assert.Less(t, written, 3*turns*imageBytes)
}
