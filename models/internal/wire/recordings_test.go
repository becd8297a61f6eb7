package wire_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/anthropic"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/openai"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var protocols = []string{"chat", "responses", "anthropic"}

// connect returns a model that does not retry. client may be nil.
func connect(protocol, url string, client *http.Client) models.Model {
	if protocol == "anthropic" {
		return anthropic.New("m", anthropic.WithBaseURL(url), anthropic.WithRetries(0), anthropic.WithHTTPClient(client))
	}
	return openai.New("m", openai.WithBaseURL(url), openai.WithRetries(0), openai.WithHTTPClient(client), openai.WithAPI(openai.API(protocol)))
}

// recordings says what each stream holds. Text and Reasoning are lengths in
// bytes; Usage is input, cached, output, reasoning and total.
var recordings = map[string]struct {
	Calls           string
	Text, Reasoning int
	Usage           [5]int64
	Error           string
}{
	"anthropic/claude-sonnet-4-multi.1":    {Calls: `add{"a": 2, "b": 3} multiply{"a": 2, "b": 3}`, Text: 50, Usage: [5]int64{502, 0, 137, 0, 639}},
	"anthropic/claude-sonnet-4-multi.2":    {Text: 41, Usage: [5]int64{700, 0, 31, 0, 731}},
	"anthropic/claude-sonnet-4-thinking.1": {Calls: `weather{"location": "Florence, Italy"}`, Reasoning: 301, Usage: [5]int64{424, 0, 119, 0, 543}},
	"anthropic/claude-sonnet-4-thinking.2": {Text: 204, Usage: [5]int64{558, 0, 51, 0, 609}},
	"chat/alibaba-qwen3-max":               {Calls: `weather{"location": "San Francisco"}`, Usage: [5]int64{295, 0, 22, 0, 317}},
	"chat/anthropic-compat-index1":         {Calls: `read_file{"path": "a.txt"}`, Text: 11, Usage: [5]int64{0, 0, 0, 0, 0}},
	"chat/avian-kimi-multi":                {Calls: `add{"a": 2, "b": 3} multiply{"a": 2, "b": 3}`, Text: 59, Reasoning: 328, Usage: [5]int64{154, 128, 131, 87, 285}},
	"chat/azure-gpt-5-mini":                {Calls: `weather{"location":"Florence, Italy"}`, Usage: [5]int64{145, 0, 154, 128, 299}},
	"chat/cerebras-tools":                  {Calls: `nonUsefulTool{}`, Reasoning: 423, Usage: [5]int64{322, 256, 104, 97, 426}},
	"chat/deepseek-reasoner":               {Calls: `weather{"location": "San Francisco"}`, Reasoning: 191, Usage: [5]int64{339, 320, 83, 39, 422}},
	"chat/error-groq-tool-use-failed":      {Error: "HTTP 400: Tool call validation failed"},
	"chat/error-openrouter-midstream":      {Error: "HTTP 400: Token limit reached"},
	"chat/groq-kimi-k2-multi":              {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Text: 77, Usage: [5]int64{201, 0, 58, 0, 259}},
	"chat/groq-llama-noargs":               {Calls: `weather{}`, Usage: [5]int64{210, 0, 15, 0, 225}},
	"chat/huggingface-kimi-k2-multi":       {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Text: 50, Usage: [5]int64{201, 0, 55, 0, 256}},
	"chat/llamacpp-gpt-oss":                {Calls: `weather{"location":"Florence, Italy"}`, Reasoning: 71, Usage: [5]int64{139, 0, 41, 0, 180}},
	"chat/mistral-glm-incremental":         {Calls: `webSearchTool{"query": "current Berlin weather"}`, Usage: [5]int64{171, 128, 14, 0, 185}},
	"chat/mistral-small-noindex":           {Calls: `weather{"location": "San Francisco"}`, Usage: [5]int64{124, 0, 22, 0, 146}},
	"chat/notool-mistral-content-array":    {Text: 9, Reasoning: 60, Usage: [5]int64{10, 0, 46, 0, 56}},
	"chat/openai-gpt-4o-parallel":          {Calls: `add{"a": 2, "b": 3} multiply{"a": 2, "b": 3}`, Usage: [5]int64{106, 0, 50, 0, 156}},
	"chat/openai-gpt-5":                    {Calls: `weather{"location":"Florence, Italy"}`, Usage: [5]int64{145, 0, 89, 64, 234}},
	"chat/openrouter-anthropic-multi":      {Calls: `add{"a": 2, "b": 3} multiply{"a": 2, "b": 3}`, Usage: [5]int64{685, 0, 120, 0, 805}},
	"chat/openrouter-gemini-multi":         {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Usage: [5]int64{157, 0, 32, 0, 189}},
	"chat/openrouter-kimi-multi":           {Calls: `add{"a": 2, "b": 3} multiply{"a": 2, "b": 3}`, Reasoning: 240, Usage: [5]int64{125, 64, 97, 56, 222}},
	"chat/openrouter-openai-multi":         {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Usage: [5]int64{109, 0, 54, 0, 163}},
	"chat/vercel-gateway-gemini-3-multi":   {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Usage: [5]int64{57, 0, 18, 95, 75}},
	"chat/xai-grok-4-fast-multi":           {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Usage: [5]int64{432, 153, 204, 136, 636}},
	"chat/zai-glm-multi":                   {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Text: 55, Reasoning: 224, Usage: [5]int64{275, 43, 112, 64, 387}},
	"responses/azure-gpt-5-mini.1":         {Calls: `weather{"location":"Florence, Italy"}`, Usage: [5]int64{63, 0, 101, 64, 164}},
	"responses/azure-gpt-5-mini.2":         {Text: 128, Usage: [5]int64{92, 0, 230, 192, 322}},
	"responses/openai-gpt-4o-parallel.1":   {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Usage: [5]int64{104, 0, 51, 0, 155}},
	"responses/openai-gpt-4o-parallel.2":   {Text: 48, Usage: [5]int64{150, 0, 21, 0, 171}},
	"responses/openai-gpt-5-multi.1":       {Calls: `add{"a":2,"b":3} multiply{"a":2,"b":3}`, Usage: [5]int64{109, 0, 223, 128, 332}},
	"responses/openai-gpt-5-multi.2":       {Text: 61, Usage: [5]int64{167, 0, 30, 0, 197}},
	"responses/openai-gpt-5-thinking.1":    {Calls: `weather{"location":"Florence, Italy"}`, Reasoning: 424, Usage: [5]int64{63, 0, 121, 64, 184}},
	"responses/openai-gpt-5-thinking.2":    {Text: 119, Reasoning: 423, Usage: [5]int64{92, 0, 456, 384, 548}},
}

func TestEveryRecordingHasAnExpectation(t *testing.T) {
	files, err := filepath.Glob(testenv.SharedData(t, "streams", "*", "*.sse"))
	require.NoError(t, err)
	assert.Len(t, files, len(recordings))
}

func TestRecordingsGiveTheirCallsTextAndUsage(t *testing.T) {
	framings := map[string]func(string) string{
		"as recorded":   func(s string) string { return s },
		"CRLF and BOM":  func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"no last blank": strings.TrimSpace,
		"padded":        func(s string) string { return "\n\n" + strings.ReplaceAll(s, "\n\n", "\n\n: wait\n\ndata:\n\n") },
	}
	for name, want := range recordings {
		for framing, reframe := range framings {
			t.Run(name+"/"+framing, func(t *testing.T) {
				server := wiretest.Serve(t, wiretest.Respond(http.StatusOK, reframe(wiretest.Recording(t, name))))
				protocol, _, _ := strings.Cut(name, "/")
				model, request := connect(protocol, server.URL, nil), wiretest.Ask()
				shown := wiretest.Watch(request)
				if want.Error != "" {
					assert.ErrorContains(t, wiretest.MustFail(t, model, request), want.Error)
					assert.Equal(t, wiretest.Shown{Resets: 1}, *shown)
					return
				}
				response := wiretest.Must(t, model, request)
				assert.Equal(t, want.Calls, wiretest.Calls(response))
				assert.Len(t, response.Message.Text(), want.Text)
				assert.Len(t, response.Message.Reasoning(), want.Reasoning)
				assert.Equal(t, response.Message.Text(), strings.Repeat(shown.Text, min(want.Text, 1)))
				assert.Equal(t, response.Message.Reasoning(), shown.Reasoning)
				u := response.Usage
				assert.Equal(t, want.Usage, [5]int64{u.Input, u.Cached, u.Output, u.Reasoning, u.Total})

				wiretest.Continue(request, response)
				wiretest.Must(t, model, request)
				first, second := server.Requests()[0].JSON.Raw, server.Requests()[1].JSON.Raw
				assert.True(t, strings.HasPrefix(second, strings.TrimSuffix(first, "]}")), "the prefix changed")
				for _, call := range response.Message.Calls {
					assert.GreaterOrEqual(t, strings.Count(second, fmt.Sprintf("%q", call.ProviderID)), 2, "call and result")
				}
			})
		}
	}
}

func TestACutRecordingGivesAllItsCallsOrAnError(t *testing.T) {
	for name, want := range recordings {
		if want.Calls == "" {
			continue
		}
		stream, end := wiretest.Recording(t, name), 0
		protocol, _, _ := strings.Cut(name, "/")
		model := connect(protocol, "http://model.test", wiretest.InMemory(func(w http.ResponseWriter, r *http.Request) {
			wiretest.Respond(http.StatusOK, stream[:end])(w, r)
		}))
		for end = range len(stream) {
			if stream[end] != '\n' && end%211 != 0 {
				continue
			}
			if response, err := model.Generate(t.Context(), wiretest.Ask()); err == nil {
				require.Equal(t, want.Calls, wiretest.Calls(response), "%s cut at %d", name, end)
			}
		}
	}
}

func TestAnEchoGoesOnlyToItsOwnEndpoint(t *testing.T) {
	for name, secret := range map[string]string{
		"chat/deepseek-reasoner":               `"reasoning_content":"The user`,
		"chat/cerebras-tools":                  `"reasoning":"The user`,
		"chat/openrouter-gemini-multi":         `"data":"EjQKMgEMOdbHkJxR`,
		"responses/openai-gpt-5-thinking.1":    `"encrypted_content":"`,
		"anthropic/claude-sonnet-4-thinking.1": `"signature":"EtYDCkYICxgC`,
	} {
		t.Run(name, func(t *testing.T) {
			server := wiretest.Serve(t, wiretest.Respond(http.StatusOK, wiretest.Recording(t, name)))
			own, _, _ := strings.Cut(name, "/")
			request := wiretest.Ask()
			wiretest.Continue(request, wiretest.Must(t, connect(own, server.URL, nil), request))
			for _, protocol := range protocols {
				_, _ = connect(protocol, server.URL+"/other", nil).Generate(t.Context(), request)
				assert.NotContains(t, server.Sent("@this").Raw, secret)
				assert.Contains(t, server.Sent("@this").Raw, request.Messages[1].Calls[0].ID)
			}
			wiretest.Must(t, connect(own, server.URL, nil), request)
			assert.Contains(t, server.Sent("@this").Raw, secret)
		})
	}
}

// FuzzStream checks that whatever a server sends, the next request is still JSON.
func FuzzStream(f *testing.F) {
	f.Add(wiretest.Events(`{"choices":[{"delta":{"content":[{"thinking":[{"text":"a"}]}],"reasoning_details":[{"text":"b"}],`+
		`"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{"},"extra_content":{"a":1}}]}}]}`, "[DONE]"))
	f.Add(wiretest.Events(`{"type":"response.completed","response":{"output":[{"type":"reasoning","id":"r","encrypted_content":"x"},` +
		`{"type":"function_call","id":"f","call_id":"c","name":"f","arguments":"{}"},{"type":"message","content":[{"text":"a"}]}]}}`))
	f.Add(wiretest.Events(`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","signature":"s"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"t","name":"f","input":{}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"partial_json":"{"}}`, `{"type":"message_stop"}`))
	f.Add(`[{"error":{"code":429,"message":"m","details":[{"retryDelay":"3s"}]}}]`)
	f.Fuzz(func(t *testing.T, stream string) {
		client := wiretest.InMemory(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			require.True(t, json.Valid(body), "%s", body)
			wiretest.Respond(http.StatusOK, stream)(w, r)
		})
		for _, protocol := range protocols {
			request := wiretest.Ask(messages.User(stream))
			if response, err := connect(protocol, "http://model.test", client).Generate(t.Context(), request); err == nil {
				wiretest.Continue(request, response)
				wiretest.Must(t, connect(protocol, "http://model.test", client), request)
			}
		}
	})
}
