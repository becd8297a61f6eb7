package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWithoutFlagsItSaysSoThenSearchesAndCalculates(t *testing.T) {
	var out strings.Builder
	require.NoError(t, research(t.Context(), settings{}, &out))
	assert.Regexp(t, `(?s)^Model: a script.*made-up pages.*web_search .*calculator .*184250 / 62.5.*has 2948 people`, out.String())
}

func TestOwnQuestionNeedsARealModel(t *testing.T) {
	assert.ErrorContains(t, research(t.Context(), settings{question: "Why?"}, io.Discard), "-model")
}

func TestFlagsNameTheModelAndTheSearchServer(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "test")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/search" {
			fmt.Fprint(w, `{"results": [{"url": "https://example.com/found"}]}`)
			return
		}
		choice := `{"delta": {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "web_search", "arguments": "{\"query\": \"x\"}"}}]}, "finish_reason": "tool_calls"}`
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "example.com/found") {
			choice = `{"delta": {"content": "Found\u001b it."}, "finish_reason": "stop"}`
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices": [`+choice+"]}\n\ndata: [DONE]\n\n")
	}))
	defer server.Close()

	var out strings.Builder
	require.NoError(t, research(t.Context(), settings{model: "m", baseURL: server.URL + "/v1", searxng: server.URL, question: "Where?"}, &out))
	assert.Regexp(t, `^\n> Where\?\n  web_search .*\nFound it.\n$`, out.String())
}
