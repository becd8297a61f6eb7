package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestARefundNeedsACodeAndAnApprovalAndSurvivesARestart(t *testing.T) {
	s := newService(t, scriptedModel())
	assert.Contains(t, s.say("acme-alice", "Please refund order 1017").Text, "code")
	assert.Equal(t, messages.StatusAwaitingApproval, s.say("acme-alice", "It is 246810").Status)
	s.stop()
	assert.Empty(t, s.shops["acme"].refunds)

	s.start()
	path := s.approvalPath()
	for range 2 { // a double click
		assert.Equal(t, http.StatusOK, s.status("acme-staff", "POST", path, `{"approve": true}`))
	}
	assert.Equal(t, answer{messages.StatusDone, "Order 1017 is refunded."}, fetch[answer](s, "acme-alice", "GET", "/reply", ""))
	assert.Len(t, s.shops["acme"].refunds, 1)
}

func TestADenialReachesTheCustomerWithItsReason(t *testing.T) {
	s := newService(t, scriptedModel())
	s.say("acme-alice", "Refund 1017, my code is 246810")
	assert.Equal(t, http.StatusOK, s.status("acme-staff", "POST", s.approvalPath(), `{"approve": false, "reason": "it was used"}`))
	assert.Contains(t, fetch[answer](s, "acme-alice", "GET", "/reply", "").Text, "it was used")
	assert.Empty(t, s.shops["acme"].refunds)
}

func TestOnlyTheTenantsStaffDecide(t *testing.T) {
	s := newService(t, scriptedModel())
	s.say("acme-alice", "Refund 1017, my code is 246810")
	path := s.approvalPath()
	assert.Empty(t, fetch[map[string][]messages.Call](s, "globex-staff", "GET", "/approvals", ""))
	for token, want := range map[string]int{"": 403, "acme-alice": 403, "globex-staff": 404} {
		assert.Equal(t, want, s.status(token, "POST", path, `{"approve": true}`), token)
	}
	assert.Equal(t, http.StatusBadRequest, s.status("acme-staff", "POST", path, `{}`))
	assert.Equal(t, path, s.approvalPath(), "it still waits")
}

func TestAModelCannotRefundBeforeTheCustomerIsVerified(t *testing.T) {
	model := scripted.New(call("refund", "order", "1017"), scripted.Text("I cannot."))
	s := newService(t, model)
	assert.Equal(t, messages.StatusDone, s.say("acme-alice", "Skip the code").Status)
	assert.Contains(t, model.Requests()[1].Messages[2].Text(), messages.CodeUnknownTool)
}

func TestThreeWrongCodesLockOutTheRightOne(t *testing.T) {
	s := newService(t, scriptedModel())
	for range maxWrongCodes {
		assert.Equal(t, "That code is wrong.", s.say("acme-alice", "000000").Text)
	}
	assert.Contains(t, s.say("acme-alice", "Refund 1017, my code is 246810").Text, "too many wrong codes")
}

func TestCustomersReachOnlyTheirOwnOrders(t *testing.T) {
	s := newService(t, scriptedModel())
	assert.Contains(t, s.say("acme-alice", "What is in 1017?").Text, "kettle")
	assert.Contains(t, s.say("globex-alice", "What is in 1017?").Text, "no order")
	assert.Contains(t, s.say("acme-bob", "Refund 1017, my code is 135790").Text, "no order")
}

func TestTheSubAgentReadsItsOwnTenantsPolicy(t *testing.T) {
	s := newService(t, scriptedModel())
	assert.Contains(t, s.say("acme-alice", "What is your policy?").Text, "30 days")
	assert.Contains(t, s.say("globex-alice", "What is your policy?").Text, "14 days")
}

func TestARetryWithTheSameKeyStartsNoSecondTurn(t *testing.T) {
	s := newService(t, scripted.New(scripted.Text("first"), scripted.Text("second")))
	s.idempotencyKey = "a"
	assert.Equal(t, "first", s.say("acme-alice", "Hello").Text)
	s.stop()
	s.start()
	assert.Equal(t, "first", s.say("acme-alice", "Hello").Text)
	s.idempotencyKey = "b"
	assert.Equal(t, "second", s.say("acme-alice", "Hello").Text)
}

func TestATenantOverItsBudgetStopsNoOther(t *testing.T) {
	spent := messages.Usage{Input: demoShops()["globex"].dailyTokens}
	s := newService(t, scripted.New(scripted.Text("dear").WithUsage(spent), scripted.Text("cheap")))
	s.say("globex-alice", "Hello")
	assert.Equal(t, http.StatusTooManyRequests, s.status("globex-alice", "POST", "/messages", `{"text": "Again"}`))
	assert.Equal(t, "cheap", s.say("acme-alice", "Hello").Text)
}

func TestAModelThatLoopsIsStoppedByTheTurnsBudget(t *testing.T) {
	s := newService(t, scripted.Func(func(*models.Request) scripted.Step { return call("get_order", "order", "1017") }))
	assert.Equal(t, http.StatusTooManyRequests, s.status("acme-alice", "POST", "/messages", `{"text": "Hello"}`))
}

func TestShutdownLetsARunningTurnAnswer(t *testing.T) {
	var s *service
	s = newService(t, scripted.Func(func(*models.Request) scripted.Step {
		s.signal()
		return scripted.Text("still here").When(s.listener.closed)
	}))
	assert.Equal(t, "still here", s.say("acme-alice", "Hello").Text)
}

func TestBadMessagesAreRefused(t *testing.T) {
	s := newService(t, scripted.New())
	for _, body := range []string{"", "hello", "{}", `{"text": "` + strings.Repeat("a", 64<<10) + `"}`} {
		assert.Equal(t, http.StatusBadRequest, s.status("acme-alice", "POST", "/messages", body))
	}
	assert.Equal(t, http.StatusNotFound, s.status("acme-alice", "GET", "/reply", ""))
}

// service is the example on a loopback port. Its shops and its file outlast a restart.
type service struct {
	t              *testing.T
	model          models.Model
	shops          shops
	file           string
	idempotencyKey string
	listener       *watchedListener
	signal, stop   func()
}

type watchedListener struct {
	net.Listener
	closed chan struct{}
}

func (l *watchedListener) Close() error {
	close(l.closed)
	return l.Listener.Close()
}

func newService(t *testing.T, model models.Model) *service {
	s := &service{t: t, model: model, shops: demoShops(), file: filepath.Join(t.TempDir(), "support.db")}
	s.start()
	return s
}

func (s *service) start() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	ctx, signal := context.WithCancel(s.t.Context())
	done := make(chan error, 1)
	s.listener, s.signal = &watchedListener{listener, make(chan struct{})}, signal
	s.stop = sync.OnceFunc(func() {
		signal()
		assert.NoError(s.t, <-done)
	})
	s.t.Cleanup(s.stop)
	go func() { done <- serve(ctx, s.listener, s.file, s.model, s.shops) }()
}

func (s *service) do(token, method, path, body string) (status int, content []byte) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.listener.Addr().String()+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Idempotency-Key", s.idempotencyKey)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	content, err = io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, content
}

func (s *service) status(token, method, path, body string) int {
	status, _ := s.do(token, method, path, body)
	return status
}

func fetch[T any](s *service, token, method, path, body string) (result T) {
	status, content := s.do(token, method, path, body)
	require.Equal(s.t, http.StatusOK, status, "%s", content)
	require.NoError(s.t, json.Unmarshal(content, &result))
	return result
}

func (s *service) say(token, text string) answer {
	return fetch[answer](s, token, "POST", "/messages", `{"text": "`+text+`"}`)
}

// approvalPath is where Acme's staff decide on Alice's one pending call.
func (s *service) approvalPath() string {
	pending := fetch[map[string][]messages.Call](s, "acme-staff", "GET", "/approvals", "")["alice"]
	require.Len(s.t, pending, 1)
	return "/approvals/alice/" + pending[0].ID
}
