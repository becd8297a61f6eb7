package simulate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/openai"
	"github.com/agentruntime/agent-runtime/simulate"
)

func newModel(t *testing.T, config simulate.ModelConfig) *simulate.Model {
	model, err := simulate.NewModel(config)
	require.NoError(t, err)
	return model
}

func question(i int) *models.Request {
	return &models.Request{
		Messages: []*messages.Message{new(messages.User(fmt.Sprint("question ", i)))},
		Tools: []*messages.ToolDefinition{{
			Name: "weather", Schema: json.RawMessage(`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`),
		}},
	}
}

// said returns a reply's text and calls in a form to compare, and checks that its deltas add up.
func said(t *testing.T, model models.Model, request *models.Request) string {
	var streamed string
	request.OnDelta = func(delta models.Delta) {
		if streamed += delta.Text; delta.Kind == models.DeltaReset {
			streamed = ""
		}
	}
	response, err := model.Generate(t.Context(), request)
	if err != nil {
		return err.Error()
	}
	assert.Equal(t, response.Message.Text(), streamed)
	assert.Positive(t, response.Usage.Total)
	for _, call := range response.Message.Calls {
		streamed += call.Name + string(call.Arguments)
	}
	return streamed
}

func TestTheSeedFixesTheModelsReplies(t *testing.T) {
	script := func(seed uint64) (replies []string) {
		model := newModel(t, simulate.ModelConfig{Seed: seed, Faults: 0.5})
		for i := range 100 {
			replies = append(replies, said(t, model, question(i)))
		}
		return replies
	}
	assert.Equal(t, script(1), script(1))
	assert.NotEqual(t, script(1), script(2))
}

func TestTheModelPicksFromGivenArguments(t *testing.T) {
	model := newModel(t, simulate.ModelConfig{Arguments: map[string][]json.RawMessage{"weather": {json.RawMessage(`{"city":"Oslo"}`)}}})
	var all string
	for i := range 20 {
		all += said(t, model, question(i))
	}
	assert.Positive(t, strings.Count(all, "weather"))
	assert.Equal(t, strings.Count(all, "weather"), strings.Count(all, `weather{"city":"Oslo"}`))
}

func TestRequestsTakeTheLatencyOnAverageAndStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requests = 500
		model, began := newModel(t, simulate.ModelConfig{Latency: time.Second}), time.Now()
		moments := map[time.Time]bool{}
		for i := range requests {
			request := question(i)
			request.Tools, request.OnDelta = nil, func(models.Delta) { moments[time.Now()] = true }
			_, err := model.Generate(t.Context(), request)
			require.NoError(t, err)
		}
		assert.InEpsilon(t, requests, time.Since(began).Seconds(), 0.05)
		assert.Greater(t, len(moments), 4*requests)

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := model.Generate(ctx, question(0))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func serve(t *testing.T, model *simulate.Model) *simulate.Endpoint {
	endpoint, err := simulate.Serve(model, 0)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, endpoint.Close()) })
	return endpoint
}

func TestTheEndpointSaysWhatTheModelSays(t *testing.T) {
	model := newModel(t, simulate.ModelConfig{})
	client := openai.New("any", openai.WithBaseURL(serve(t, model).URL))
	defer client.CloseIdleConnections()
	for i := range 30 {
		assert.Equal(t, said(t, model, question(i)), said(t, client, question(i)))
	}
}

func TestOpenAIsOwnClientReadsAReplyThatIsNotStreamed(t *testing.T) {
	client := sdk.NewClient(option.WithBaseURL(serve(t, newModel(t, simulate.ModelConfig{})).URL), option.WithAPIKey("none"))
	completion, err := client.Chat.Completions.New(t.Context(), sdk.ChatCompletionNewParams{
		Model:    "any",
		Messages: []sdk.ChatCompletionMessageParamUnion{sdk.UserMessage([]sdk.ChatCompletionContentPartUnionParam{sdk.TextContentPart("Hello")})},
	})
	require.NoError(t, err)
	assert.NotEmpty(t, completion.Choices[0].Message.Content)
	assert.Equal(t, "stop", completion.Choices[0].FinishReason)
}

func TestTheEndpointRefusesWhatOpenAIWould(t *testing.T) {
	endpoint := serve(t, newModel(t, simulate.ModelConfig{}))
	for body, want := range map[string]string{
		`{"messages": 1}`: "invalid_json",
		`{"messages": [{"role": "assistant", "tool_calls": [{"id": "a"}]}, {"role": "user", "content": "Hi"}]}`: "unpaired_calls",
		`{"messages": [{"role": "tool", "tool_call_id": "a", "content": "?"}]}`:                                 "unpaired_calls",
	} {
		response, err := http.Post(endpoint.URL+"/chat/completions", "application/json", strings.NewReader(body))
		require.NoError(t, err)
		answer, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusBadRequest, response.StatusCode)
		assert.Contains(t, string(answer), want)
	}
}
