package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/stores/sqlite"
)

func chatBody(text string, stream bool) string {
	return fmt.Sprintf(`{"model":"assistant","stream":%t,"temperature":0.2,"messages":[{"role":"user","content":%q}]}`, stream, text)
}

func (c client) openAI(options ...option.RequestOption) *openai.Client {
	return new(openai.NewClient(append(options, option.WithBaseURL(c.url+"/v1"), option.WithAPIKey(c.token), option.WithHTTPClient(c.http))...))
}

func chat(history ...openai.ChatCompletionMessageParamUnion) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{Model: "assistant", Messages: history}
}

var hello = chat(openai.UserMessage("hello"))

type completer func(*testing.T, *openai.Client, openai.ChatCompletionNewParams) (*openai.ChatCompletion, error)

func completeWhole(t *testing.T, client *openai.Client, params openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
	return client.Chat.Completions.New(t.Context(), params)
}

func completeStreamed(t *testing.T, client *openai.Client, params openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Chat.Completions.NewStreaming(t.Context(), params)
	defer stream.Close()
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		require.True(t, whole.AddChunk(stream.Current()))
	}
	return &whole.ChatCompletion, stream.Err()
}

func inBothModes(t *testing.T, test func(*testing.T, completer)) {
	t.Run("whole", func(t *testing.T) { test(t, completeWhole) })
	t.Run("streamed", func(t *testing.T) { test(t, completeStreamed) })
}

func texts(request *models.Request) (list []string) {
	for _, message := range request.Messages {
		list = append(list, string(message.Role)+": "+message.Text())
	}
	return list
}

func TestChatRunsToolsOnTheServer(t *testing.T) {
	inBothModes(t, func(t *testing.T, complete completer) {
		usage := messages.Usage{Input: 10, Cached: 4, Output: 3}
		model := scripted.New(
			calls("note", `{"text":"a"}`).WithText("Let me see.").WithUsage(usage),
			calls("note", `{"text":"b"}`),
			scripted.Text("Noted 茶🍵").WithReasoning("hm").Chunked(2).WithUsage(usage).Truncated())
		got, err := complete(t, serve(t, newRuntime(t, model)).openAI(), hello)
		require.NoError(t, err)
		assert.Equal(t, "Let me see.\n\nNoted 茶🍵", got.Choices[0].Message.Content)
		assert.Empty(t, got.Choices[0].Message.ToolCalls)
		assert.Equal(t, "length", got.Choices[0].FinishReason)
		assert.Equal(t, []int64{20, 8, 6, 26},
			[]int64{got.Usage.PromptTokens, got.Usage.PromptTokensDetails.CachedTokens, got.Usage.CompletionTokens, got.Usage.TotalTokens})
	})
}

func TestChatChunksAreAsDocumented(t *testing.T) {
	c := serve(t, newRuntime(t, scripted.New(scripted.Text("hi").WithReasoning("hm"))))
	got := c.do("POST /v1/chat/completions", chatBody("hello", true))
	chunks, done := strings.CutSuffix(got.body, "\n\ndata: [DONE]\n\n")
	require.True(t, done)
	assert.Contains(t, chunks, `"delta":{"reasoning_content":"hm"}`)
	for chunk := range strings.SplitSeq(chunks, "\n\n") {
		c.assertDocumented(got.Response, []byte(strings.TrimPrefix(chunk, "data: ")))
	}
}

func TestChatPassesHistoryInstructionsAndImagesOn(t *testing.T) {
	model := scripted.New(scripted.Text("a cat"))
	c := serve(t, newRuntime(t, echo(), runtime.WithAgents(runtime.Agent{Name: "seer", Instructions: "See.", Model: model})))
	params := chat(openai.SystemMessage("Be brief."), openai.UserMessage("hi"), openai.AssistantMessage("hello"), openai.AssistantMessage(""),
		openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
			openai.TextContentPart("what is this?"),
			openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: "data:image/png;base64,AQID"}),
		}))
	params.Model = "seer"
	_, err := completeWhole(t, c.openAI(), params)
	require.NoError(t, err)
	request := model.Requests()[0]
	assert.Equal(t, "See.", request.Instructions)
	assert.Equal(t, []string{"user: Instructions from the chat application:\nBe brief.\n---\nhi", "assistant: hello", "user: what is this?"}, texts(request))
	assert.Equal(t, []byte{1, 2, 3}, last(request.Messages).Images()[0].Data)

	listed, err := c.openAI().Models.List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"assistant", "seer"}, []string{listed.Data[0].ID, listed.Data[1].ID})
	assert.Contains(t, c.do("GET /v1/models/seer", "").body, `"id":"seer"`)
}

func TestChatRefusesWhatItCannotHonour(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	const user = `{"role":"user","content":"hi"}`
	for _, bad := range []struct {
		fields string
		code   messages.Code
		want   string
	}{
		{`"messages":[` + user + `],"tools":[{"type":"function","function":{"name":"f"}}]`, "unsupported", "cannot call a client's"},
		{`"messages":[{"role":"tool","content":"1"},` + user + `]`, "unsupported", "messages[0]"},
		{`"messages":[` + user + `],"n":2`, "unsupported", "want 1"},
		{`"messages":[` + user + `],"response_format":{"type":"json_object"}`, "unsupported", "want text"},
		{`"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + c.url + `"}}]}]`, "unsupported", "fetches no image"},
		{`"messages":[{"role":"user","content":[{"type":"input_audio"}]}]`, "unsupported", "want text or image_url"},
		{`"messages":[{"role":"user","content":7}]`, messages.CodeInvalidRequest, "/messages/0/content; want a string or a list"},
		{`"messages":[{"role":"robot","content":"hi"}]`, messages.CodeInvalidRequest, "want system"},
		{`"messages":[` + user + `,{"role":"assistant","content":"So"}]`, messages.CodeInvalidRequest, "end with a user message"},
		{`"messages":[]`, messages.CodeInvalidRequest, "end with a user message"},
	} {
		got := c.do("POST /v1/chat/completions", `{"model":"assistant",`+bad.fields+`}`)
		assert.Contains(t, got.refused(http.StatusBadRequest, bad.code), bad.want)
	}
	_, err := completeWhole(t, c.openAI(), openai.ChatCompletionNewParams{Model: "gpt", Messages: hello.Messages})
	refusal, _ := errors.AsType[*openai.Error](err)
	require.NotNil(t, refusal)
	assert.Equal(t, "model_not_found", refusal.Code)
	assert.Contains(t, refusal.Message, "assistant")
}

func TestClientsDoNotRepeatAChatWhoseToolsHaveRun(t *testing.T) {
	inBothModes(t, func(t *testing.T, complete completer) {
		model := scripted.New(calls("note", `{"text":"a"}`), scripted.Fail(errors.New("overloaded")))
		_, err := complete(t, serve(t, newRuntime(t, model)).openAI(), hello)
		refusal, _ := errors.AsType[*openai.Error](err)
		require.NotNil(t, refusal, err)
		assert.Equal(t, http.StatusBadGateway, refusal.StatusCode)
		assert.Len(t, model.Requests(), 2)
	})
}

func TestAChatClientIsNeverLeftWithAWrongAnswer(t *testing.T) {
	const reset = "\x00"
	for _, try := range []struct {
		name           string
		deltas, stored []string
		changed        bool
	}{
		{"a retry that begins alike", []string{"The ans", reset, "The", " answer", " is 4"}, []string{"The answer is 4"}, false},
		{"a model that does not stream", nil, []string{"The answer is 4"}, false},
		{"a reply in two parts", []string{"The answer", " is 4"}, []string{"The answer", " is 4"}, false},
		{"a retry that differs", []string{"The answer is 5", reset, "The answer is 4"}, []string{"The answer is 4"}, true},
		{"a retry that is shorter", []string{"The answer is 42", reset, "The answer is 4"}, []string{"The answer is 4"}, true},
		{"a reply that was rewritten", []string{"The secret"}, []string{"The answer is 4"}, true},
	} {
		t.Run(try.name, func(t *testing.T) {
			stored := messages.Message{Role: messages.RoleAssistant}
			for _, text := range try.stored {
				stored.Parts = append(stored.Parts, messages.TextPart(text))
			}
			client := serve(t, newRuntime(t, models.Func(func(_ context.Context, request *models.Request) (*models.Response, error) {
				for _, delta := range try.deltas {
					if delta == reset {
						request.Emit(models.DeltaReset, "")
					} else {
						request.Emit(models.DeltaText, delta)
					}
				}
				return &models.Response{Message: stored.Clone()}, nil
			}))).openAI()
			if got, err := completeStreamed(t, client, hello); try.changed {
				assert.ErrorContains(t, err, "answer_changed")
			} else if assert.NoError(t, err) {
				assert.Equal(t, "The answer is 4", got.Choices[0].Message.Content)
			}
			got, err := completeWhole(t, client, hello)
			require.NoError(t, err)
			assert.Equal(t, stored.Text(), got.Choices[0].Message.Content)
		})
	}
}

type watchedStore struct {
	stores.Store
	deleted chan messages.SessionID
}

func (s watchedStore) Delete(ctx context.Context, lease stores.Lease) error {
	defer func() { s.deleted <- lease.Session }()
	return s.Store.Delete(ctx, lease)
}

func TestAChatWithoutASessionLeavesNothingEvenIfItsClientDrops(t *testing.T) {
	gate, store := make(chan struct{}), watchedStore{memory.New(), make(chan messages.SessionID, 2)}
	c := serve(t, newRuntime(t, halting(gate), runtime.WithStore(store)))
	assertGone := func() {
		_, err := store.Load(t.Context(), <-store.deleted)
		assert.ErrorIs(t, err, stores.ErrNotFound)
	}
	c.open("POST /v1/chat/completions", chatBody("hello", true)).Body.Close()
	assertGone()
	close(gate)
	assert.Contains(t, c.do("POST /v1/chat/completions", chatBody("hello", false)).body, "Hello world")
	assertGone()
}

func TestALastingChatTakesEachMessageOnce(t *testing.T) {
	model := scripted.New(scripted.Text("two"), scripted.Text("four"), scripted.Text("six"))
	client := serve(t, newRuntime(t, model)).openAI(option.WithHeader("X-Agent-Session", "kept"))
	history := chat(openai.UserMessage("earlier"), openai.AssistantMessage("elsewhere"), openai.UserMessage("one"))
	for _, params := range []openai.ChatCompletionNewParams{
		history, chat(append(history.Messages, openai.AssistantMessage("two"), openai.UserMessage("three"))...), chat(openai.UserMessage("five")),
	} {
		_, err := completeStreamed(t, client, params)
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"user: earlier", "assistant: elsewhere", "user: one", "assistant: two", "user: three", "assistant: four", "user: five"},
		texts(last(model.Requests())))
}

func TestFirstRequestsThatComeTogetherImportTheHistoryOnce(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	c := serve(t, newRuntime(t, echo(), runtime.WithStore(store)))
	client := c.openAI(option.WithHeader("X-Agent-Session", "kept"), option.WithHeader("Idempotency-Key", "k"), option.WithMaxRetries(0))
	var repeats sync.WaitGroup
	for range 16 {
		repeats.Go(func() {
			_, err := completeWhole(t, client, chat(openai.UserMessage("earlier"), openai.AssistantMessage("elsewhere"), openai.UserMessage("one")))
			assert.NoError(t, err)
		})
	}
	repeats.Wait()
	assert.Len(t, decoded[runtime.Transcript](c.do("GET /v1/sessions/kept", "")).History, 4)
}

func TestAChatCutByShutdownMayBeRepeatedOnlyWithItsKey(t *testing.T) {
	for key, advice := range map[string]string{"k": "", "": "false"} {
		var rt *runtime.Runtime
		var closing sync.WaitGroup
		rt = newRuntime(t, models.Func(func(ctx context.Context, _ *models.Request) (*models.Response, error) {
			closing.Go(func() { halt(rt) })
			<-ctx.Done()
			return nil, ctx.Err()
		}))
		got := serve(t, rt).do("POST /v1/chat/completions", chatBody("hello", false), "X-Agent-Session", "kept", "Idempotency-Key", key)
		got.refused(http.StatusServiceUnavailable, messages.CodeClosed)
		assert.Equal(t, advice, got.Header.Get("X-Should-Retry"))
		closing.Wait()
	}
}

func TestAChatNeverApprovesACall(t *testing.T) {
	inBothModes(t, func(t *testing.T, complete completer) {
		model := scripted.New(calls("pay", "{}"), scripted.Text("I may not."), calls("pay", "{}"), scripted.Text("Paid."))
		c := serve(t, newRuntime(t, model))
		got, err := complete(t, c.openAI(), hello)
		require.NoError(t, err)
		assert.Equal(t, "I may not.", got.Choices[0].Message.Content)
		assert.Equal(t, messages.CodePermissionDenied, last(last(model.Requests()).Messages).Result.Error.Code)

		lasting := c.openAI(option.WithHeader("X-Agent-Session", "kept"), option.WithHeader("Idempotency-Key", "k"))
		_, err = complete(t, lasting, hello)
		require.ErrorContains(t, err, "409")
		c.do("POST /v1/sessions/kept/approvals/"+c.await("kept", 0).Pending[0].ID, `{"approve":true}`)
		got, err = complete(t, lasting, hello)
		require.NoError(t, err)
		assert.Equal(t, "Paid.", got.Choices[0].Message.Content)
	})
}

func TestTheNpmClientChats(t *testing.T) {
	modules := testenv.NeedNodeModules(t)
	script, err := os.ReadFile(filepath.Join("testdata", "chat.cjs"))
	require.NoError(t, err)
	model := scripted.New(
		calls("note", `{"text":"a"}`), scripted.Text("Whole 茶"),
		scripted.Text("Streamed 🍵").Chunked(2).After(150*time.Millisecond).WithUsage(messages.Usage{Input: 5, Output: 2}),
		scripted.Fail(errors.New("overloaded")).WithText("Half"))
	c := serve(t, newRuntime(t, model), server.WithKeepAlive(20*time.Millisecond))
	node := exec.CommandContext(t.Context(), "node", "-e", string(script))
	node.Env = append(os.Environ(), "NODE_PATH="+modules, "OPENAI_BASE_URL="+c.url+"/v1", "OPENAI_API_KEY="+c.token)
	output, err := node.CombinedOutput()
	require.NoError(t, err, string(output))
	assert.JSONEq(t, `{
		"models": ["assistant"], "whole": "Whole 茶", "streamed": ["Streamed 🍵", "stop", 7],
		"broken": "model_error", "unknown": "model_not_found", "stranger": "unauthenticated"
	}`, string(output))
}
