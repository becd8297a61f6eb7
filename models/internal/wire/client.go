// Package wire is what the providers have in common: a pooled transport, the
// event stream, retries and the cool-down after a 429, error classification,
// and tool names, schemas and call ids that every server accepts.
//
// A provider supplies a [Protocol], which knows the JSON and nothing else.
package wire

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/models"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 8 * time.Second
	// maxWait is the longest that one attempt is put off. A server that asks for
	// more is down, as far as this request goes.
	maxWait = time.Minute
)

// Protocol is one API's request and stream format.
type Protocol interface {
	// Opening returns the fields that are the same in every request; see [Config.Opening].
	Opening(Quirks) ([]byte, error)
	// Encode adds the rest of the request to a body that holds the opening.
	Encode(*Body, *models.Request, Dialect)
	// NewDecoder returns the reader of one stream, which writes to the reply.
	NewDecoder(*Reply) Decoder
	// Lessons lists the refusals that another way of asking avoids.
	Lessons() []Lesson
}

// Doer sends a request that an SDK has addressed and signed.
type Doer interface {
	Do(*http.Request) (*http.Response, error)
}

// Post has a provider's SDK send one POST through doer, which adds the body.
type Post func(ctx context.Context, doer Doer) (*http.Response, error)

// Dialect is how requests to one endpoint are written at present.
type Dialect struct {
	// Endpoint tags echoes, and Format the cached history.
	Endpoint, Format string
	Quirks           Quirks
	opening          []byte
}

// Client makes the requests of one model.
type Client struct {
	config   *Config
	target   Target
	protocol Protocol
	post     Post
	http     *http.Client
	throttle *throttle

	learning sync.Mutex
	dialect  atomic.Pointer[Dialect]
}

// NewClient returns a client for the API at path, below the target's URL.
func NewClient(config *Config, target Target, path string, protocol Protocol, post Post) (*Client, error) {
	opening, err := protocol.Opening(0)
	if err != nil {
		return nil, err
	}
	c := &Client{
		config: config, target: target, protocol: protocol, post: post,
		http: withoutRedirects(config.HTTPClient), throttle: newThrottle(),
	}
	// The model is part of the endpoint: behind a gateway, it picks the provider.
	endpoint := target.URL.Host + target.URL.JoinPath(path).Path + " " + config.Model
	c.dialect.Store(&Dialect{Endpoint: endpoint, Format: endpoint, opening: opening})
	return c, nil
}

// CloseIdleConnections closes the pooled connections. A nil client has none.
func (c *Client) CloseIdleConnections() {
	if c != nil {
		c.http.CloseIdleConnections()
	}
}

// Generate asks until it has a whole reply or runs out of retries. It fails
// with the context's error or a [*models.Error].
func (c *Client) Generate(ctx context.Context, request *models.Request) (*models.Response, error) {
	if request.Cache == nil {
		request = new(*request)
		request.Cache = new(models.Cache)
	}
	for retries := 0; ; {
		if err := c.throttle.wait(ctx); err != nil {
			return nil, err
		}
		attempt := newAttempt(c, request)
		response, failure := attempt.run(ctx)
		if failure == nil {
			return response, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		attempt.reply.retract()
		if c.adapt(request, attempt.dialect, failure) {
			continue
		}
		if !failure.Retryable || failure.RetryAfter > maxWait || errors.Is(failure, errSilent) {
			return nil, failure
		}
		delay := max(failure.RetryAfter, backoff(retries, failure))
		if failure.Status == http.StatusTooManyRequests {
			c.throttle.pause(delay, failure)
		}
		if retries++; retries > c.config.Retries {
			return nil, failure
		}
		if err := sleep(ctx, delay); err != nil {
			return nil, err
		}
	}
}

// learn writes all later requests with the quirk.
func (c *Client) learn(quirk Quirks) bool {
	c.learning.Lock()
	defer c.learning.Unlock()
	next := *c.dialect.Load()
	next.Quirks |= quirk
	next.Format = next.Endpoint + " " + strconv.Itoa(int(next.Quirks))
	opening, err := c.protocol.Opening(next.Quirks)
	if err != nil {
		return false
	}
	next.opening = opening
	c.dialect.Store(&next)
	return true
}

// backoff is the wait after a failure for which the server named none.
func backoff(retries int, failure *models.Error) time.Duration {
	if failure.RetryAfter > 0 {
		return 0
	}
	delay := min(firstBackoff<<min(retries, 8), maxBackoff)
	return delay - rand.N(delay/4)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
