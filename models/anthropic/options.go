package anthropic

import (
	"cmp"
	"maps"
	"net/http"
	"time"

	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

// defaultOutputTokens is needed because the API has no default of its own.
const defaultOutputTokens = 16384

// The types of thinking, as the API names them.
const (
	adaptive = "adaptive"
	budgeted = "enabled"
)

// Option is a setting for [New].
type Option func(*config)

type config struct {
	wire.Config
	effort    string
	thinking  string
	budget    int
	noCaching bool
}

func (c *config) outputLimit() int { return cmp.Or(c.MaxTokens, defaultOutputTokens+c.budget) }

// WithBaseURL sets the server, without the "/v1". The default is
// ANTHROPIC_BASE_URL, or else Anthropic. An empty URL is an error, not the default.
func WithBaseURL(url string) Option { return func(c *config) { c.BaseURL = &url } }

// WithAPIKey sets the key, and an empty one sends none. The default is
// ANTHROPIC_API_KEY, but only for Anthropic and for ANTHROPIC_BASE_URL.
func WithAPIKey(key string) Option { return func(c *config) { c.Key = &key } }

// WithThinking lets the model decide when to think, and shows a summary of that
// as reasoning. Older models need [WithThinkingBudget] instead.
func WithThinking() Option { return func(c *config) { c.thinking, c.budget = adaptive, 0 } }

// WithThinkingBudget has the model think for up to so many tokens, at least 1,024.
func WithThinkingBudget(tokens int) Option {
	return func(c *config) { c.thinking, c.budget = budgeted, tokens }
}

// WithReasoningEffort sets the effort, such as "low" or "high".
func WithReasoningEffort(effort string) Option { return func(c *config) { c.effort = effort } }

// WithoutPromptCaching stops asking the server to cache each request's prefix.
func WithoutPromptCaching() Option { return func(c *config) { c.noCaching = true } }

// WithTemperature sets the sampling temperature. Newer models may refuse one.
func WithTemperature(temperature float64) Option {
	return func(c *config) { c.Temperature = &temperature }
}

// WithMaxOutputTokens limits each reply, thinking included. The default is
// 16,384 plus the thinking budget.
func WithMaxOutputTokens(tokens int) Option { return func(c *config) { c.MaxTokens = tokens } }

// WithToolChoice takes "auto" (the default), "none", "required" or a tool's name.
// The last two force a call only in answer to a user's message, so the model
// can still end its turn.
func WithToolChoice(choice string) Option { return func(c *config) { c.ToolChoice = choice } }

// WithHeader sets a header on every request, such as "anthropic-beta".
func WithHeader(name, value string) Option { return func(c *config) { c.Header.Set(name, value) } }

// WithExtraBody sets top-level fields of every request. A nil value removes a field.
func WithExtraBody(fields map[string]any) Option {
	return func(c *config) { maps.Copy(c.Extra, fields) }
}

// WithHTTPClient replaces the shared, pooled client. Redirects are never followed.
func WithHTTPClient(client *http.Client) Option { return func(c *config) { c.HTTPClient = client } }

// WithRetries sets how often a request is repeated after a passing failure. The default is 3.
func WithRetries(retries int) Option { return func(c *config) { c.Retries = retries } }

// WithSilenceLimit fails a request once the server has sent nothing for so long.
// The default is 5 minutes.
func WithSilenceLimit(limit time.Duration) Option { return func(c *config) { c.Silence = limit } }
