// Package telemetry reports what a runtime does: as OpenTelemetry spans and
// metrics by the GenAI semantic conventions, and as plain counters.
package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

const (
	scope     = "github.com/agentruntime/agent-runtime"
	tenantKey = attribute.Key("agent_runtime.tenant")
)

// Telemetry starts the operations of one runtime.
type Telemetry struct {
	tracer   trace.Tracer
	duration metric.Float64Histogram
	tokens   metric.Int64Histogram
	content  bool
}

// New reports to the given providers. With content, tool spans also hold
// arguments and results.
func New(traces trace.TracerProvider, meters metric.MeterProvider, content bool) (*Telemetry, error) {
	meter := meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	duration, durationErr := genaiconv.NewClientOperationDuration(meter, metric.WithExplicitBucketBoundaries(LatencyBounds[:]...))
	tokens, tokensErr := genaiconv.NewClientTokenUsage(meter, metric.WithExplicitBucketBoundaries(
		1, 4, 16, 64, 256, 1024, 4096, 16384, 65536, 262144, 1048576, 4194304, 16777216, 67108864))
	return &Telemetry{
		tracer:   traces.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		duration: duration.Inst(),
		tokens:   tokens.Inst(),
		content:  content,
	}, errors.Join(durationErr, tokensErr)
}

// Carrier returns the trace context of ctx as plain data, or nil if it has none.
func Carrier(ctx context.Context) map[string]string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return nil
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier
}

// Operation is a turn, a model request or a tool call in progress. It is nil
// when nobody listens, and all its methods then do nothing.
type Operation struct {
	telemetry *Telemetry
	span      trace.Span
	began     time.Time
	labels    []attribute.KeyValue // few enough values for a metric
}

// StartTurn begins a turn under the span that carrier describes.
func (t *Telemetry) StartTurn(ctx context.Context, session messages.SessionID, agent string, carrier map[string]string) *Operation {
	if carrier != nil {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(carrier))
	}
	turn := t.start(ctx, "invoke_agent")
	if turn != nil {
		turn.describe("invoke_agent "+agent, semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(agent))
		turn.span.SetAttributes(semconv.GenAIConversationID(session.ID), tenantKey.String(session.Tenant))
	}
	return turn
}

// StartDirectCall begins a tool call that belongs to no turn.
func (t *Telemetry) StartDirectCall(ctx context.Context, call *messages.Call) *Operation {
	operation := t.start(ctx, "execute_tool")
	if operation == nil {
		return nil
	}
	operation.describe("execute_tool "+call.Name, semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(call.Name))
	operation.span.SetAttributes(semconv.GenAIToolCallID(call.ID), semconv.GenAIToolType("function"))
	if t.content {
		operation.span.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(string(call.Arguments)))
	}
	return operation
}

// StartCall begins a tool call within the turn.
func (o *Operation) StartCall(call *messages.Call) *Operation {
	if o == nil {
		return nil
	}
	return o.telemetry.StartDirectCall(o.In(context.Background()), call)
}

// StartRequest begins a model request within the turn.
func (o *Operation) StartRequest(model models.Model) *Operation {
	if o == nil {
		return nil
	}
	request := o.telemetry.start(o.In(context.Background()), "chat", trace.WithSpanKind(trace.SpanKindClient))
	if request == nil {
		return nil
	}
	provider, name := "custom", "unknown"
	if named, ok := model.(models.Named); ok {
		provider, name = named.Name()
	}
	request.describe("chat "+name,
		semconv.GenAIOperationNameChat, semconv.GenAIProviderNameKey.String(provider), semconv.GenAIRequestModel(name))
	return request
}

// In returns ctx with the operation's span as its current one.
func (o *Operation) In(ctx context.Context) context.Context {
	if o == nil {
		return ctx
	}
	return trace.ContextWithSpan(ctx, o.span)
}

// EndRequest ends a model request.
func (o *Operation) EndRequest(usage messages.Usage, failure *messages.Error) {
	if o == nil {
		return
	}
	if failure == nil {
		o.span.SetAttributes(
			semconv.GenAIUsageInputTokensKey.Int64(usage.Input),
			semconv.GenAIUsageCacheReadInputTokensKey.Int64(usage.Cached),
			semconv.GenAIUsageOutputTokensKey.Int64(usage.Output),
			semconv.GenAIUsageReasoningOutputTokensKey.Int64(usage.Reasoning))
		o.countTokens(usage.Input, semconv.GenAITokenTypeInput)
		o.countTokens(usage.Output, semconv.GenAITokenTypeOutput)
	}
	o.End(failure)
}

// EndCall ends a tool call.
func (o *Operation) EndCall(result *messages.Result) {
	if o == nil {
		return
	}
	if o.telemetry.content {
		o.span.SetAttributes(semconv.GenAIToolCallResultKey.String(result.Text()))
	}
	o.End(result.Error)
}

// End ends the operation. Only a failure's code is kept, since its message can
// quote the conversation.
func (o *Operation) End(failure *messages.Error) {
	if o == nil {
		return
	}
	if failure != nil {
		errorType := semconv.ErrorTypeKey.String(string(failure.Code))
		o.labels = append(o.labels, errorType)
		o.span.SetAttributes(errorType)
		o.span.SetStatus(codes.Error, string(failure.Code))
	}
	o.telemetry.duration.Record(o.In(context.Background()), time.Since(o.began).Seconds(), metric.WithAttributes(o.labels...))
	o.span.End()
}

// start names the span cheaply. Its attributes follow once it is known that
// somebody listens.
func (t *Telemetry) start(ctx context.Context, name string, options ...trace.SpanStartOption) *Operation {
	_, span := t.tracer.Start(ctx, name, options...)
	if !span.SpanContext().IsValid() && !t.duration.Enabled(ctx) {
		return nil
	}
	return &Operation{telemetry: t, span: span, began: time.Now()}
}

func (o *Operation) describe(name string, labels ...attribute.KeyValue) {
	o.labels = labels
	o.span.SetName(name)
	o.span.SetAttributes(labels...)
}

func (o *Operation) countTokens(count int64, kind attribute.KeyValue) {
	o.telemetry.tokens.Record(context.Background(), count, metric.WithAttributes(append(o.labels, kind)...))
}
