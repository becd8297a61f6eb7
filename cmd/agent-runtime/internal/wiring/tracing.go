package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/runtime"
)

// lastSpansWait keeps a collector that is down from holding up the exit.
const lastSpansWait = 2 * time.Second

func (p *parts) startTracing(ctx context.Context) ([]runtime.Option, error) {
	c := p.File.Tracing
	if c == nil {
		return nil, nil
	}
	exporter, err := newExporter(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("tracing: %w", err)
	}
	warn := func(err error) { p.Logger.Warn("spans were not exported", "error", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	service := resource.NewSchemaless(attribute.String("service.name", cmp.Or(c.ServiceName, "agent-runtime")))
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(service))
	p.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), lastSpansWait)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			warn(err)
		}
		return nil
	})
	options := []runtime.Option{runtime.WithTracerProvider(provider)}
	if c.Content {
		options = append(options, runtime.WithContentInTraces())
	}
	return options, nil
}

func newExporter(ctx context.Context, c *config.Tracing) (trace.SpanExporter, error) {
	var env config.Env
	endpoint, err := url.Parse(env.Expand(c.Endpoint))
	headers := env.ExpandAll(c.Headers)
	switch {
	case env.Err() != nil:
		return nil, env.Err()
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return nil, errors.New("endpoint: want a URL such as http://localhost:4318")
	case !strings.HasSuffix(endpoint.Path, "/v1/traces"):
		endpoint = endpoint.JoinPath("v1", "traces")
	}
	return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(endpoint.String()), otlptracehttp.WithHeaders(headers))
}
