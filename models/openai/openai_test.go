package openai_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/openai"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// done ends a reply on either API.
var done = wiretest.Stream(`{"type":"response.completed","response":{},"choices":[{"delta":{"content":"ok"}}]}`, "[DONE]")

func connect(server *wiretest.Server, opts ...openai.Option) *openai.Model {
	return openai.New("m", append([]openai.Option{openai.WithBaseURL(server.URL), openai.WithRetries(0)}, opts...)...)
}

// intercept returns the request that a model would send, without any network.
func intercept(t *testing.T, opts ...openai.Option) (sent *http.Request) {
	client := wiretest.InMemory(func(w http.ResponseWriter, r *http.Request) { sent = r; done(w, r) })
	wiretest.Must(t, openai.New("m", append(opts, openai.WithHTTPClient(client))...), wiretest.Ask())
	return sent
}

func TestTheEnvironmentsKeyGoesOnlyWhereItBelongs(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "secret\n")
	t.Setenv("OPENAI_ORG_ID", "org")
	t.Setenv("OPENAI_ADMIN_KEY", "admin")
	for _, c := range []struct {
		environment, option, url string
		keyed                    bool
	}{
		{"", "", "https://api.openai.com/v1/responses", true},
		{"http://proxy.test/v1/", "", "http://proxy.test/v1/chat/completions", true},
		{"http://proxy.test/v1/", "http://proxy.test/v1", "http://proxy.test/v1/chat/completions", true},
		{"http://proxy.test/v1", "http://other.test/v1", "http://other.test/v1/chat/completions", false},
		{"", "http://api.openai.com/v1", "http://api.openai.com/v1/chat/completions", false},
		{"", "https://api.openai.com.other.test", "https://api.openai.com.other.test/chat/completions", false},
		{"", "https://x.openai.azure.com/openai/v1?api-version=1", "https://x.openai.azure.com/openai/v1/responses?api-version=1", false},
	} {
		t.Setenv("OPENAI_BASE_URL", c.environment)
		var options []openai.Option
		if c.option != "" {
			options = append(options, openai.WithBaseURL(c.option))
		}
		sent := intercept(t, options...)
		assert.Equal(t, c.url, sent.URL.String())
		want := map[bool]string{true: "Bearer secretorg"}[c.keyed]
		assert.Equal(t, want, sent.Header.Get("Authorization")+sent.Header.Get("OpenAI-Organization"), c.url)
	}
	assert.Equal(t, "Bearer mine", intercept(t, openai.WithAPIKey("mine")).Header.Get("Authorization"))
}

func TestNoKeyFailsWithoutARequest(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "")
	t.Setenv("OPENAI_BASE_URL", "")
	model := openai.New("m", openai.WithHTTPClient(wiretest.InMemory(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })))
	_, err := model.Generate(t.Context(), wiretest.Ask())
	assert.ErrorIs(t, err, openai.ErrNoKey)
	model.CloseIdleConnections()
}

func TestBadSettingsSayWhatWouldBeRight(t *testing.T) {
	for want, option := range map[string]openai.Option{
		"want one like http://":          openai.WithBaseURL("localhost:11434"),
		"base URL":                       openai.WithBaseURL(""),
		`want "chat" or "responses"`:     openai.WithAPI("grpc"),
		"want 0 or more":                 openai.WithRetries(-1),
		"want a positive duration":       openai.WithSilenceLimit(0),
		`"stream": each request sets it`: openai.WithExtraBody(map[string]any{"stream": false}),
	} {
		assert.ErrorContains(t, openai.New("m", openai.WithAPIKey("k"), option).Err(), want)
	}
}

func TestOptionsReachTheWire(t *testing.T) {
	for api, want := range map[openai.API]string{
		openai.Chat: `{"model":"m","stream":true,"stream_options":{"include_usage":true},"temperature":0,"max_tokens":9,
			"reasoning_effort":"low","seed":1,"tool_choice":{"type":"function","function":{"name":"f"}},
			"tools":[{"type":"function","function":{"name":"f","description":"Does it","parameters":{"type":"object","properties":{}}}}],
			"messages":[{"role":"system","content":"Be \"brief\""},{"role":"user","content":"Hi"}]}`,
		openai.Responses: `{"model":"m","stream":true,"store":false,"temperature":0,"max_output_tokens":9,
			"reasoning":{"effort":"low"},"seed":1,"tool_choice":{"type":"function","name":"f"},
			"tools":[{"type":"function","name":"f","description":"Does it","parameters":{"type":"object","properties":{}},"strict":false}],
			"instructions":"Be \"brief\"","input":[{"role":"user","content":"Hi"}]}`,
	} {
		server := wiretest.Serve(t, done)
		request := wiretest.Ask()
		request.Instructions, request.Tools = `Be "brief"`, []*messages.ToolDefinition{wiretest.Tool("f")}
		wiretest.Must(t, connect(server, openai.WithAPI(api), openai.WithTemperature(0), openai.WithMaxOutputTokens(9),
			openai.WithReasoningEffort("low"), openai.WithToolChoice("f"), openai.WithHeader("X-Title", "shop"),
			openai.WithExtraBody(map[string]any{"seed": 1, "include": nil})), request)
		assert.JSONEq(t, want, server.Sent("@this").Raw)
		assert.Equal(t, "shop", server.Requests()[0].Header.Get("X-Title"))
		assert.Equal(t, "application/json", server.Requests()[0].Header.Get("Content-Type"))
	}
}

func TestAForcedCallIsForcedOnlyInAnswerToTheUser(t *testing.T) {
	server := wiretest.Serve(t, done)
	model := connect(server, openai.WithToolChoice("required"))
	request := wiretest.Ask(messages.User("Hi"), wiretest.Calling("a", "f"), wiretest.Result("a"), messages.User("More"))
	request.Tools = []*messages.ToolDefinition{wiretest.Tool("f")}
	wiretest.Must(t, model, request)
	assert.Equal(t, "required", server.Sent("tool_choice").Str)
	request.Messages = request.Messages[:3]
	wiretest.Must(t, model, request)
	assert.False(t, server.Sent("tool_choice").Exists())
}

func TestIllegalNamesAreMappedThereAndBack(t *testing.T) {
	var server *wiretest.Server
	server = wiretest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		offered, gone := server.Sent("tools.0.function.name"), server.Sent("messages.1.tool_calls.0.function.name")
		assert.Regexp(t, `^\w+$`, offered.Str+gone.Str)
		wiretest.Stream(calls(`{"index":0,"function":{"name":`+offered.Raw+`}},{"index":1,"function":{"name":`+gone.Raw+`}}`), "[DONE]")(w, r)
	})
	request := wiretest.Ask(messages.User("Hi"), wiretest.Calling("a", "old.tool"), wiretest.Result("a"))
	request.Tools = []*messages.ToolDefinition{wiretest.Tool("math.add")}
	require.Equal(t, "math.add{} old.tool{}", wiretest.Calls(wiretest.Must(t, connect(server), request)))
}

func TestAnUntidyHistoryIsMadeAcceptable(t *testing.T) {
	picture, drawing := messages.ImagePart("image/png", []byte("png")), messages.ImagePart("image/svg+xml", []byte("<svg>"))
	history := []messages.Message{
		{Role: messages.RoleUser, Parts: []messages.Part{messages.TextPart("Look"), picture}},
		messages.Assistant(""), messages.User("One"), messages.User(""),
		wiretest.Calling("a", "f"), wiretest.Result("a", picture, drawing), messages.User("Stop"),
	}
	const note = `(An image is left out here, because this model cannot take it.)`
	const gap, url = `{"role":"assistant","content":"(no reply)"}`, `"data:image/png;base64,cG5n"`
	server := wiretest.Serve(t, done)

	wiretest.Must(t, connect(server), wiretest.Ask(history...))
	assert.JSONEq(t, `[{"role":"user","content":[{"type":"text","text":"Look"},{"type":"image_url","image_url":{"url":`+url+`}}]},
		`+gap+`,{"role":"user","content":"One"},`+gap+`,{"role":"user","content":"(empty)"},
		{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":"`+note+`\n(The images of this result follow.)"},`+gap+`,
		{"role":"user","content":[{"type":"text","text":"The images of the result of tool call a:"},{"type":"image_url","image_url":{"url":`+url+`}}]},
		`+gap+`,{"role":"user","content":"Stop"}]`, server.Sent("messages").Raw)

	wiretest.Must(t, connect(server, openai.WithAPI(openai.Responses)), wiretest.Ask(history...))
	assert.JSONEq(t, `[{"role":"user","content":[{"type":"input_text","text":"Look"},{"type":"input_image","image_url":`+url+`,"detail":"auto"}]},
		`+gap+`,{"role":"user","content":"One"},{"role":"user","content":"(empty)"},
		{"type":"function_call","call_id":"a","name":"f","arguments":"{}"},
		{"type":"function_call_output","call_id":"a","output":[{"type":"input_image","image_url":`+url+`,"detail":"auto"},{"type":"input_text","text":"`+note+`"}]},
		{"role":"user","content":"Stop"}]`, server.Sent("input").Raw)
}

func TestARefusedImageFailsOnlyItsOwnTurn(t *testing.T) {
	refusal := wiretest.Respond(400, `{"error":{"message":"This model does not support image input"}}`)
	server := wiretest.Serve(t, refusal, refusal, done)
	request := wiretest.Ask(messages.Message{Role: messages.RoleUser, Parts: []messages.Part{messages.ImagePart("image/png", []byte("png"))}})
	assert.ErrorContains(t, wiretest.MustFail(t, connect(server), request), "does not support image")

	request.Messages = append(request.Messages, new(messages.User("Never mind")))
	wiretest.Must(t, connect(server), request)
	assert.Contains(t, server.Sent("messages.0.content").Str, "left out")
	assert.Len(t, request.Messages[0].Images(), 1, "the session's message is unchanged")
}
