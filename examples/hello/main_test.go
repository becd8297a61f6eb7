package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/models/openai"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// doubler speaks Chat Completions. It knows only what a request holds, so its
// answers grow only if the program sends the earlier runs' messages.
func doubler(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct{ Role, Content string }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	history, number := request.Messages, "21"
	if len(history) > 1 {
		number = history[len(history)-2].Content
	}
	choice := fmt.Sprintf(`{"delta": {"tool_calls": [{"id": "c", "function": {"name": "multiply", "arguments": %q}}]}, "finish_reason": "tool_calls"}`,
		`{"A": `+number+`, "B": 2}`)
	if last := history[len(history)-1]; last.Role == "tool" {
		choice = fmt.Sprintf(`{"delta": {"content": %q}, "finish_reason": "stop"}`, last.Content)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: {\"choices\": [%s]}\n\ndata: [DONE]\n\n", choice)
}

func serveModel(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(doubler))
	t.Cleanup(server.Close)
	t.Setenv("OPENAI_BASE_URL", server.URL+"/v1")
	t.Setenv("OPENAI_API_KEY", "test")
}

func outputOfMain(t *testing.T) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	defer file.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = file
	main()
	output, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	return string(output)
}

func TestEachRunCarriesOnTheLastOnesConversation(t *testing.T) {
	t.Chdir(t.TempDir())
	serveModel(t)
	for _, want := range []string{"42\n", "84\n", "168\n"} {
		assert.Equal(t, want, outputOfMain(t))
	}
}

func TestARunWithoutAKeySaysWhatToSetAndLeavesTheSessionFree(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OPENAI_BASE_URL", "")
	t.Setenv("OPENAI_API_KEY", "")
	require.PanicsWithError(t, openai.ErrNoKey.Error(), main)
	assert.PanicsWithError(t, openai.ErrNoKey.Error(), main, "and not that the session is in use")
}

func TestTheProgramFitsInThirtyLines(t *testing.T) {
	source, err := os.ReadFile("main.go")
	require.NoError(t, err)
	assert.LessOrEqual(t, bytes.Count(source, []byte("\n")), 30)
}
