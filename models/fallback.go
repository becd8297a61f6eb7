package models

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

const (
	shortestRest = 30 * time.Second
	longestRest  = 10 * time.Minute
)

// Fallback returns a model that asks first, and the others in order when that
// fails. A model that is down then rests for 30 seconds, or for as long as it
// asked, up to 10 minutes: it is asked only if all the others fail. After the
// rest, one request finds out whether it is back.
//
// A cancelled request, an overflow and a request refused as invalid go to no
// other model. If all fail, the error joins theirs, the latest first.
func Fallback(first Model, others ...Model) Model {
	chain := fallback{{model: first}}
	for _, model := range others {
		chain = append(chain, &candidate{model: model})
	}
	return chain
}

type fallback []*candidate

type candidate struct {
	model     Model
	restUntil atomic.Pointer[time.Time] // nil while it is up
}

func (f fallback) Name() (provider, model string) { return NameOf(f[0].model) }

func (f fallback) CloseIdleConnections() {
	for _, c := range f {
		CloseIdleConnections(c.model)
	}
}

func (f fallback) Generate(ctx context.Context, request *Request) (*Response, error) {
	var failures error
	// Resting models are put back at the end of the list.
	order := f[:len(f):len(f)]
	for i := 0; i < len(order); i++ {
		c := order[i]
		if i < len(f) && !c.available() {
			order = append(order, c)
			continue
		}
		if failures != nil {
			request.Emit(DeltaReset, "")
		}
		response, err := c.model.Generate(ctx, request)
		if err == nil {
			c.restUntil.Store(nil)
			return response, nil
		}
		if ctx.Err() != nil || isRequestsFault(err) {
			return nil, err
		}
		c.failed(err)
		failures = errors.Join(err, failures)
	}
	return nil, failures
}

// available reports whether to ask the model now. Of the requests that come
// after a rest, the one that gets true begins the next rest for the others.
func (c *candidate) available() bool {
	until := c.restUntil.Load()
	if until == nil {
		return true
	}
	now := time.Now()
	return !now.Before(*until) && c.restUntil.CompareAndSwap(until, new(now.Add(shortestRest)))
}

func (c *candidate) failed(err error) {
	if errors.Is(err, &messages.Error{Code: messages.CodeQueueFull}) {
		return // it is busy, which one tenant can cause
	}
	rest := shortestRest
	if failure, ok := errors.AsType[*Error](err); ok {
		if failure.Status == http.StatusBadRequest {
			return // it answered, but with a call that could not be read
		}
		rest = min(max(rest, failure.RetryAfter), longestRest)
	}
	c.restUntil.Store(new(time.Now().Add(rest)))
}

func isRequestsFault(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	invalid := failure.Status == http.StatusBadRequest || failure.Status == http.StatusUnprocessableEntity
	return failure.Overflow || failure.Code == CodeCutCalls || invalid && !failure.Retryable
}
