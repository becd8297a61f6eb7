// Package txn carries a running call in its context: who it runs for, and the
// state changes that it has staged.
package txn

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/agentruntime/agent-runtime/messages"
)

// Identity says which call this is.
type Identity struct {
	Session messages.SessionID
	Turn    int64
	User    string
	Tool    string
	ID      string
	// Waiting lists the other sessions that are blocked on this call's turn.
	Waiting []string
}

// Key is the same on every attempt of a call, and differs between calls.
func (id *Identity) Key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %s", id.Session.Tenant, id.Session.ID, id.Turn, id.ID))
	return hex.EncodeToString(sum[:16])
}

// Call is one attempt of a tool call, and the context that the tool runs in.
type Call struct {
	context.Context
	Identity

	snapshot messages.State

	mu     sync.Mutex // a tool may use its state from several goroutines
	staged Staged
	ended  bool
	inner  int
}

type contextKey struct{}

// Begin starts a call that reads from snapshot.
func Begin(ctx context.Context, identity Identity, snapshot messages.State) *Call {
	return &Call{Context: ctx, Identity: identity, snapshot: snapshot}
}

// From returns the call that ctx belongs to, or nil.
func From(ctx context.Context) *Call {
	call, _ := ctx.Value(contextKey{}).(*Call)
	return call
}

// Value implements [context.Context].
func (c *Call) Value(key any) any {
	if key == (contextKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Inner identifies the next call that c's tool makes directly. They are counted,
// so that a repeat of c gives its inner calls the same keys.
func (c *Call) Inner(tool string) Identity {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inner++
	identity := c.Identity
	identity.Tool, identity.ID = tool, fmt.Sprintf("%s/%s/%d", c.ID, tool, c.inner)
	return identity
}

// Blocked lists the sessions that cannot go on until the call returns.
func (id *Identity) Blocked() []string {
	if id.Session.ID == "" {
		return nil
	}
	return append(slices.Clip(id.Waiting), id.Session.ID)
}
