package wire_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/openai"
)

func TestErrorsKeepTheirMessageAndAreClassified(t *testing.T) {
	const final, retry, overflow = "final", "retry", "overflow"
	for _, c := range []struct {
		status              int
		body, message, kind string
	}{
		{400, `{"error":{"message":"Too much","code":"context_length_exceeded"}}`, "Too much", overflow},
		{400, `{"object":"error","message":"This model's maximum context length is 4096 tokens","code":400}`, "This model's", overflow},
		{400, `{"error":{"code":400,"message":"Too much","type":"exceed_context_size_error"}}`, "Too much", overflow},
		{400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 > 8"}}`, "prompt is", overflow},
		{400, `[{"error":{"code":400,"message":"The input token count (9) exceeds the maximum number of tokens"}}]`, "The input", overflow},
		{400, `{"error":{"message":"Please reduce the length of the messages."}}`, "Please", overflow},
		{400, `{"message":"Prompt contains 9 tokens, too large for model with 8"}`, "Prompt", overflow},
		{400, `{"error":{"message":"Range of input length should be [1, 8]"}}`, "Range", overflow},
		{413, `{"error":{"message":"Limit 6000, Requested 9000","code":"rate_limit_exceeded"}}`, "Limit", overflow},
		{429, `{"error":{"message":"Request too large for m on tokens per min","code":"rate_limit_exceeded"}}`, "Request", overflow},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, "Provider returned error: prompt", overflow},
		{429, `{"error":{"message":"Slow down","code":"rate_limit_exceeded"}}`, "Slow down", retry},
		{429, `{"error":{"message":"Pay up","type":"insufficient_quota","code":"credit_balance_exhausted"}}`, "Pay up", final},
		{429, `{"error":{"message":"Allocated quota exceeded","code":"insufficient_quota"}}`, "Allocated", retry},
		{429, `{"error":{"type":"rate_limit_error","message":"Spent","details":{"error_code":"enforced_spend_limit_reached"}}}`, "Spent", final},
		{429, `[{"error":{"message":"Quota","details":[{"violations":[{"quotaId":"RequestsPerDayPerProject"}]}]}}]`, "Quota", final},
		{529, `{"error":{"type":"overloaded_error","message":"Overloaded"}}`, "Overloaded", retry},
		{402, `{"error":{"message":"No credit"}}`, "No credit", final},
		{400, `{"error":"No model is loaded"}`, "No model is loaded", final},
		{422, `{"message":{"detail":[{"msg":"Extra inputs"}]}}`, `{"detail":[{"msg":"Extra inputs"}]}`, final},
		{404, `{"detail":"Not here"}`, "Not here", final},
		{502, "<html>\n<h1>Bad gateway</h1>", "<html> <h1>Bad gateway", retry},
		{503, "", "Service Unavailable", retry},
		{200, `{"error":{"message":"Busy","code":503}}`, "Busy", retry},
		{200, "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\",\"message\":\"Busy\"}}\n\n", "Busy", retry},
		{200, "event: error\ndata: {\"type\":\"error\",\"code\":\"context_length_exceeded\",\"message\":\"Long\"}\n\n", "Long", overflow},
		{200, "event: error\ndata: {\"error\":{\"type\":\"invalid_request_error\",\"message\":\"Bad\"}}\n\n", "Bad", final},
	} {
		for _, protocol := range protocols {
			model := connect(protocol, "http://model.test", wiretest.InMemory(wiretest.Respond(c.status, c.body)))
			failure := wiretest.MustFail(t, model, wiretest.Ask())
			assert.True(t, strings.HasPrefix(failure.Message, c.message), "%s: %s gave %q", protocol, c.body, failure.Message)
			assert.Equal(t, c.kind == retry, failure.Retryable, "%s: %s", protocol, c.body)
			assert.Equal(t, c.kind == overflow, failure.Overflow, "%s: %s", protocol, c.body)
		}
	}
}

func TestEveryFormOfRetryAfterIsRead(t *testing.T) {
	for want, handler := range map[time.Duration]http.HandlerFunc{
		7 * time.Second:        wiretest.Respond(402, "", "Retry-After", "7"),
		250 * time.Millisecond: wiretest.Respond(429, "", "Retry-After", "1", "Retry-After-Ms", "250"),
		time.Hour:              wiretest.Respond(503, "", "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)),
		41 * time.Second:       wiretest.Respond(429, `[{"error":{"message":"m","details":[{"a":1},{"retryDelay":"41s"}]}}]`),
		0:                      wiretest.Respond(429, "", "Retry-After", "NaN"),
	} {
		failure := wiretest.MustFail(t, connect("chat", "http://model.test", wiretest.InMemory(handler)), wiretest.Ask())
		assert.True(t, failure.Retryable)
		assert.InDelta(t, want.Seconds(), failure.RetryAfter.Seconds(), want.Seconds()/100)
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	server := wiretest.Serve(t, wiretest.Respond(401, `{"error":{"message":"Wrong key: sk-very-secret"}}`))
	url := strings.Replace(server.URL, "//", "//me:very-secret@", 1) + "?key=very-secret"
	model := openai.New("m", openai.WithBaseURL(url), openai.WithAPIKey("sk-very-secret"), openai.WithRetries(0))
	assert.EqualError(t, wiretest.MustFail(t, model, wiretest.Ask()), "HTTP 401: Wrong key: [key]")
	server.Close()
	assert.NotContains(t, wiretest.MustFail(t, model, wiretest.Ask()).Error(), "secret")
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := wiretest.Serve(t, wiretest.Stream("[DONE]"))
	server := wiretest.Serve(t, wiretest.Respond(http.StatusTemporaryRedirect, "", "Location", elsewhere.URL))
	for _, protocol := range protocols {
		for _, client := range []*http.Client{nil, server.Client()} {
			assert.ErrorContains(t, wiretest.MustFail(t, connect(protocol, server.URL, client), wiretest.Ask()), elsewhere.URL)
		}
	}
	assert.Empty(t, elsewhere.Requests())
}

func TestEndlessBodiesAreCutOff(t *testing.T) {
	endless := func(status int, start string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			wiretest.Respond(status, start)(w, r)
			block := []byte(strings.Repeat("x", 1<<16))
			for err := error(nil); err == nil; {
				_, err = w.Write(block)
			}
		}
	}
	model := connect("chat", wiretest.Serve(t, endless(500, ""), endless(200, "data: "), endless(200, "<html>")).URL, nil)
	assert.Less(t, len(wiretest.MustFail(t, model, wiretest.Ask()).Message), 3000)
	assert.ErrorContains(t, wiretest.MustFail(t, model, wiretest.Ask()), "one event may have 16 MiB")
	assert.ErrorContains(t, wiretest.MustFail(t, model, wiretest.Ask()), "web page")
}
