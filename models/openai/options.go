package openai

import (
	"maps"
	"net/http"
	"time"

	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

// API is a request format.
type API string

// The APIs. OpenAI's current models take tools only on Responses.
const (
	Chat      API = "chat"
	Responses API = "responses"
)

// Option is a setting for [New].
type Option func(*config)

type config struct {
	wire.Config
	api    API
	effort string
	hosted bool // at OpenAI or Azure
}

// WithBaseURL sets the server, such as "http://localhost:11434/v1". The default
// is OPENAI_BASE_URL, or else OpenAI. An empty URL is an error, not the default.
func WithBaseURL(url string) Option { return func(c *config) { c.BaseURL = &url } }

// WithAPIKey sets the key, and an empty one sends none. The default is
// OPENAI_API_KEY, but only for OpenAI and for OPENAI_BASE_URL.
func WithAPIKey(key string) Option { return func(c *config) { c.Key = &key } }

// WithAPI sets the API. The default is [Responses] at OpenAI and Azure, and [Chat] elsewhere.
func WithAPI(api API) Option { return func(c *config) { c.api = api } }

// WithTemperature sets the sampling temperature. Reasoning models may refuse one.
func WithTemperature(temperature float64) Option {
	return func(c *config) { c.Temperature = &temperature }
}

// WithMaxOutputTokens limits each reply, reasoning included. The default is the server's.
func WithMaxOutputTokens(tokens int) Option { return func(c *config) { c.MaxTokens = tokens } }

// WithReasoningEffort sets the effort, such as "none", "low" or "high".
func WithReasoningEffort(effort string) Option { return func(c *config) { c.effort = effort } }

// WithToolChoice takes "auto" (the default), "none", "required" or a tool's name.
// The last two force a call only in answer to a user's message, so the model
// can still end its turn. A tool that is not on offer is not forced.
func WithToolChoice(choice string) Option { return func(c *config) { c.ToolChoice = choice } }

// WithHeader sets a header on every request.
func WithHeader(name, value string) Option { return func(c *config) { c.Header.Set(name, value) } }

// WithExtraBody sets top-level fields of every request, over those of other
// options. A nil value removes a field. The conversation, the tools and
// streaming cannot be overridden.
func WithExtraBody(fields map[string]any) Option {
	return func(c *config) { maps.Copy(c.Extra, fields) }
}

// WithHTTPClient replaces the shared client, which keeps a large pool of
// connections. Redirects are never followed.
func WithHTTPClient(client *http.Client) Option { return func(c *config) { c.HTTPClient = client } }

// WithRetries sets how often a request is repeated after a passing failure. The default is 3.
func WithRetries(retries int) Option { return func(c *config) { c.Retries = retries } }

// WithSilenceLimit fails a request once the server has sent nothing for so long.
// The default is 5 minutes.
func WithSilenceLimit(limit time.Duration) Option { return func(c *config) { c.Silence = limit } }
