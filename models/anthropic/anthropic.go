// Package anthropic is a model for Anthropic's Messages API, with thinking,
// images and prompt caching.
package anthropic

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

// ErrNoKey is the error of a model that is for Anthropic's own API and has no key.
var ErrNoKey = errors.New("no API key for Anthropic: set ANTHROPIC_API_KEY")

var vendor = wire.Vendor{Host: "api.anthropic.com", KeyVariable: "ANTHROPIC_API_KEY", URLVariable: "ANTHROPIC_BASE_URL"}

const path = "v1/messages"

// Model is one model at one endpoint. Share it between sessions: they then share
// its encoded tools, and slow down together after a 429.
type Model struct {
	name   string
	client *wire.Client
	err    error
}

// New returns the model with the given name. It reads the environment now, and
// uses no network. A bad setting is reported by [Model.Err] and by every request.
func New(name string, opts ...Option) *Model {
	c := &config{Config: wire.NewConfig(name)}
	for _, opt := range opts {
		opt(c)
	}
	client, err := c.connect()
	if err != nil && !errors.Is(err, ErrNoKey) {
		err = fmt.Errorf("anthropic: %w", err)
	}
	return &Model{name: name, client: client, err: err}
}

// Err returns what is wrong with the model's settings, such as [ErrNoKey], or nil.
func (m *Model) Err() error { return m.err }

// Generate implements [models.Model]. A failure of the server is a [*models.Error].
func (m *Model) Generate(ctx context.Context, request *models.Request) (*models.Response, error) {
	if m.err != nil {
		return nil, m.err
	}
	return m.client.Generate(ctx, request)
}

// Name implements [models.Named].
func (m *Model) Name() (provider, model string) { return "anthropic", m.name }

// CloseIdleConnections closes the connections kept for reuse. The model stays usable.
func (m *Model) CloseIdleConnections() { m.client.CloseIdleConnections() }

func (c *config) connect() (*wire.Client, error) {
	target, err := c.Resolve(vendor)
	switch {
	case err != nil:
		return nil, err
	case target.Official && target.Key == "" && c.Header.Get("Authorization") == "" && c.Header.Get("X-Api-Key") == "":
		return nil, ErrNoKey
	case c.thinking == budgeted && (c.budget < 1024 || c.budget >= c.outputLimit()):
		return nil, fmt.Errorf("thinking budget: want at least 1024 tokens and less than the output limit, got %d", c.budget)
	}
	// Not sdk.NewClient, which sends the environment's credentials to any base URL.
	client := &sdk.Client{Options: []option.RequestOption{
		option.WithBaseURL(target.URL.String()), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
	}}
	if target.Key != "" {
		client.Options = append(client.Options, option.WithAPIKey(target.Key))
	}
	for header := range c.Header {
		client.Options = append(client.Options, option.WithHeader(header, c.Header.Get(header)))
	}
	reference := target.Reference(path)
	post := func(ctx context.Context, doer wire.Doer) (response *http.Response, err error) {
		err = client.Post(ctx, reference, nil, &response, option.WithHTTPClient(doer))
		return response, err
	}
	return wire.NewClient(&c.Config, target, path, newProtocol(c), post)
}
