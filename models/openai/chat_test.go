package openai_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/openai"
)

func delta(fields string) string    { return `{"choices":[{"delta":{` + fields + `}}],"error":null}` }
func calls(fragments string) string { return delta(`"tool_calls":[` + fragments + `]`) }
func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func TestCallsAreAssembledFromEveryServersFragments(t *testing.T) {
	for name, c := range map[string]struct {
		fragments []string
		want      string
	}{
		"Gemini: no index": {[]string{
			`{"id":"a","function":{"name":"f","arguments":"{\"x\":"}}`, `{"function":{"arguments":"1}"}}`, `{"id":"b","function":{"name":"f","arguments":"{}"}}`,
		}, `f{"x":1} f{}`},
		"Gemini: no index and no id": {[]string{
			`{"id":"","function":{"name":"f","arguments":"{\"x\":1}"}},{"id":"","function":{"name":"f","arguments":"{\"x\":2}"}}`, `{"function":{"name":"g"}}`,
		}, `f{"x":1} f{"x":2} g{}`},
		"Ollama: always index 0": {[]string{
			`{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}`, `{"index":0,"id":"b","function":{"name":"f","arguments":"{}"}}`,
		}, `f{} f{}`},
		"vLLM: null arguments, name repeated": {[]string{
			`{"index":0,"function":{"name":"f","arguments":null}}`, `{"index":0,"function":{"name":"f","arguments":"{\"x\":"}}`,
			`{"index":0,"function":{"name":"f","arguments":"{}"}}`, `{"index":0,"function":{"name":"f","arguments":"}"}}`, `{"index":0,"function":{"name":"f","arguments":""}}`,
		}, `f{"x":{}}`},
		"vLLM: template tokens in the name": {[]string{`{"index":0,"function":{"name":"f<|channel|>"}}`}, `f<|channel|>{}`},
		"llama.cpp: arguments as an object": {[]string{`{"index":0,"function":{"name":"f","arguments":{"x":1}}}`}, `f{"x":1}`},
		"one id twice": {[]string{
			`{"index":0,"id":"a","function":{"name":"f"}}`, `{"index":1,"id":"a","function":{"name":"f"}}`,
		}, `f{} f{}`},
		"a new id on each fragment": {[]string{
			`{"index":0,"id":"a","function":{"name":"f","arguments":"{"}}`, `{"index":0,"id":"b","function":{"arguments":"}"}}`,
		}, `f{}`},
		"interleaved": {[]string{
			`{"index":7,"id":"a","function":{"name":"f","arguments":"{"}}`, `{"index":900,"id":"b","function":{"name":"g","arguments":"{"}}`,
			`{"index":7,"function":{"arguments":"}"}}`, `{"index":900,"function":{"arguments":"oops"}}`,
		}, `f{} g{oops`},
	} {
		var events []string
		for _, fragment := range c.fragments {
			events = append(events, calls(fragment))
		}
		for _, end := range []string{finish("stop"), "[DONE]"} {
			server := wiretest.Serve(t, wiretest.Stream(append(events, end)...))
			assert.Equal(t, c.want, wiretest.Calls(wiretest.Must(t, connect(server), wiretest.Ask())), name)
		}
	}
}

func TestAReplyThatDidNotEndWellGivesNoCalls(t *testing.T) {
	call := calls(`{"index":0,"function":{"name":"f","arguments":"{}"}}`)
	for end, retryable := range map[string]bool{
		delta(`"content":""`):                  true, // how Ollama fails
		finish("abort"):                        true,
		finish("insufficient_system_resource"): true,
		`{"choices":[{"del`:                    true,
		finish("length"):                       false,
		finish("content_filter"):               false,
	} {
		failure := wiretest.MustFail(t, connect(wiretest.Serve(t, wiretest.Stream(call, end))), wiretest.Ask())
		assert.Equal(t, retryable, failure.Retryable, end)
		assert.Equal(t, !retryable, failure.Code == models.CodeCutCalls, end)
	}
}

func TestTextAtTheOutputLimitIsMarkedTruncated(t *testing.T) {
	server := wiretest.Serve(t, wiretest.Stream(delta(`"content":"Caf\u00e9\n"`), finish("length")))
	response := wiretest.Must(t, connect(server), wiretest.Ask())
	assert.True(t, response.Truncated)
	assert.Equal(t, "Café\n", response.Message.Text())
}

// FuzzText checks that text is the same whether its chunk is decoded or only compared.
func FuzzText(f *testing.F) {
	f.Add("one", " two", "three")
	f.Add("a", `"},"x":{"content":"`, "\\\n")
	f.Add("é", "", "\u2028")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		var events []string
		want := ""
		for _, text := range []string{"Hi", a, b, c, a} {
			quoted, err := json.Marshal(text)
			require.NoError(t, err)
			events, want = append(events, delta(`"content":`+string(quoted))), want+string([]rune(text))
		}
		events = append(events, delta(`"content":"!","reasoning":"Hm"`), delta(`"content":"!","reasoning":"Hm"`), "[DONE]")
		model := openai.New("m", openai.WithBaseURL("http://model.test"), openai.WithHTTPClient(wiretest.InMemory(wiretest.Stream(events...))))
		message := wiretest.Must(t, model, wiretest.Ask()).Message
		assert.Equal(t, want+"!!", message.Text())
		assert.Equal(t, "HmHm", message.Reasoning())
	})
}

func TestAServerThatDoesNotStreamIsUnderstood(t *testing.T) {
	server := wiretest.Serve(t, wiretest.Respond(http.StatusOK, `{
		"choices":[{"finish_reason":"stop","message":{"content":"Hm","tool_calls":[{"function":{"name":"f"}},{"function":{"name":"f"}}]}}],

		"usage":{"prompt_tokens":35,"completion_tokens":12,"total_tokens":109}}`))
	response := wiretest.Must(t, connect(server), wiretest.Ask())
	assert.Equal(t, "Hm f{} f{}", response.Message.Text()+" "+wiretest.Calls(response))
	assert.Equal(t, messages.Usage{Input: 35, Output: 12, Total: 109}, response.Usage)
}

// replayed returns the assistant message that the events are sent back as.
func replayed(t *testing.T, events ...string) string {
	server := wiretest.Serve(t, wiretest.Stream(append(events, "[DONE]")...))
	request := wiretest.Ask()
	wiretest.Continue(request, wiretest.Must(t, connect(server), request))
	wiretest.Must(t, connect(server), request)
	return server.Sent("messages.1").Raw
}

func TestSignaturesAndReasoningGoBackAsTheyCame(t *testing.T) {
	const call = `{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}`
	const signed = `"extra_content":{"google":{"thought_signature":"sig"}}`
	assert.JSONEq(t, `{"role":"assistant","content":"",`+signed+`,"tool_calls":[`+call+`,`+signed+`}]}`,
		replayed(t, calls(call+`}`), calls(`{`+signed+`}`), delta(signed)))
	assert.JSONEq(t, `{"role":"assistant","content":"","reasoning_content":"","tool_calls":[`+call+`}]}`,
		replayed(t, delta(`"reasoning_content":""`), calls(call+`}`)))
	assert.JSONEq(t, `{"role":"assistant","content":"Hi","reasoning_details":[
		{"type":"reasoning.text","index":0,"text":"ab","signature":"sig"},{"type":"reasoning.encrypted","index":0,"data":"x"}]}`,
		replayed(t, delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]`),
			delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"},{"type":"reasoning.text","index":0,"signature":"sig"}]`),
			delta(`"content":"Hi","reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"x"}]`)))
}

func TestRepeatedIDsAndMalformedArgumentsAreNeverReplayed(t *testing.T) {
	const call = `"id":"same","function":{"name":"f","arguments":"{oops"}}`
	one := wiretest.Stream(calls(`{"index":0,`+call), "[DONE]")
	server := wiretest.Serve(t, one, one, wiretest.Stream(calls(`{"index":0,`+call+`,{"index":1,`+call), "[DONE]"))
	request := wiretest.Ask()
	for range 4 {
		wiretest.Continue(request, wiretest.Must(t, connect(server), request))
	}
	const ids = `["same","sessionAe","sessionAg","sessionAh"]`
	assert.Equal(t, ids, server.Sent("messages.#.tool_calls.#.id|@flatten").Raw)
	assert.Equal(t, ids, server.Sent("messages.#.tool_call_id").Raw)
	assert.NotContains(t, server.Sent("messages").Raw, "oops")
}

func TestARefusalTeachesTheModelOnce(t *testing.T) {
	for refusal, c := range map[string]struct{ path, want string }{
		"Function call is missing a thought_signature in functionCall parts.": {
			"messages.1.tool_calls.0.extra_content.google.thought_signature", `"skip_thought_signature_validator"`,
		},
		"The `reasoning_content` in the thinking mode must be passed back to the API.": {"messages.1.reasoning_content", `""`},
		"'max_tokens' is not supported. Use 'max_completion_tokens' instead.":          {"[max_tokens,max_completion_tokens]", `[9]`},
		"stream_options: Extra inputs are not permitted":                               {"stream_options", ""},
	} {
		server := wiretest.Serve(t, wiretest.Respond(400, refusal), done, done, wiretest.Respond(400, refusal))
		model := connect(server, openai.WithMaxOutputTokens(9))
		ask := func() *models.Request {
			return wiretest.Ask(messages.User("Hi"), wiretest.Calling("a", "f"), wiretest.Result("a"))
		}
		for range 2 {
			wiretest.Must(t, model, ask())
			assert.Equal(t, c.want, server.Sent(c.path).Raw, refusal)
		}
		assert.ErrorContains(t, wiretest.MustFail(t, model, ask()), refusal)
		assert.Len(t, server.Requests(), 4)
	}
}

func TestAServerThatRefusesItsOwnReasoningGetsNone(t *testing.T) {
	server := wiretest.Serve(t, wiretest.Stream(delta(`"reasoning":"Hm","content":"Hi"`), "[DONE]"),
		wiretest.Respond(400, "'messages.1' : property 'reasoning' is unsupported"), done)
	model, request := connect(server), wiretest.Ask()
	wiretest.Continue(request, wiretest.Must(t, model, request))
	wiretest.Must(t, model, request)
	assert.JSONEq(t, `{"role":"assistant","content":"Hi"}`, server.Sent("messages.1").Raw)
}
