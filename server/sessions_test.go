package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
)

func TestAMessageGetsAReplyAndTheSessionKeepsIt(t *testing.T) {
	c := serve(t, newRuntime(t, scripted.New(calls("note", `{"text":"<b>茶</b>"}`), scripted.Text("Noted 🍵"))))
	const id = "tea/time 茶?"
	path := "/v1/sessions/" + url.PathEscape(id)
	reply := c.send(url.PathEscape(id), "remember")
	assert.Equal(t, id, reply.Session)
	assert.Equal(t, "Noted 🍵", reply.Text)
	assert.Equal(t, "noted <b>茶</b>", reply.Calls[0].Output)

	session := decoded[runtime.Transcript](c.do("GET "+path, ""))
	assert.Len(t, session.History, 4)
	assert.JSONEq(t, `["<b>茶</b>"]`, string(session.State.Get("notes")))
	assert.Equal(t, session.Info, decoded[runtime.Info](c.do("GET "+path+"/info", "")))

	assert.Equal(t, http.StatusNoContent, c.do("DELETE "+path, "").StatusCode)
	c.do("GET "+path, "").refused(http.StatusNotFound, messages.CodeNotFound)
}

func TestAMessageCarriesItsImagesUserAndAgent(t *testing.T) {
	model := scripted.New(scripted.Text("a cat"))
	c := serve(t, newRuntime(t, echo(), runtime.WithAgents(runtime.Agent{Name: "seer", Model: model})))
	seen := c.stream("POST /v1/sessions/s/messages", "\uFEFF"+`{"images":[{"media_type":"image/png","data":"AQID"}],"agent":"seer","user":"u1"}`).until("")
	assert.Equal(t, "u1", seen[0].User)
	assert.Equal(t, []byte{1, 2, 3}, model.Requests()[0].Messages[0].Images()[0].Data)
}

func TestBadInputIsToldWhatWouldBeRight(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	c.send("s", "hi")
	const send = "POST /v1/sessions/s/messages"
	for _, bad := range []struct{ request, body, want string }{
		{send, ``, "not valid JSON"},
		{send, `{"text":"a"} more`, "not valid JSON"},
		{send, "{\"text\":\"\xff\"}", "UTF-8"},
		{send, `[]`, "want an object"},
		{send, `{}`, "empty"},
		{send, `{"text":3}`, "/text; want a string"},
		{send, `{"txt":"a"}`, "unknown field /txt"},
		{send, `{"images":[{"data":"?"}]}`, "/images/0/data; want a string in base64"},
		{send, `{"text":"a","when_busy":"shout"}`, "want queue"},
		{send, `{"text":"a","agent":"nobody"}`, "nobody"},
		{"POST /v1/sessions/sub:1/messages", `{"text":"a"}`, "only be read"},
		{"POST /v1/sessions/s/approvals/c", `{}`, "want true or false"},
		{"POST /v1/sessions/s/approvals/c", `{"approve":"yes"}`, "want true or false"},
		{"GET /v1/sessions/%00", ``, "control characters"},
		{"GET /v1/sessions?limit=many", ``, "want a whole number"},
		{"GET /v1/sessions?limit=1001", ``, "want 1 to 1000"},
		{"GET /v1/sessions?status=asleep", ``, "want idle"},
		{"GET /v1/sessions/s/events?after=-1", ``, "0 or more"},
		{"GET /v1/sessions/s/events?after=2&until=2", ``, "more than the cursor"},
	} {
		assert.Contains(t, c.do(bad.request, bad.body).refused(http.StatusBadRequest, messages.CodeInvalidRequest), bad.want)
	}
	c.do(send, `{}`, "Accept", "text/event-stream").refused(http.StatusBadRequest, messages.CodeInvalidRequest)
}

func TestAFailedTurnIsAReplyNotAnHTTPError(t *testing.T) {
	reply := serve(t, newRuntime(t, scripted.New(scripted.Fail(errors.New("no luck"))))).send("s", "hi")
	assert.Equal(t, messages.StatusFailed, reply.Status)
	assert.Equal(t, messages.CodeModel, reply.Error.Code)
}

func TestARepeatedKeyStartsNoSecondTurn(t *testing.T) {
	model := scripted.New(scripted.Text("once"))
	c := serve(t, newRuntime(t, model))
	assert.Equal(t, c.send("s", "hi", "Idempotency-Key", "k"), c.send("s", "hi", "Idempotency-Key", "k"))
	assert.Len(t, model.Requests(), 1)
}

func TestSessionsComeInPages(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	for i := range 5 {
		c.send(fmt.Sprint(i), "hi")
	}
	var ids []string
	for next, pages := "", 0; pages < 3; pages++ {
		page := decoded[runtime.Page](c.do("GET /v1/sessions?limit=2&status=idle&after="+next, ""))
		for _, session := range page.Sessions {
			ids = append(ids, session.ID)
		}
		next = page.Next
		assert.Equal(t, pages == 2, next == "")
	}
	assert.Equal(t, []string{"4", "3", "2", "1", "0"}, ids)
}

func TestAFullQueueIs429AndCancelFreesIt(t *testing.T) {
	c := serve(t, newRuntime(t, halting(nil), runtime.WithLimits(runtime.Limits{QueuedMessages: 1})))
	running, queued := c.start("s", "one"), c.start("s", "two")
	assert.Equal(t, messages.StatusRunning, running.Status)
	for _, accept := range []string{"application/json", "text/event-stream"} {
		full := c.do("POST /v1/sessions/s/messages", `{"text":"three"}`, "Accept", accept)
		full.refused(http.StatusTooManyRequests, messages.CodeQueueFull)
		assert.Equal(t, "1", full.Header.Get("Retry-After"))
	}
	c.do("POST /v1/sessions/s/messages", `{"text":"three","when_busy":"reject"}`).refused(http.StatusConflict, messages.CodeBusy)

	c.do(fmt.Sprint("POST /v1/sessions/s/cancel?turn=", queued.Turn), "")
	assert.Equal(t, messages.StatusCancelled, c.await("s", queued.Turn).Status)
	assert.Equal(t, http.StatusNoContent, c.do("POST /v1/sessions/s/cancel", "").StatusCode)
	assert.Equal(t, messages.StatusCancelled, c.await("s", running.Turn).Status)
}

func (c client) await(session string, turn int64) messages.Reply {
	c.t.Helper()
	return decoded[messages.Reply](c.do(fmt.Sprintf("GET /v1/sessions/%s/turns/%d", session, turn), ""))
}

func TestPendingCallsAreApprovedAndDenied(t *testing.T) {
	pay := scripted.Call("pay", "{}")
	c := serve(t, newRuntime(t, scripted.New(scripted.Calls(pay, pay), scripted.Text("one went through"))))
	waiting := c.send("s", "pay twice")
	require.Equal(t, messages.StatusAwaitingApproval, waiting.Status)
	first, second := "POST /v1/sessions/s/approvals/"+waiting.Pending[0].ID, "POST /v1/sessions/s/approvals/"+waiting.Pending[1].ID
	assert.Equal(t, http.StatusNoContent, c.do(first, `{"approve":true}`).StatusCode)
	c.do(first, `{"approve":false}`).refused(http.StatusConflict, messages.CodeNotPending)
	c.do(second, `{"approve":false,"reason":"once is enough"}`)

	seen := c.stream(fmt.Sprintf("GET /v1/sessions/s/turns/%d?after=%d", waiting.Turn, waiting.Cursor), "").until("")
	assert.Equal(t, waiting.Cursor+1, seen[0].Seq)
	reply := last(seen).Reply
	assert.Equal(t, "paid", reply.Calls[0].Output)
	assert.Contains(t, reply.Calls[1].Error.Message, "once is enough")
}

func TestToolsAreCalledDirectlyUnlessTheyNeedApproval(t *testing.T) {
	c := serve(t, newRuntime(t, echo()))
	assert.Equal(t, "noted a", decoded[messages.CallReport](c.do("POST /v1/tools/note/call", `{"text":"a"}`)).Output)
	assert.Equal(t, messages.CodeFailed, decoded[messages.CallReport](c.do("POST /v1/tools/broken/call", `{}`)).Error.Code)
	c.do("POST /v1/tools/pay/call", `{}`).refused(http.StatusForbidden, messages.CodePermissionDenied)
	c.do("POST /v1/tools/note/call", `{"text":1}`).refused(http.StatusBadRequest, messages.CodeInvalidArguments)
	c.do("POST /v1/tools/nope/call", `{}`).refused(http.StatusNotFound, messages.CodeUnknownTool)
}

func TestAToolCallAfterCloseIs503(t *testing.T) {
	rt := newRuntime(t, echo())
	c := serve(t, rt)
	halt(rt)
	c.do("POST /v1/tools/note/call", `{"text":"a"}`).refused(http.StatusServiceUnavailable, messages.CodeClosed)
}

type unreadableStore struct{ stores.Store }

func (unreadableStore) List(context.Context, stores.Query) ([]stores.Info, error) {
	return nil, errors.New("db.internal refused")
}

func TestWhatAStoreSaysGoesToTheLogNotTheClient(t *testing.T) {
	var log bytes.Buffer
	c := serve(t, newRuntime(t, echo(), runtime.WithStore(unreadableStore{memory.New()})), server.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	assert.NotContains(t, c.do("GET /v1/sessions", "").refused(http.StatusServiceUnavailable, messages.CodeStore), "db.internal")
	assert.Contains(t, log.String(), "db.internal")
}

// failingStore refuses to store a model's reply.
type failingStore struct{ stores.Store }

func (s failingStore) Append(ctx context.Context, batch stores.Batch) error {
	if slices.ContainsFunc(batch.Records, func(r messages.Record) bool { return r.Fact.Type() == messages.EventModelReplied }) {
		return fmt.Errorf("db.internal: %w", stores.ErrFull)
	}
	return s.Store.Append(ctx, batch)
}

func TestAStoreThatFailsInATurnIsNotQuoted(t *testing.T) {
	c := serve(t, newRuntime(t, echo(), runtime.WithStore(failingStore{memory.New()})))
	for _, got := range []answer{
		c.do("POST /v1/sessions/whole/messages", `{"text":"hi"}`),
		c.do("POST /v1/sessions/streamed/messages", `{"text":"hi"}`, "Accept", "text/event-stream"),
		c.do("POST /v1/chat/completions", chatBody("hi", false)),
	} {
		assert.Contains(t, got.body, messages.CodeStore)
		assert.NotContains(t, got.body, "db.internal")
	}
}

func TestASessionHeldElsewhereIsWorthARetryAndItsOwnerIsNotNamed(t *testing.T) {
	shared := memory.New()
	serve(t, newRuntime(t, halting(nil), runtime.WithStore(shared))).start("s", "hi")
	got := serve(t, newRuntime(t, echo(), runtime.WithStore(shared))).do("POST /v1/sessions/s/messages", `{"text":"hi"}`)
	host, err := os.Hostname()
	require.NoError(t, err)
	assert.NotContains(t, got.refused(http.StatusServiceUnavailable, messages.CodeInUse), host+"/")
	assert.Equal(t, "1", got.Header.Get("Retry-After"))
}

func FuzzRequestBodies(f *testing.F) {
	f.Add(`{"text":"hi","images":[{"media_type":"image/png","data":"AQID"}]}`)
	f.Add(chatBody("hi", true))
	f.Add(`{"model":"assistant","messages":[{"role":"system","content":null},{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AQID"}}]}]}`)
	rt := newRuntime(f, echo())
	handler := newServer(f, rt)
	f.Fuzz(func(t *testing.T, body string) {
		for _, path := range []string{"/v1/sessions/s/messages", "/v1/chat/completions", "/v1/tools/note/call"} {
			request, response := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer acme-token")
			handler.ServeHTTP(response, request)
			assert.Less(t, response.Code, http.StatusInternalServerError, response.Body)
		}
		require.NoError(t, rt.Tenant("acme").Session("s").Delete(t.Context()))
	})
}
