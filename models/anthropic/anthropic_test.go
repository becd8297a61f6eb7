package anthropic_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/anthropic"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	thinking = `{"type":"thinking","thinking":"Hm","signature":"sig"}`
	redacted = `{"type":"redacted_thinking","data":"sealed"}`
	text     = `{"type":"text","text":"Looking"}`
	toolUse  = `{"type":"tool_use","id":"t","name":"f","input":{}}`
)

var done = reply("end_turn", text)

func reply(stop string, blocks ...string) http.HandlerFunc {
	events := []string{`{"type":"message_start","message":{"usage":` +
		`{"input_tokens":1,"cache_creation_input_tokens":20,"cache_read_input_tokens":300,"output_tokens":1}}}`}
	for i, block := range blocks {
		events = append(events, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, i, block))
	}
	return wiretest.Stream(append(events, `{"type":"message_delta","delta":{"stop_reason":"`+stop+`"},`+
		`"usage":{"input_tokens":null,"output_tokens":9,"output_tokens_details":{"thinking_tokens":4}}}`, `{"type":"message_stop"}`)...)
}

func connect(server *wiretest.Server, opts ...anthropic.Option) *anthropic.Model {
	return anthropic.New("m", append(opts, anthropic.WithBaseURL(server.URL), anthropic.WithRetries(0))...)
}

func ExampleNew() {
	model := anthropic.New("claude-sonnet-5-5", anthropic.WithAPIKey("sk-ant-example"), anthropic.WithThinking())
	fmt.Println(model.Name())
	// Output: anthropic claude-sonnet-5-5
}

func TestTheEnvironmentsKeyGoesOnlyWhereItBelongs(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "secret")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "token")
	t.Setenv("ANTHROPIC_BASE_URL", "http://proxy.test")
	for base, want := range map[string]string{
		"":                          "http://proxy.test/v1/messages Bearer secret",
		"https://api.anthropic.com": "https://api.anthropic.com/v1/messages Bearer secret",
		"http://other.test/api?a=b": "http://other.test/api/v1/messages?a=b ",
	} {
		var sent *http.Request
		client := wiretest.InMemory(func(w http.ResponseWriter, r *http.Request) { sent = r; done(w, r) })
		options := []anthropic.Option{anthropic.WithHTTPClient(client)}
		if base != "" {
			options = append(options, anthropic.WithBaseURL(base))
		}
		wiretest.Must(t, anthropic.New("m", options...), wiretest.Ask())
		assert.Equal(t, want, sent.URL.String()+" "+sent.Header.Get("X-Api-Key")+sent.Header.Get("Authorization"))
		assert.NotEmpty(t, sent.Header.Get("Anthropic-Version"))
	}
	t.Setenv("ANTHROPIC_API_KEY", "")
	t.Setenv("ANTHROPIC_BASE_URL", "")
	assert.ErrorIs(t, anthropic.New("m").Err(), anthropic.ErrNoKey)
}

func TestARequestHasItsSettingsCacheMarksAndImages(t *testing.T) {
	server := wiretest.Serve(t, done)
	two := wiretest.Calling("a", "f")
	two.Calls = append(two.Calls, messages.Call{ID: "b", Name: "f"})
	failed := wiretest.Result("b")
	failed.Result.Error = messages.Errorf(messages.CodeTimeout, "slow")
	request := wiretest.Ask(messages.User("Hi"), two, wiretest.Result("a", messages.ImagePart("image/png", []byte("png"))), failed, messages.User(" "))
	request.Instructions, request.Tools = "Be brief", []*messages.ToolDefinition{wiretest.Tool("f")}
	wiretest.Must(t, connect(server, anthropic.WithThinking(), anthropic.WithReasoningEffort("low"), anthropic.WithToolChoice("none")), request)
	assert.JSONEq(t, `{"model":"m","stream":true,"max_tokens":16384,"cache_control":{"type":"ephemeral"},
		"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"low"},"tool_choice":{"type":"none"},
		"tools":[{"name":"f","description":"Does it","input_schema":{"type":"object","properties":{}}}],
		"system":[{"type":"text","text":"Be brief","cache_control":{"type":"ephemeral"}}],
		"messages":[{"role":"user","content":[{"type":"text","text":"Hi"}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}},{"type":"tool_use","id":"b","name":"f","input":{}}]},
			{"role":"user","content":[
				{"type":"tool_result","tool_use_id":"a","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}}]},
				{"type":"tool_result","tool_use_id":"b","is_error":true,"content":[{"type":"text","text":"error (timeout): slow"}]}]},
			{"role":"user","content":[{"type":"text","text":"(empty)"}]}]}`, server.Sent("@this").Raw)

	wiretest.Must(t, connect(server, anthropic.WithoutPromptCaching(), anthropic.WithThinkingBudget(2000)), request)
	assert.NotContains(t, server.Sent("@this").Raw, "cache_control")
	assert.JSONEq(t, `[18384,{"type":"enabled","budget_tokens":2000}]`, server.Sent("[max_tokens,thinking]").Raw)
	assert.ErrorContains(t, connect(server, anthropic.WithThinkingBudget(10)).Err(), "at least 1024")
}

func TestThinkingGoesBackInPlaceUntilItIsRefused(t *testing.T) {
	server := wiretest.Serve(t, reply("tool_use", thinking, text, redacted, toolUse), done,
		wiretest.Respond(400, `{"error":{"type":"invalid_request_error","message":"Invalid signature in thinking block"}}`), done)
	model, request := connect(server), wiretest.Ask()
	response := wiretest.Must(t, model, request)
	assert.Equal(t, messages.Usage{Input: 321, Cached: 300, Output: 9, Reasoning: 4, Total: 330}, response.Usage)
	wiretest.Continue(request, response)

	wiretest.Must(t, model, request)
	assert.JSONEq(t, "["+thinking+","+text+","+redacted+","+toolUse+"]", server.Sent("messages.1.content").Raw)
	wiretest.Must(t, model, request)
	assert.Equal(t, `["text","tool_use"]`, server.Sent("messages.1.content.#.type").Raw)
}

func TestAReplyThatWasCutShortSaysSo(t *testing.T) {
	model := connect(wiretest.Serve(t, reply("max_tokens", text), reply("max_tokens", toolUse), reply("model_context_window_exceeded", text)))
	assert.True(t, wiretest.Must(t, model, wiretest.Ask()).Truncated)
	assert.Equal(t, models.CodeCutCalls, wiretest.MustFail(t, model, wiretest.Ask()).Code)
	assert.True(t, wiretest.MustFail(t, model, wiretest.Ask()).Overflow)
}
