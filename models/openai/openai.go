// Package openai is a model for OpenAI's Responses API and for Chat Completions,
// which most other servers speak: Ollama, vLLM, llama.cpp, Gemini, DeepSeek,
// Groq, Mistral, OpenRouter and more.
package openai

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

// ErrNoKey is the error of a model that is for OpenAI's own API and has no key.
var ErrNoKey = errors.New("no API key for OpenAI: set OPENAI_API_KEY, " +
	"or set OPENAI_BASE_URL to a local server, such as http://localhost:11434/v1")

var vendor = wire.Vendor{Host: "api.openai.com", Path: "/v1", KeyVariable: "OPENAI_API_KEY", URLVariable: "OPENAI_BASE_URL"}

var azureDomains = []string{"openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com", "openai.azure.us"}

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
		err = fmt.Errorf("openai: %w", err)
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
func (m *Model) Name() (provider, model string) { return "openai", m.name }

// CloseIdleConnections closes the connections kept for reuse. The model stays usable.
func (m *Model) CloseIdleConnections() { m.client.CloseIdleConnections() }

func (c *config) connect() (*wire.Client, error) {
	target, err := c.Resolve(vendor)
	if err != nil {
		return nil, err
	}
	if target.Official && target.Key == "" && c.Header.Get("Authorization") == "" {
		return nil, ErrNoKey
	}
	c.hosted = target.Official || wire.InDomain(target.URL, azureDomains...)
	switch {
	case c.api == Responses || c.api == "" && c.hosted:
		return wire.NewClient(&c.Config, target, "responses", newResponses(c), c.poster(target, "responses"))
	case c.api == Chat || c.api == "":
		return wire.NewClient(&c.Config, target, "chat/completions", newChat(c), c.poster(target, "chat/completions"))
	}
	return nil, fmt.Errorf("API: want %q or %q, got %q", Chat, Responses, c.api)
}

func (c *config) poster(target wire.Target, path string) wire.Post {
	// Not sdk.NewClient, which sends the environment's key and headers to any base URL.
	client := &sdk.Client{Options: []option.RequestOption{option.WithBaseURL(target.URL.String()), option.WithMaxRetries(0)}}
	if target.Key != "" {
		client.Options = append(client.Options, option.WithAPIKey(target.Key))
	}
	for header, variable := range map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"} {
		if value := os.Getenv(variable); target.Ambient && value != "" {
			client.Options = append(client.Options, option.WithHeader(header, value))
		}
	}
	for header := range c.Header {
		client.Options = append(client.Options, option.WithHeader(header, c.Header.Get(header)))
	}
	reference := target.Reference(path)
	return func(ctx context.Context, doer wire.Doer) (response *http.Response, err error) {
		err = client.Post(ctx, reference, nil, &response, option.WithHTTPClient(doer))
		return response, err
	}
}
