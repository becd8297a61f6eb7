package runtime

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/tools"
)

// Option configures [New]. Those that take lists add up.
type Option func(*config)

type config struct {
	actors.Config
	tools        []tools.Tool
	sources      []tools.Source
	link         Link
	traces       trace.TracerProvider
	meters       metric.MeterProvider
	traceContent bool
}

// WithTools registers tools for every tenant.
func WithTools(list ...tools.Tool) Option {
	return func(c *config) { c.tools = append(c.tools, list...) }
}

// WithSources starts sources of tools, such as MCP clients, and closes them with the runtime.
func WithSources(sources ...tools.Source) Option {
	return func(c *config) { c.sources = append(c.sources, sources...) }
}

// WithAgents adds agents, for [AgentTool], [HandOffTool] and [ToAgent] to name.
func WithAgents(agents ...Agent) Option {
	return func(c *config) { c.Agents = append(c.Agents, agents...) }
}

// WithStore keeps sessions in store, which the caller closes after the runtime.
// The default keeps them in memory.
func WithStore(store stores.Store) Option { return func(c *config) { c.Store = store } }

// WithLogger sets the logger. The default is [slog.Default]. No conversation
// content is logged.
func WithLogger(logger *slog.Logger) Option { return func(c *config) { c.Logger = logger } }

// WithLimits changes the limits whose fields are set.
func WithLimits(limits Limits) Option { return func(c *config) { c.Limits = limits } }

// WithTenantBudget limits tenants' tokens. budget is asked before each model request.
func WithTenantBudget(budget func(tenant string) TenantBudget) Option {
	return func(c *config) { c.TenantBudget = budget }
}

// WithModelMiddleware wraps every model request, summaries included. The first is outermost.
func WithModelMiddleware(middleware ...models.Middleware) Option {
	return func(c *config) { c.ModelMiddleware = append(c.ModelMiddleware, middleware...) }
}

// WithToolMiddleware wraps every call of a tool's function. The first is outermost.
func WithToolMiddleware(middleware ...tools.Middleware) Option {
	return func(c *config) { c.ToolMiddleware = append(c.ToolMiddleware, middleware...) }
}

// WithAutoResume looks once a second for turns that have lost their owner, to a
// crash or a store error, and takes them up. A long-running service wants this
// in place of [Runtime.Resume].
func WithAutoResume() Option { return func(c *config) { c.AutoResume = true } }

// WithExpiry deletes sessions that have been idle for longer than age. One
// that awaits approval is not idle. By default sessions are kept for ever.
func WithExpiry(age time.Duration) Option { return func(c *config) { c.Expiry = age } }

// WithTracerProvider sets where spans go. The default is OpenTelemetry's global provider.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(c *config) { c.traces = provider }
}

// WithMeterProvider sets where metrics go. The default is OpenTelemetry's global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) { c.meters = provider }
}

// WithContentInTraces records each call's arguments and result in its span.
func WithContentInTraces() Option { return func(c *config) { c.traceContent = true } }

// Link carries commands between the runtimes that share a store. Package
// cluster has one.
type Link interface {
	actors.Router
	// Store returns the store that the runtimes share.
	Store() stores.Store
	// Join is called once, by New. local serves the sessions of this process.
	Join(local *actors.System) error
	// Drain is called when the runtime begins to close, and Close when its own
	// turns have ended. Close waits for those elsewhere until ctx ends.
	Drain()
	Close(ctx context.Context) error
}

// WithLink sends every command through link, and implies [WithAutoResume] and
// [WithStore] of the link's store. Naming another store is an error.
func WithLink(link Link) Option { return func(c *config) { c.link = link } }
