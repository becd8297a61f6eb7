package main

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

type account struct {
	tenant, user string
	staff        bool
}

// accounts stands in for the service's own sign-in, by bearer token.
var accounts = map[string]account{
	"acme-alice":   {tenant: "acme", user: "alice"},
	"acme-bob":     {tenant: "acme", user: "bob"},
	"acme-staff":   {tenant: "acme", staff: true},
	"globex-alice": {tenant: "globex", user: "alice"},
	"globex-staff": {tenant: "globex", staff: true},
}

// newAPI gives each customer one conversation, whose id is their name.
func newAPI(rt *runtime.Runtime) http.Handler {
	const customers, staff = false, true
	mux := http.NewServeMux()
	mux.Handle("POST /messages", route(rt, customers, send))
	mux.Handle("GET /reply", route(rt, customers, latestReply))
	mux.Handle("GET /approvals", route(rt, staff, listApprovals))
	mux.Handle("POST /approvals/{customer}/{call}", route(rt, staff, decide))
	return http.MaxBytesHandler(mux, 64<<10)
}

// request is an HTTP request from someone who has signed in.
type request struct {
	*http.Request
	tenant runtime.Tenant
	user   string
}

// answer is all of a reply that a customer sees.
type answer struct {
	Status messages.Status `json:"status"`
	Text   string          `json:"text,omitempty"`
}

// send lets the turn outlive a dropped connection. A retry with the same
// Idempotency-Key then gets that turn's reply, even a failed one, and starts no other.
func send(r request) (answer, error) {
	var body struct{ Text string }
	if err := r.decode(&body); err != nil {
		return answer{}, err
	}
	reply, err := r.tenant.Session(r.user).Send(r.Context(), body.Text,
		runtime.AsUser(r.user), runtime.IdempotencyKey(r.Header.Get("Idempotency-Key")), runtime.Detached())
	return answer{reply.Status, reply.Text}, err
}

func latestReply(r request) (answer, error) {
	reply, err := r.tenant.Session(r.user).Wait(r.Context(), 0)
	return answer{reply.Status, reply.Text}, err
}

// listApprovals returns, by customer, the pending calls of the latest 100 who wait.
func listApprovals(r request) (map[string][]messages.Call, error) {
	page, err := r.tenant.Sessions(r.Context(), runtime.Query{Status: messages.StatusAwaitingApproval})
	if err != nil {
		return nil, err
	}
	pending := map[string][]messages.Call{}
	for _, listed := range page.Sessions {
		info, err := r.tenant.Session(listed.ID).Info(r.Context())
		if err != nil {
			return nil, err
		}
		pending[listed.ID] = info.Pending
	}
	return pending, nil
}

type decision struct {
	Approve *bool  `json:"approve"`
	Reason  string `json:"reason,omitempty"`
}

// decide returns once the decision is stored. The turn goes on by itself.
func decide(r request) (body decision, err error) {
	session, call := r.tenant.Session(r.PathValue("customer")), r.PathValue("call")
	switch err := r.decode(&body); {
	case err != nil:
		return body, err
	case body.Approve == nil:
		return body, messages.Errorf(messages.CodeInvalidRequest, `want "approve": true or false`)
	case *body.Approve:
		return body, session.Approve(r.Context(), call)
	default:
		return body, session.Deny(r.Context(), call, body.Reason)
	}
}

func (r request) decode(body any) error {
	if err := json.NewDecoder(r.Body).Decode(body); err != nil {
		return messages.Errorf(messages.CodeInvalidRequest, "want a JSON object as the body: %w", err)
	}
	return nil
}

func route[T any](rt *runtime.Runtime, staff bool, handle func(request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		who, known := accounts[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		if !known || who.staff != staff {
			http.Error(w, "this needs another bearer token", http.StatusForbidden)
			return
		}
		result, err := handle(request{r, rt.Tenant(who.tenant), who.user})
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // fails only if the client has gone
	}
}

func fail(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, runtime.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, runtime.ErrNotFound), errors.Is(err, runtime.ErrNotPending):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, runtime.ErrBudget), errors.Is(err, runtime.ErrQueueFull):
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	default: // what a provider or a store says is not for customers
		slog.Error("request failed", "error", err)
		http.Error(w, "support is not available; try again later", http.StatusServiceUnavailable)
	}
}
