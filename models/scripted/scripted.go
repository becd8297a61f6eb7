// Package scripted is a model for tests: its replies, latency and errors are
// whatever the test says. It uses no network, and its waits follow
// testing/synctest.
package scripted

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// ErrExhausted is the error of a request that comes after the last step.
var ErrExhausted = errors.New("scripted: no step left")

// Model answers each request with a [Step]. It is safe for concurrent use.
type Model struct {
	decide func(*models.Request) Step

	mu       sync.Mutex
	requests []*models.Request
}

// New returns a model that plays one step for each request, in order, whichever
// session asks. Later requests fail with [ErrExhausted].
func New(steps ...Step) *Model {
	steps = slices.Clone(steps)
	m := new(Model)
	m.decide = func(request *models.Request) Step {
		n := m.record(request)
		if n > len(steps) {
			return Fail(fmt.Errorf("%w: this is request %d, and the script has %d", ErrExhausted, n, len(steps)))
		}
		return steps[n-1]
	}
	return m
}

// Func returns a model that asks decide for each step, from many goroutines at
// once. It keeps nothing, so it suits any number of sessions.
func Func(decide func(*models.Request) Step) *Model { return &Model{decide: decide} }

// Generate plays the next step, or returns the context's error if that ends first.
func (m *Model) Generate(ctx context.Context, request *models.Request) (*models.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	step := m.decide(request)
	return step.play(ctx, request)
}

// Name implements [models.Named].
func (m *Model) Name() (provider, model string) { return "scripted", "scripted" }

// Requests returns the requests that a model from [New] has had so far, in
// order, without their OnDelta and Cache. They must not be changed.
func (m *Model) Requests() []*models.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// record keeps a copy of the request and returns its number, counted from 1.
func (m *Model) record(request *models.Request) int {
	kept := *request
	kept.OnDelta, kept.Cache = nil, nil
	kept.Tools = slices.Clone(request.Tools)
	kept.Messages = make([]*messages.Message, len(request.Messages))
	for i, message := range request.Messages {
		kept.Messages[i] = new(message.Clone())
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, &kept)
	return len(m.requests)
}
