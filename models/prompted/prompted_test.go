package prompted_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/prompted"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

func ExampleNew() {
	model := prompted.New(scripted.New(scripted.Text(`Let me look. {"tool": "weather", "arguments": {"city": "Oslo"}}`)))
	response, _ := model.Generate(context.Background(), &models.Request{
		Tools: []*messages.ToolDefinition{{Name: "weather", Schema: []byte(`{"type":"object"}`)}},
	})
	call := response.Message.Calls[0]
	fmt.Println(response.Message.Text(), call.Name, string(call.Arguments))
	// Output: Let me look. weather {"city": "Oslo"}
}

func ask() *models.Request {
	request := wiretest.Ask()
	request.Tools = []*messages.ToolDefinition{wiretest.Tool("f")}
	return request
}

// read returns the calls and text of a reply, and checks that its deltas show that text.
func read(t *testing.T, reply string, chunk int) (calls, text string) {
	request := ask()
	shown := wiretest.Watch(request)
	response := wiretest.Must(t, prompted.New(scripted.New(scripted.Text(reply).Chunked(chunk))), request)
	assert.Equal(t, strings.TrimSpace(response.Message.Text()), strings.TrimSpace(shown.Text))
	if len(response.Message.Calls) == 0 {
		assert.Equal(t, reply, shown.Text)
	}
	return wiretest.Calls(response), response.Message.Text()
}

const call, parsed = `{"tool": "f", "arguments": {"a": "}\"` + "```" + `"}}`, `f{"a": "}\"` + "```" + `"}`

var replies = map[string]struct{ calls, text string }{
	call: {parsed, ""},
	"Sure.\r\n```json\r\n" + call + "\r\n```\r\nOne moment.": {parsed, "Sure.\r\nOne moment."},
	"```\n" + call + "\n```\n\n```json\n" + call + "\n```":   {parsed + " " + parsed, ""},
	"```json\n[\n  " + call + ",\n  " + call + "\n]\n```":    {parsed + " " + parsed, ""},
	"if x { y } " + call:                 {parsed, "if x { y }"},
	"<think>" + call + "</think>" + call: {parsed, "<think>" + call + "</think>"},

	`<tool_call>{"name":"f","arguments":{}}</tool_call> <tool_call>{"tool":"f"}</tool_call>`: {"f{} f{}", ""},
	`{"type":"function","name":"f","parameters":{"a":1}}`:                                    {`f{"a":1}`, ""},
	`{"tool_calls":[{"function":{"name":"f","arguments":"{\"a\":1}"}}]}`:                     {`f{"a":1}`, ""},
	`{"tool":"unknown","arguments":{}}`:                                                      {"unknown{}", ""},
	"```json\n" + `{"tool":"f","arguments":{"a":1}` + "\n```":                                {`f{"tool":"f","arguments":{"a":1}` + "\n", ""},
}

func TestCallsAreReadInAnyWrappingAndNeverShown(t *testing.T) {
	for reply, want := range replies {
		for _, chunk := range []int{0, 1, 7} {
			calls, text := read(t, reply, chunk)
			assert.Equal(t, want.calls, calls, reply)
			assert.Equal(t, want.text, text, reply)
		}
	}
}

func TestDataAndCodeStayText(t *testing.T) {
	for _, reply := range []string{
		`{"name":"Bob","arguments":3}`, `{"tool":"hammer"}`, `{"tool":"f","price":3}`, `{"example":` + call + `}`,
		`{"name":"f","description":"Does it","parameters":{}}`, "```go\nfunc f() {}\n```", "a < b, [1] and {", `{"open": `,
	} {
		calls, text := read(t, reply, 1)
		assert.Empty(t, calls, reply)
		assert.Equal(t, reply, text)
	}
}

func FuzzReply(f *testing.F) {
	for reply := range replies {
		f.Add(reply, uint8(3))
	}
	f.Fuzz(func(t *testing.T, reply string, chunk uint8) {
		calls, text := read(t, reply, 0)
		chunkedCalls, chunkedText := read(t, reply, int(chunk))
		assert.Equal(t, calls, chunkedCalls)
		assert.Equal(t, text, chunkedText)
	})
}

func TestProseIsShownAsItComesAndAResetForgetsIt(t *testing.T) {
	request := ask()
	shown := wiretest.Watch(request)
	wiretest.Must(t, prompted.New(models.Func(func(_ context.Context, request *models.Request) (*models.Response, error) {
		request.Emit(models.DeltaText, `See [1]. {"tool":`)
		assert.Equal(t, "See [1]. ", shown.Text)
		request.Emit(models.DeltaReset, "")
		request.Emit(models.DeltaText, "Hi")
		return &models.Response{Message: messages.Assistant("Hi")}, nil
	})), request)
	assert.Equal(t, wiretest.Shown{Text: "Hi", Resets: 1}, *shown)
}

func TestTheModelSeesOnlyText(t *testing.T) {
	inner := scripted.New(scripted.Text(`{"tool":"f"}{"tool":"f"}`), scripted.Text(call).Truncated())
	model, request := prompted.New(inner), ask()
	request.Instructions = "Be brief."
	wiretest.Continue(request, wiretest.Must(t, model, request))
	assert.Equal(t, models.CodeCutCalls, wiretest.MustFail(t, model, request).Code)

	seen := inner.Requests()[1]
	assert.Empty(t, seen.Tools)
	assert.Regexp(t, `(?s)^Be brief\..*"name":"f","description":"Does it"`, seen.Instructions)
	const asked, answered = `{"tool": "f", "arguments": {}}`, "\n" + `{"result_of":"f","output":"ok"}`
	assert.Equal(t, []*messages.Message{
		new(messages.User("Hi")), new(messages.Assistant(asked + "\n" + asked)),
		new(messages.User("Tool results, in the order of your calls:" + answered + answered)),
	}, seen.Messages)
}

func BenchmarkHostileReply(b *testing.B) {
	for _, piece := range []string{"Plain words. ", "[", " ", `{"a":`, `{"tool":"f"}` + strings.Repeat(" ", 120), "{"} {
		reply := strings.Repeat(piece, 100_000/len(piece))
		model := prompted.New(scripted.Func(func(*models.Request) scripted.Step { return scripted.Text(reply) }))
		b.Run(strings.TrimSpace(piece), func(b *testing.B) {
			for b.Loop() {
				wiretest.Must(b, model, ask())
			}
		})
	}
}
