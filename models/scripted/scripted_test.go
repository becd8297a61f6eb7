package scripted_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

func ExampleNew() {
	model := scripted.New(
		scripted.Calls(scripted.Call("calculator", `{"expression": "6 * 7"}`)),
		scripted.Text("It is 42."),
	)
	first, _ := model.Generate(context.Background(), &models.Request{})
	second, _ := model.Generate(context.Background(), &models.Request{})
	_, err := model.Generate(context.Background(), &models.Request{})
	fmt.Println(first.Message.Calls[0].Name)
	fmt.Println(second.Message.Text())
	fmt.Println(err)
	// Output:
	// calculator
	// It is 42.
	// scripted: no step left: this is request 3, and the script has 2
}

func TestAStepStreamsAtItsPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := scripted.Text("héllo").WithReasoning("hm").Chunked(2).After(time.Minute).Paced(time.Second).
			WithUsage(messages.Usage{Input: 1, Output: 2}).Truncated()
		began, seen := time.Now(), ""
		response, err := scripted.New(step).Generate(t.Context(), &models.Request{
			OnDelta: func(delta models.Delta) { seen += fmt.Sprintf("%s@%v ", delta.Text, time.Since(began)) },
		})
		require.NoError(t, err)
		assert.Equal(t, "hm@1m0s hé@1m1s ll@1m2s o@1m3s ", seen)
		assert.Equal(t, "hm héllo", response.Message.Reasoning()+" "+response.Message.Text())
		assert.EqualValues(t, 3, response.Usage.Total)
		assert.True(t, response.Truncated)
	})
}

func TestEveryWaitEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := scripted.Text("late")
		for _, step := range []scripted.Step{step.After(time.Hour), step.Paced(time.Hour), step.When(make(chan struct{}))} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := scripted.New(step).Generate(ctx, &models.Request{})
			cancel()
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
	})
}

func TestOnlyAScriptKeepsItsRequests(t *testing.T) {
	script := scripted.New(scripted.Fail(io.EOF))
	decided := scripted.Func(func(*models.Request) scripted.Step { return scripted.Fail(io.EOF) })
	request := &models.Request{Messages: []*messages.Message{new(messages.User("Hi"))}}
	for _, model := range []*scripted.Model{script, decided} {
		_, err := model.Generate(t.Context(), request)
		assert.ErrorIs(t, err, io.EOF)
	}
	request.Messages[0].Parts[0].Text = "changed"
	assert.Equal(t, "Hi", script.Requests()[0].Messages[0].Text())
	assert.Empty(t, decided.Requests())
}
