package runtime

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// Tenant is a runtime as one tenant sees it: its own sessions, and the shared
// tools plus its own. Using it inside another tenant's call is [ErrDenied].
type Tenant struct {
	sys   *actors.System
	name  string
	named bool // otherwise it is whoever calls
}

// Session returns a handle on the tenant's session with this id, which is 1 to
// 256 bytes of text. Ids that start with "sub:" or "tmp:" are the runtime's.
func (t Tenant) Session(id string) Session { return Session{tenant: t, id: id} }

// Scratch returns a new session that is not listed. Delete it after use. If the
// process dies first, or it lies idle for [Limits].IdleTime, Resume deletes it.
func (t Tenant) Scratch() Session {
	return Session{tenant: t, id: actors.ScratchPrefix + rand.Text(), scratch: true}
}

// Register adds a tool for this tenant alone. It hides a shared tool of the same name.
func (t Tenant) Register(ctx context.Context, tool tools.Tool) error {
	return t.put(ctx, tool, false)
}

// Replace swaps one of the tenant's own tools. Running calls finish on the old one.
func (t Tenant) Replace(ctx context.Context, tool tools.Tool) error {
	return t.put(ctx, tool, true)
}

// Unregister removes one of the tenant's own tools. Running calls finish.
func (t Tenant) Unregister(ctx context.Context, name string) error {
	return t.inScope(ctx, func(scope actors.Scope) error { return t.sys.RemoveTool(ctx, scope, name) })
}

// Tools lists the tools that the tenant can use, by name.
func (t Tenant) Tools(ctx context.Context) ([]ToolInfo, error) {
	name, err := t.resolve(ctx)
	if err != nil {
		return nil, err
	}
	return t.sys.Tools(name), nil
}

// Call runs one tool without a model, with the same validation, limits and
// middleware. The error, if any, is the result's own. A call that needs approval
// is refused with [ErrDenied].
//
// Inside a tool, the call shares that tool's view of the state, and its changes
// commit with that tool's; of parallel ones that read and write the same key, the
// later ends in conflict. Elsewhere it has no session: it sees an empty state,
// and its changes are dropped, as the result's StateDropped says.
func (t Tenant) Call(ctx context.Context, name string, arguments json.RawMessage) (messages.Result, error) {
	tenant, err := t.resolve(ctx)
	if err != nil {
		return messages.Result{Name: name, Error: messages.AsError(err, messages.CodeFailed)}, err
	}
	result := t.sys.Call(ctx, tenant, name, arguments)
	if result.Error != nil {
		return *result, result.Error
	}
	return *result, nil
}

// Usage returns the tokens that the tenant has used since the start of since's
// day in UTC, over all the runtimes that share the store. Deleted sessions count.
func (t Tenant) Usage(ctx context.Context, since time.Time) (messages.Usage, error) {
	name, err := t.resolve(ctx)
	if err != nil {
		return messages.Usage{}, err
	}
	usage, err := t.sys.Store.Usage(ctx, name, since)
	return usage, journal.StoreError(err)
}

// Stats reports what this process is doing now for the tenant.
func (t Tenant) Stats(ctx context.Context) (Stats, error) {
	name, err := t.resolve(ctx)
	if err != nil {
		return Stats{}, err
	}
	return t.sys.Stats(actors.Scope{Tenant: name}), nil
}

func (t Tenant) put(ctx context.Context, tool tools.Tool, replace bool) error {
	if handOff, ok := tool.(handOff); ok {
		if _, problem := t.sys.Agent(handOff.agent); problem != nil {
			return problem
		}
	}
	return t.inScope(ctx, func(scope actors.Scope) error { return t.sys.PutTool(ctx, scope, tool, replace) })
}

func (t Tenant) inScope(ctx context.Context, change func(actors.Scope) error) error {
	name, err := t.resolve(ctx)
	if err != nil {
		return err
	}
	return change(actors.Scope{All: !t.named && name == "", Tenant: name})
}

// resolve returns the tenant to act as.
func (t Tenant) resolve(ctx context.Context) (string, error) {
	call := txn.From(ctx)
	switch {
	case call == nil:
		return t.name, checkName("tenant", t.name)
	case t.named && t.name != call.Session.Tenant:
		return "", messages.Errorf(messages.CodePermissionDenied, "a call cannot act for another tenant than its own")
	default:
		return call.Session.Tenant, nil
	}
}

func checkName(what, name string) error {
	const limit = 256
	switch {
	case len(name) > limit:
		return invalid("the %s has %d bytes, over the limit of %d", what, len(name), limit)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return invalid("the %s is %q; want UTF-8 text without control characters", what, name)
	default:
		return nil
	}
}
