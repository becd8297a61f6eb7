package openai_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/openai"
)

const (
	reasoningItem = `{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"sealed"}`
	messageItem   = `{"type":"message","id":"msg","role":"assistant","status":"completed","phase":"commentary",` +
		`"content":[{"type":"output_text","text":"Looking","annotations":[]}]}`
	callItem = `{"type":"function_call","id":"fc","call_id":"c","name":"f","arguments":"{}"}`
)

var viaResponses = openai.WithAPI(openai.Responses)

func output(end string, items ...string) http.HandlerFunc {
	var events []string
	for _, item := range items {
		events = append(events, `{"type":"response.output_item.added"}`, `{"type":"response.output_item.done","item":`+item+`}`)
	}
	return wiretest.Stream(append(events, end)...)
}

const completed = `{"type":"response.completed","response":{"status":"completed"}}`

// secondStep returns a request that continues from the server's first reply.
func secondStep(t *testing.T, server *wiretest.Server) *models.Request {
	request := wiretest.Ask()
	wiretest.Continue(request, wiretest.Must(t, connect(server, viaResponses), request))
	return request
}

func TestOutputItemsGoBackInOrderWithoutMalformedArguments(t *testing.T) {
	broken := strings.Replace(callItem, "{}", "{oops", 1)
	for _, handler := range []http.HandlerFunc{
		output(completed, reasoningItem, messageItem, broken),
		wiretest.Respond(http.StatusOK, `{"status":"completed","output":[`+reasoningItem+","+messageItem+","+broken+`]}`),
	} {
		server := wiretest.Serve(t, handler)
		wiretest.Must(t, connect(server, viaResponses), secondStep(t, server))
		assert.JSONEq(t, `[{"role":"user","content":"Hi"},`+reasoningItem+","+messageItem+","+callItem+
			`,{"type":"function_call_output","call_id":"c","output":"ok"}]`, server.Sent("input").Raw)
	}
}

func TestReasoningThatTheServerCouldNotFindIsLeftOutWithItsIDs(t *testing.T) {
	server := wiretest.Serve(t, output(completed, `{"type":"reasoning","id":"rs","summary":[]}`, messageItem, callItem))
	wiretest.Must(t, connect(server, viaResponses), secondStep(t, server))
	assert.Equal(t, `[]`, server.Sent("input.#.id").Raw)
	assert.JSONEq(t, `{"role":"assistant","content":"Looking","phase":"commentary"}`, server.Sent("input.1").Raw)
}

func TestAnEchoDoesNotUndoARedaction(t *testing.T) {
	server := wiretest.Serve(t, output(completed, reasoningItem, messageItem))
	request := secondStep(t, server)
	request.Messages[1].Parts[0].Text = "[redacted]"
	wiretest.Must(t, connect(server, viaResponses), request)
	assert.NotContains(t, server.Sent("input").Raw, "Looking")
}

func TestStaleReasoningIsDroppedForGood(t *testing.T) {
	server := wiretest.Serve(t, output(completed, reasoningItem, callItem),
		wiretest.Respond(400, `{"error":{"message":"The encrypted content for item rs could not be verified."}}`), done)
	request := secondStep(t, server)
	for range 2 {
		wiretest.Must(t, connect(server, viaResponses), request)
		assert.NotContains(t, server.Sent("input").Raw, "sealed")
	}
	assert.Len(t, server.Requests(), 4)
}

func TestAResponseThatDidNotCompleteGivesNoCalls(t *testing.T) {
	const incomplete = `{"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}}}`
	for end, want := range map[string]string{
		incomplete: "cut short (max_output_tokens)",
		"[DONE]":   "ended before",
		`{"type":"response.failed","response":{"error":{"code":"server_error","message":"It broke"}}}`: "It broke",
	} {
		server := wiretest.Serve(t, output(end, callItem))
		assert.ErrorContains(t, wiretest.MustFail(t, connect(server, viaResponses), wiretest.Ask()), want)
	}
	server := wiretest.Serve(t, output(incomplete, messageItem))
	assert.True(t, wiretest.Must(t, connect(server, viaResponses), wiretest.Ask()).Truncated)
}
