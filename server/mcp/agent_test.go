package mcp_test

import (
	"context"
	"encoding/json"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestAnAgentsSessionOutlastsTheConnection(t *testing.T) {
	url := listen(t, handler(t, shop(t)))
	text, structured := dial(t, url+"acme", older).call("ask_assistant", `{"message":"one"}`)
	var first struct{ Session, Status, Text string }
	require.NoError(t, json.Unmarshal([]byte(structured), &first))
	assert.Equal(t, "one\n[session: "+first.Session+"]", text)
	assert.Equal(t, "done", first.Status)

	c, again := dial(t, url+"acme", newer), `{"message":"two","session":"`+first.Session+`"}`
	assert.Contains(t, c.text("ask_assistant", again), "one|one|two\n")
	assert.NotContains(t, c.text("ask_assistant", `{"message":"three"}`), first.Session)
	assert.NotContains(t, dial(t, url+"bolt", newer).text("ask_assistant", again), "one|", "another tenant's session is another session")
}

func TestAnApprovalIsReportedAndOnlyTheHostCanGiveIt(t *testing.T) {
	rt := shop(t)
	c, session := dial(t, listen(t, handler(t, rt))+"acme", newer), rt.Tenant("acme").Session("s")
	for _, arguments := range []string{`{"message":"use refund","session":"s"}`, `{"session":"s"}`} {
		text, structured := c.call("ask_assistant", arguments)
		assert.Contains(t, text, "waits for a person to approve refund")
		assert.Contains(t, structured, `"status":"awaiting_approval"`)
	}
	assert.Contains(t, c.text("ask_assistant", `{"session":"s","approve":true}`), "error (invalid_arguments)")

	info, err := session.Info(t.Context())
	require.NoError(t, err)
	require.NoError(t, session.Approve(t.Context(), info.Pending[0].ID))
	assert.Contains(t, c.text("ask_assistant", `{"session":"s"}`), "|refunded\n")
}

func TestEachAgentIsOfferedUnlessItsTasksNeedApproval(t *testing.T) {
	open := runtime.Agent{Name: "billing", Instructions: "billing:", Model: parrot}
	guarded := runtime.Agent{Name: "admin", Model: parrot}
	rt := shop(t, runtime.WithAgents(open, guarded, runtime.Agent{Name: "Help Desk", Model: parrot}),
		runtime.WithTools(runtime.AgentTool(open), runtime.AgentTool(guarded, tools.NeedsApproval())))
	c := dial(t, listen(t, handler(t, rt))+"acme", newer)
	assert.Equal(t, []string{"add", "ask_Help_Desk_95a3a6f5", "ask_assistant", "ask_billing", "grow", "note", "refund", "tenant"}, c.names())
	assert.Contains(t, c.text("ask_billing", `{"message":"hi"}`), "billing:hi")
	assert.Contains(t, c.text("ask_admin", `{"message":"hi"}`), "error (permission_denied)")
}

func TestABadQuestionSaysWhatIsWrong(t *testing.T) {
	c := dial(t, listen(t, handler(t, shop(t, runtime.WithLimits(runtime.Limits{MessageBytes: 5}))))+"acme", newer)
	for arguments, want := range map[string]string{
		`{}`:                                 "want a message",
		`{"message":3}`:                      "error (invalid_arguments): message",
		`{"message":"too long"}`:             "error (too_large)",
		`{"session":"unknown"}`:              "error (not_found)",
		`{"message":"hi","session":"sub:1"}`: "error (invalid_request)",
	} {
		assert.Contains(t, c.text("ask_assistant", arguments), want)
	}
}

func TestAnAgentsCallsAreReportedAsProgress(t *testing.T) {
	progress := make(chan string, 8)
	c := connect(t, &sdk.StreamableClientTransport{Endpoint: listen(t, handler(t, shop(t))) + "acme"}, newer, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { progress <- r.Params.Message },
	})
	params := &sdk.CallToolParams{Name: "ask_assistant", Arguments: map[string]string{"message": "use note"}, Meta: sdk.Meta{"progressToken": "p"}}
	result, err := c.CallTool(t.Context(), params)
	require.NoError(t, err)
	assert.Equal(t, "use note||noted", result.Content[0].(*sdk.TextContent).Text)
	assert.Equal(t, "Called note", <-progress)
}

var useHang = &sdk.CallToolParams{Name: "ask_assistant", Arguments: map[string]string{"message": "use hang", "session": "s"}}

func TestAClientThatGivesUpCancelsTheTurn(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		hang, started, cancelled := hanging()
		c := dial(t, listen(t, handler(t, shop(t, runtime.WithTools(hang))))+"acme", revision)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-started; cancel() }()
		_, err := c.CallTool(ctx, useHang)
		require.ErrorIs(t, err, context.Canceled)
		<-cancelled
		assert.Contains(t, c.text("ask_assistant", `{"session":"s"}`), "error (cancelled)")
	})
}

func TestClosingTheHandlerLeavesATurnToTheRuntime(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		started, finish := make(chan struct{}), make(chan struct{})
		rt := shop(t, runtime.WithTools(simple("hang", func(context.Context) (string, error) { close(started); <-finish; return "finished", nil })))
		h := handler(t, rt)
		c, returned := dial(t, listen(t, h)+"acme", revision), make(chan struct{})
		go func() { _, _ = c.CallTool(t.Context(), useHang); close(returned) }()
		<-started
		require.NoError(t, h.Close())
		<-returned
		close(finish)
		reply, err := rt.Tenant("acme").Session("s").Wait(t.Context(), 0)
		require.NoError(t, err)
		assert.Contains(t, reply.Text, "finished")
	})
}
