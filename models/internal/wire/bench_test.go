//go:build unix

package wire_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	json "github.com/goccy/go-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/anthropic"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/openai"
)

// A turn offers ten tools, gets three calls, and then an answer of 200 characters
// in 50 chunks. The server is another process, so cpu-µs/turn is the client's alone.
const (
	sessions       = 64
	serverVariable = "WIRE_BENCH_SERVER"
	toolResult     = "tool-result"
	benchSchema    = `{"type":"object","properties":{"city":{"type":"string","description":"The city to look up"},"days":{"type":"integer"}},"required":["city"]}`
)

var filler = strings.Repeat("Some words. ", 34)[:400]

// turn runs one turn of a session, and returns the answer.
type turn func(context.Context) (string, error)

func BenchmarkChat(b *testing.B) {
	url := startServer(b)
	for _, c := range []struct {
		history int
		pace    string
	}{{0, "0"}, {50, "0"}, {500, "0"}, {50, "10ms"}} {
		base := url + "/" + c.pace
		b.Run(fmt.Sprintf("history=%d/pace=%s/model", c.history, c.pace), func(b *testing.B) {
			measure(b, modelSession(openai.New("m", openai.WithBaseURL(base), openai.WithAPIKey("key")), c.history))
		})
		b.Run(fmt.Sprintf("history=%d/pace=%s/floor", c.history, c.pace), func(b *testing.B) {
			measure(b, floorSession(base, c.history))
		})
	}
}

func BenchmarkAnthropic(b *testing.B) {
	url := startServer(b) + "/0"
	b.Run("model", func(b *testing.B) {
		measure(b, modelSession(anthropic.New("m", anthropic.WithBaseURL(url), anthropic.WithAPIKey("key")), 50))
	})
	b.Run("sdk", func(b *testing.B) { measure(b, sdkSession(url, 50)) })
}

func measure(b *testing.B, newSession func() turn) {
	turns := make([]turn, sessions)
	for i := range turns {
		turns[i] = newSession()
	}
	run := func(n int) {
		var started atomic.Int64
		var group sync.WaitGroup
		for _, turn := range turns {
			group.Go(func() {
				for started.Add(1) <= int64(n) {
					if answer, err := turn(b.Context()); !assert.NoError(b, err) || !assert.Len(b, answer, 200) {
						return
					}
				}
			})
		}
		group.Wait()
	}
	run(2 * sessions)
	b.ReportAllocs()
	b.ResetTimer()
	before := cpuTime(b)
	run(b.N)
	b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs/turn")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// modelSession asks the same two requests in every turn, as the floor does, so
// that the history keeps its length. Each has a cache of its own.
func modelSession(model models.Model, length int) func() turn {
	var tools []*messages.ToolDefinition
	for i := range 10 {
		tools = append(tools, &messages.ToolDefinition{Name: fmt.Sprint("tool", i), Description: filler[:60], Schema: []byte(benchSchema)})
	}
	return func() turn {
		request := &models.Request{Instructions: filler[:60], Tools: tools, Cache: new(models.Cache), OnDelta: func(models.Delta) {}}
		for range length / 2 {
			request.Messages = append(request.Messages, new(messages.User(filler)), new(messages.Assistant(filler)))
		}
		request.Messages = append(request.Messages, new(messages.User("Go on.")))
		next := *request
		next.Cache = new(models.Cache)
		return func(ctx context.Context) (string, error) {
			response, err := model.Generate(ctx, request)
			if err != nil {
				return "", err
			}
			if len(next.Messages) == len(request.Messages) {
				next.Messages = append(next.Messages, &response.Message)
				for _, call := range response.Message.Calls {
					next.Messages = append(next.Messages, new(wiretest.Result(call.ID, messages.TextPart(toolResult))))
				}
			}
			if response, err = model.Generate(ctx, &next); err != nil {
				return "", err
			}
			return response.Message.Text(), nil
		}
	}
}

func widePool() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: sessions}}
}

// floorSession is the least that net/http needs: ready-made bodies, and a small struct for chunks.
func floorSession(url string, length int) func() turn {
	client := widePool()
	tool := `{"type":"function","function":{"name":"tool0","description":"` + filler[:60] + `","parameters":` + benchSchema + `}}`
	opening := `{"model":"m","stream":true,"tools":[` + strings.Repeat(tool+",", 9) + tool + `],"messages":[` +
		strings.Repeat(`{"role":"user","content":"`+filler+`"},`, length) + `{"role":"user","content":"Go on."}`
	results := strings.Repeat(`,{"role":"tool","tool_call_id":"call_0","content":"`+toolResult+`"}`, 3)
	return func() turn {
		bodies := [][]byte{[]byte(opening + `]}`), []byte(opening + results + `]}`)}
		return func(ctx context.Context) (answer string, err error) {
			for _, body := range bodies {
				if answer, err = floorRequest(ctx, client, url+"/chat/completions", body); err != nil {
					break
				}
			}
			return answer, err
		}
	}
}

func floorRequest(ctx context.Context, client *http.Client, url string, body []byte) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer key")
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var text strings.Builder
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		var chunk struct {
			Choices []struct {
				Delta struct {
					Content   string
					ToolCalls []struct {
						ID       string
						Function struct{ Name, Arguments string }
					} `json:"tool_calls"`
				}
			}
		}
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok && json.Unmarshal(data, &chunk) == nil && len(chunk.Choices) > 0 {
			text.WriteString(chunk.Choices[0].Delta.Content)
		}
	}
	return text.String(), lines.Err()
}

// sdkSession is the streaming loop that Anthropic's SDK documents.
func sdkSession(url string, length int) func() turn {
	client := sdk.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(url), option.WithAPIKey("key"), option.WithHTTPClient(widePool()))
	var schema struct{ Properties map[string]any }
	_ = json.Unmarshal([]byte(benchSchema), &schema)
	return func() turn {
		params := sdk.MessageNewParams{Model: "m", MaxTokens: 1024, System: []sdk.TextBlockParam{{Text: filler[:60]}}}
		for i := range 10 {
			params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
				Name: fmt.Sprint("tool", i), Description: sdk.String(filler[:60]),
				InputSchema: sdk.ToolInputSchemaParam{Properties: schema.Properties, Required: []string{"city"}},
			}})
		}
		for range length / 2 {
			params.Messages = append(params.Messages, sdk.NewUserMessage(sdk.NewTextBlock(filler)), sdk.NewAssistantMessage(sdk.NewTextBlock(filler)))
		}
		params.Messages = append(params.Messages, sdk.NewUserMessage(sdk.NewTextBlock("Go on.")))
		return func(ctx context.Context) (string, error) { return sdkTurn(ctx, &client, params) }
	}
}

func sdkTurn(ctx context.Context, client *sdk.Client, params sdk.MessageNewParams) (string, error) {
	for {
		var message sdk.Message
		stream := client.Messages.NewStreaming(ctx, params)
		for stream.Next() {
			if err := message.Accumulate(stream.Current()); err != nil {
				return "", err
			}
		}
		if err := stream.Err(); err != nil {
			return "", err
		}
		if message.StopReason != sdk.StopReasonToolUse {
			return message.Content[0].Text, nil
		}
		var results []sdk.ContentBlockParamUnion
		for _, block := range message.Content {
			results = append(results, sdk.NewToolResultBlock(block.ID, toolResult, false))
		}
		params.Messages = append(params.Messages, message.ToParam(), sdk.NewUserMessage(results...))
	}
}

func startServer(b *testing.B) string {
	server := exec.Command(os.Args[0])
	server.Env = append(os.Environ(), serverVariable+"=1")
	stdin, err := server.StdinPipe()
	require.NoError(b, err)
	stdout, err := server.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, server.Start())
	b.Cleanup(func() {
		assert.NoError(b, stdin.Close())
		assert.NoError(b, server.Wait())
		openai.New("m", openai.WithAPIKey("key")).CloseIdleConnections()
	})
	var url string
	_, err = fmt.Fscan(stdout, &url)
	require.NoError(b, err)
	return url
}

// init makes this program the server when startServer runs it.
func init() {
	if os.Getenv(serverVariable) == "" {
		return
	}
	mux := http.NewServeMux()
	mux.Handle("/{pace}/chat/completions", serveTurns(chatTurn()))
	mux.Handle("/{pace}/v1/messages", serveTurns(anthropicTurn()))
	fmt.Println(httptest.NewServer(mux).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func serveTurns(calls, answer []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
		_, _ = body.ReadFrom(r.Body)
		events := calls
		if bytes.Contains(body.Bytes(), []byte(toolResult)) {
			events = answer
		}
		pace, _ := time.ParseDuration(r.PathValue("pace"))
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = io.WriteString(w, event)
			w.(http.Flusher).Flush()
			time.Sleep(pace)
		}
	}
}

func chatTurn() (calls, answer []string) {
	chunk := func(delta, finish string) string {
		return wiretest.Events(`{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1700000000,"model":"m",` +
			`"choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + `}]}`)
	}
	for i := range 3 {
		calls = append(calls,
			chunk(fmt.Sprintf(`{"tool_calls":[{"index":%d,"id":"call_%[1]d","type":"function","function":{"name":"tool%[1]d","arguments":""}}]}`, i), "null"),
			chunk(fmt.Sprintf(`{"tool_calls":[{"index":%d,"function":{"arguments":"{\"city\":\"Oslo\"}"}}]}`, i), "null"))
	}
	for range 50 {
		answer = append(answer, chunk(`{"content":"word"}`, "null"))
	}
	end := wiretest.Events(`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":9,"total_tokens":18}}`, "[DONE]")
	return append(calls, chunk("{}", `"tool_calls"`), end), append(answer, chunk("{}", `"stop"`), end)
}

func anthropicTurn() (calls, answer []string) {
	event := func(name, fields string, args ...any) string {
		return "event: " + name + "\n" + wiretest.Events(`{"type":"`+name+`"`+fmt.Sprintf(fields, args...)+`}`)
	}
	start := event("message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":9,"output_tokens":1}}`)
	calls = []string{start}
	for i := range 3 {
		calls = append(calls,
			event("content_block_start", `,"index":%d,"content_block":{"type":"tool_use","id":"toolu_%[1]d","name":"tool%[1]d","input":{}}`, i),
			event("content_block_delta", `,"index":%d,"delta":{"type":"input_json_delta","partial_json":"{\"city\":\"Oslo\"}"}`, i),
			event("content_block_stop", `,"index":%d`, i))
	}
	answer = []string{start, event("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)}
	for range 50 {
		answer = append(answer, event("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"word"}`))
	}
	end := func(reason string) string {
		return event("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":9}`, reason) + event("message_stop", "")
	}
	return append(calls, end("tool_use")), append(answer, event("content_block_stop", `,"index":0`), end("end_turn"))
}
