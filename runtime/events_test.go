package runtime_test

import (
	"context"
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
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

// shown is what a reader that obeys resets has on its screen.
type shown struct {
	types   []messages.EventType
	text    string
	cursors []int64
	reply   *runtime.Reply
}

func (s *shown) add(event messages.Event) {
	if len(s.types) == 0 || s.types[len(s.types)-1] != event.Type {
		s.types = append(s.types, event.Type)
	}
	if event.Seq != 0 {
		s.cursors = append(s.cursors, event.Seq)
	}
	switch event.Type {
	case messages.EventTextDelta:
		s.text += event.Text
	case messages.EventReset:
		s.text = ""
	}
	s.reply = event.Reply
}

func watch(t *testing.T, events func(func(messages.Event, error) bool)) (seen shown) {
	t.Helper()
	for event, err := range events {
		require.NoError(t, err)
		seen.add(event)
	}
	return seen
}

func upTo(n int64) (seqs []int64) {
	for seq := range n {
		seqs = append(seqs, seq+1)
	}
	return seqs
}

func TestStreamGivesTypedEventsInOrder(t *testing.T) {
	session, _ := scriptedSession(t, []tools.Tool{noter("a", 0)},
		calls("a").WithReasoning("hm"), scripted.Text("hello there").Chunked(2).WithUsage(messages.Usage{Output: 3}))
	seen := watch(t, session.Stream(t.Context(), "go"))
	assert.Equal(t, []messages.EventType{
		"accepted", "turn_started", "reasoning_delta", "model_replied", "call_started", "state_changed", "call_finished",
		"text_delta", "model_replied", "usage", "turn_ended",
	}, seen.types)
	assert.Equal(t, "hello there", seen.text)
	assert.Equal(t, "hello there", seen.reply.Text)
	assert.Equal(t, upTo(seen.reply.Cursor), seen.cursors)
}

func TestRetryResetsTheDeltas(t *testing.T) {
	model := models.Func(func(_ context.Context, request *models.Request) (*models.Response, error) {
		request.Emit(models.DeltaText, "wrong")
		request.Emit(models.DeltaReset, "")
		request.Emit(models.DeltaText, "right")
		return &models.Response{Message: messages.Assistant("right")}, nil
	})
	assert.Equal(t, "right", watch(t, start(t, runtime.Agent{Model: model}).Session("s").Stream(t.Context(), "go")).text)
}

func TestLeavingTheStreamCancelsTheTurn(t *testing.T) {
	session, _ := scriptedSession(t, []tools.Tool{noter("a", time.Hour)}, calls("a"))
	for event := range session.Stream(t.Context(), "go") {
		if event.Type == messages.EventCallStarted {
			break
		}
	}
	_, err := session.Wait(t.Context(), 0)
	require.ErrorIs(t, err, runtime.ErrCancelled)
}

func TestSlowReaderSlowsNobodyAndMissesNothing(t *testing.T) {
	long := strings.Repeat("0123456789", 1000)
	for name, steps := range map[string][]scripted.Step{
		"many deltas":  {scripted.Text(long).Chunked(1)},
		"many records": append(slices.Repeat([]scripted.Step{calls(slices.Repeat([]string{"a"}, 200)...)}, 5), scripted.Text("")),
	} {
		synctest.Test(t, func(t *testing.T) {
			session, _ := scriptedSession(t, []tools.Tool{noter("a", 0)}, steps...)
			var seen shown
			for event, err := range session.Stream(t.Context(), "go") {
				require.NoError(t, err)
				if seen.add(event); event.Seq == 1 {
					assert.Equal(t, messages.StatusDone, wait(t, session, event.Turn).Status)
				}
			}
			assert.Equal(t, seen.reply.Text, seen.text, name)
			assert.Equal(t, upTo(seen.reply.Cursor), seen.cursors, name)
		})
	}
}

func TestFollowerGetsEachEventOnceAndTheTextSoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, _ := scriptedSession(t, nil, scripted.Text("abcdef").Chunked(1).Paced(time.Second), scripted.Text("g"))
		sendAside(t.Context(), session, "go")
		time.Sleep(3500 * time.Millisecond)

		var seen shown
		var ending error
		go func() {
			for event, err := range session.Events(t.Context(), 1) {
				seen.add(event)
				ending = err
			}
		}()
		time.Sleep(time.Hour) // long enough for the session to leave memory
		reply := send(t, session, "again")
		synctest.Wait() // a delete would end the follower before it has read that turn
		require.NoError(t, session.Delete(t.Context()))
		synctest.Wait()

		assert.Equal(t, "abcdefg", seen.text)
		assert.Equal(t, upTo(reply.Cursor)[1:], seen.cursors)
		require.ErrorIs(t, ending, runtime.ErrNotFound)
	})
}

func TestFollowerSeesWhatAnotherProcessWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := runtime.WithStore(memory.New())
		writer, reader := start(t, runtime.Agent{Model: echo(time.Minute)}, shared), start(t, runtime.Agent{Model: echo(0)}, shared)
		turn := sendAside(t.Context(), writer.Session("s"), "go")
		var seen shown
		for event, err := range reader.Session("s").Events(t.Context(), 0) {
			require.NoError(t, err)
			if seen.add(event); event.Type == messages.EventTurnEnded {
				break
			}
		}
		assert.Equal(t, upTo((<-turn).Cursor), seen.cursors)
	})
}

func TestReplyThatWasNotStoredIsTakenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &faultyStore{Store: memory.New(), cutBefore: 2}
		session := start(t, runtime.Agent{Model: echo(time.Millisecond)}, runtime.WithStore(store)).Session("s")
		followed := make(chan shown)
		go func() {
			var seen shown
			for event := range session.Events(t.Context(), 0) {
				if seen.add(event); event.Type == messages.EventTurnEnded {
					break
				}
			}
			followed <- seen
		}()
		_, err := session.Send(t.Context(), "go")
		require.ErrorIs(t, err, runtime.ErrStore)
		store.cut.Store(false)
		wait(t, session, 0)
		assert.Equal(t, "re: go", (<-followed).text)
	})
}
