package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestSpansHangUnderTheCallersAndHoldContentOnlyOnRequest(t *testing.T) {
	for _, content := range []bool{false, true} {
		recorder := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		lookup := tools.New("lookup", "Looks up", func(_ context.Context, in struct{ Name string }) (string, error) {
			return "", errors.New("no " + in.Name)
		}, tools.NeedsApproval())
		options := []runtime.Option{runtime.WithTracerProvider(provider), runtime.WithTools(lookup)}
		if content {
			options = append(options, runtime.WithContentInTraces())
		}
		session := start(t, runtime.Agent{Model: callsThenAnswers(scripted.Calls(scripted.Call("lookup", `{"Name": "secret"}`)))}, options...).Session("s")

		ctx, caller := provider.Tracer("host").Start(t.Context(), "request")
		asked, err := session.Send(ctx, "secret")
		require.NoError(t, err)
		require.NoError(t, session.Approve(t.Context(), asked.Pending[0].ID))
		wait(t, session, 0)

		names := map[string]string{caller.SpanContext().SpanID().String(): "request"}
		for _, span := range recorder.Ended() {
			names[span.SpanContext().SpanID().String()] = span.Name()
		}
		var tree []string
		var recorded string
		for _, span := range recorder.Ended() {
			tree = append(tree, names[span.Parent().SpanID().String()]+" > "+strings.Fields(span.Name())[0])
			recorded += fmt.Sprint(span.Attributes(), span.Status())
		}
		assert.Equal(t, []string{
			"invoke_agent assistant > chat", "request > invoke_agent",
			"invoke_agent assistant > execute_tool", "invoke_agent assistant > chat", "request > invoke_agent",
		}, tree)
		assert.Contains(t, recorded, "failed")
		assert.Equal(t, content, strings.Contains(recorded, "secret"))
	}
}

func TestMetricsFollowTheGenAIConventions(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	rt := start(t, runtime.Agent{Model: scripted.New(calls("a"), scripted.Text("ok").WithUsage(messages.Usage{Input: 7, Output: 2}))},
		runtime.WithTools(noter("a", 0)), runtime.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	send(t, rt.Session("s"), "go")

	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &collected))
	got := map[string]int64{}
	for _, metric := range collected.ScopeMetrics[0].Metrics {
		switch data := metric.Data.(type) {
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				operation, _ := point.Attributes.Value("gen_ai.operation.name")
				got[metric.Name+" "+operation.AsString()] = int64(point.Count)
			}
		case metricdata.Histogram[int64]:
			for _, point := range data.DataPoints {
				kind, _ := point.Attributes.Value("gen_ai.token.type")
				got[metric.Name+" "+kind.AsString()] = point.Sum
			}
		}
	}
	assert.Equal(t, map[string]int64{
		"gen_ai.client.operation.duration invoke_agent": 1, "gen_ai.client.operation.duration chat": 2,
		"gen_ai.client.operation.duration execute_tool": 1, "gen_ai.client.token.usage input": 7, "gen_ai.client.token.usage output": 2,
	}, got)
	stats := rt.Stats()
	assert.Equal(t, map[messages.Code]int64{"": 1}, stats.Turns)
	assert.EqualValues(t, 9, stats.Usage.Total)
}
