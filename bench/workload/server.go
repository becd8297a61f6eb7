package workload

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const serverVariable = "AGENT_RUNTIME_BENCH_MODEL_PACE"

// StartServer runs the model server on loopback, in a second copy of this
// program so that its CPU is not counted. The program must call [ServeIfAsked]
// first thing. The answer's chunks come pace apart.
func StartServer(pace time.Duration) (url string, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	server := exec.Command(self)
	server.Env, server.Stderr = append(os.Environ(), serverVariable+"="+pace.String()), os.Stderr
	input, err := server.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	output, err := server.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := server.Start(); err != nil {
		return "", nil, err
	}
	url, err = bufio.NewReader(output).ReadString('\n')
	return strings.TrimSpace(url), func() { _, _ = input.Close(), server.Wait() }, err
}

// ServeIfAsked turns a process that [StartServer] started into the server, until
// its parent is gone. In any other process it returns at once.
func ServeIfAsked() {
	pace, err := time.ParseDuration(os.Getenv(serverVariable))
	if err != nil {
		return
	}
	fmt.Println(httptest.NewServer(Handler(pace)).URL + "/v1")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// Handler plays the model on both APIs. It flushes each event, as providers do.
func Handler(pace time.Duration) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", play(chatCalls(), chatAnswer(), pace))
	mux.Handle("POST /v1/responses", play(responsesCalls(), responsesAnswer(), pace))
	return mux
}

func play(calls, answer []string, pace time.Duration) http.HandlerFunc {
	bodies := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	return func(w http.ResponseWriter, r *http.Request) {
		body := bodies.Get().(*bytes.Buffer)
		defer bodies.Put(body)
		body.Reset()
		_, _ = body.ReadFrom(r.Body)
		events, pause := calls, time.Duration(0)
		if rest := body.Bytes()[max(bytes.LastIndex(body.Bytes(), []byte(Question)), 0):]; bytes.Count(rest, []byte(resultMark)) == Calls {
			events, pause = answer, pace
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			time.Sleep(pause)
			_, _ = io.WriteString(w, event)
			w.(http.Flusher).Flush()
		}
	}
}

func chatChunk(choices, more string) string {
	return `data: {"id":"chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG","object":"chat.completion.chunk","created":1798761600,"model":"bench",` +
		`"system_fingerprint":"fp_fc9f1d7035","choices":[` + choices + `]` + more + "}\n\n"
}

func chatDelta(delta, finish string) string {
	return chatChunk(`{"index":0,"delta":`+delta+`,"logprobs":null,"finish_reason":`+finish+`}`, "")
}

func chatEnd(reason string) []string {
	return []string{
		chatDelta(`{}`, `"`+reason+`"`),
		chatChunk("", `,"usage":{"prompt_tokens":100,"completion_tokens":50,"total_tokens":150}`),
		"data: [DONE]\n\n",
	}
}

func chatCalls() (events []string) {
	for i := range Calls {
		events = append(events,
			chatDelta(fmt.Sprintf(`{"role":"assistant","tool_calls":[{"index":%d,"id":"call_%d","type":"function","function":{"name":%q,"arguments":""}}]}`,
				i, i, ToolName(i)), "null"),
			chatDelta(fmt.Sprintf(`{"tool_calls":[{"index":%d,"function":{"arguments":%q}}]}`, i, Arguments), "null"))
	}
	return append(events, chatEnd("tool_calls")...)
}

func chatAnswer() []string {
	events := []string{chatDelta(`{"role":"assistant","content":"`+Chunk+`"}`, "null")}
	for range Chunks - 1 {
		events = append(events, chatDelta(`{"content":"`+Chunk+`"}`, "null"))
	}
	return append(events, chatEnd("stop")...)
}

func responsesEvent(kind, fields string) string {
	return "event: response." + kind + "\ndata: {\"type\":\"response." + kind + `","sequence_number":1,` + fields + "}\n\n"
}

func responsesWhole(kind, status string, items ...string) string {
	return responsesEvent(kind, `"response":{"id":"resp_1","object":"response","created_at":1798761600,"model":"bench","status":"`+status+
		`","output":[`+strings.Join(items, ",")+`],"usage":{"input_tokens":100,"output_tokens":50,"total_tokens":150}}`)
}

func responsesCalls() []string {
	events := []string{responsesWhole("created", "in_progress")}
	var items []string
	for i := range Calls {
		item := func(status, arguments string) string {
			return fmt.Sprintf(`{"id":"fc_%d","type":"function_call","status":%q,"call_id":"call_%d","name":%q,"arguments":%q}`, i, status, i, ToolName(i), arguments)
		}
		items = append(items, item("completed", Arguments))
		events = append(events,
			responsesEvent("output_item.added", fmt.Sprintf(`"output_index":%d,"item":%s`, i, item("in_progress", ""))),
			responsesEvent("function_call_arguments.delta", fmt.Sprintf(`"item_id":"fc_%d","output_index":%d,"delta":%q`, i, i, Arguments)),
			responsesEvent("output_item.done", fmt.Sprintf(`"output_index":%d,"item":%s`, i, items[i])))
	}
	return append(events, responsesWhole("completed", "completed", items...))
}

func responsesAnswer() []string {
	item := func(status, content string) string {
		return `{"id":"msg_1","type":"message","status":"` + status + `","role":"assistant","content":[` + content + `]}`
	}
	events := []string{responsesWhole("created", "in_progress"), responsesEvent("output_item.added", `"output_index":0,"item":`+item("in_progress", ""))}
	for range Chunks {
		events = append(events, responsesEvent("output_text.delta", `"item_id":"msg_1","output_index":0,"content_index":0,"delta":"`+Chunk+`","logprobs":[]`))
	}
	done := item("completed", `{"type":"output_text","annotations":[],"text":"`+Answer+`"}`)
	return append(events, responsesEvent("output_item.done", `"output_index":0,"item":`+done), responsesWhole("completed", "completed", done))
}
