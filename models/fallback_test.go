package models_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/prompted"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

var down = scripted.Fail(&models.Error{Status: 503, Message: "down", Retryable: true})

func ExampleFallback() {
	first := scripted.New(scripted.Fail(&models.Error{Status: 503, Message: "overloaded"}))
	second := scripted.New(scripted.Text("Hello from the second model."))
	model := models.Fallback(models.Limit(first, models.Limits{Concurrent: 64, PerMinute: 3000}), second)

	response, _ := model.Generate(context.Background(), &models.Request{})
	fmt.Println(response.Message.Text())
	// Output: Hello from the second model.
}

func TestFallbackRestsTheFirstModelAndGoesBackLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := scripted.New(down.WithText("partial"), down.After(10*time.Second), scripted.Text("first"), scripted.Text("first"))
		model, request := models.Fallback(first, taking(0)), wiretest.Ask()
		shown := wiretest.Watch(request)
		wiretest.Must(t, model, request)
		assert.Equal(t, wiretest.Shown{Text: "ok", Resets: 1}, *shown)

		for _, want := range []int{1, 2} {
			for range 10 {
				go func() { assert.NoError(t, askAs(t.Context(), model, "")) }()
			}
			time.Sleep(time.Minute)
			assert.Len(t, first.Requests(), want, "none while it rests, then one probe")
		}
		for range 2 {
			assert.Equal(t, "first", wiretest.Must(t, model, wiretest.Ask()).Message.Text())
		}
	})
}

func TestARestingModelIsTheLastResort(t *testing.T) {
	model := models.Fallback(scripted.New(down, scripted.Text("first")), scripted.New(scripted.Text("second"), down))
	assert.Equal(t, "second", wiretest.Must(t, model, wiretest.Ask()).Message.Text())
	assert.Equal(t, "first", wiretest.Must(t, model, wiretest.Ask()).Message.Text())
	assert.ErrorIs(t, askAs(t.Context(), model, ""), scripted.ErrExhausted)
}

func TestTheRequestsOwnFailuresDoNotFallBack(t *testing.T) {
	second := scripted.New()
	for _, failure := range []*models.Error{{Overflow: true}, {Status: 400}, {Code: models.CodeCutCalls}} {
		assert.Same(t, failure, askAs(t.Context(), models.Fallback(scripted.New(scripted.Fail(failure)), second), ""))
	}
	ctx, cancel := context.WithCancel(t.Context())
	first := scripted.Func(func(*models.Request) scripted.Step { cancel(); return down })
	assert.ErrorContains(t, askAs(ctx, models.Fallback(first, second), ""), "down")
	assert.Empty(t, second.Requests())
}

type pooled struct {
	*scripted.Model
	closed int
}

func (p *pooled) CloseIdleConnections() { p.closed++ }

func TestWrappersPassOnTheNameAndTheClosing(t *testing.T) {
	inner := &pooled{Model: scripted.New()}
	model := models.Fallback(models.Limit(prompted.New(inner), models.Limits{}), inner)
	models.CloseIdleConnections(model)
	assert.Equal(t, 2, inner.closed)
	provider, _ := models.NameOf(model)
	assert.Equal(t, "scripted", provider)
}
