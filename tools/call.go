package tools

import (
	"context"

	"github.com/agentruntime/agent-runtime/internal/txn"
)

// CallInfo says on whose behalf a call runs.
type CallInfo struct {
	Tenant string
	// Session is empty for a direct call from the host.
	Session string
	User    string
	Tool    string
	// ID is the call's id in the conversation.
	ID string
	// Key is unique to the call and the same on every attempt of it. Pass it to
	// services that take an idempotency key.
	Key string
}

// CallFrom describes the call that ctx belongs to. Outside a call it returns
// the zero value.
func CallFrom(ctx context.Context) CallInfo {
	call := txn.From(ctx)
	if call == nil {
		return CallInfo{}
	}
	return CallInfo{
		Tenant:  call.Session.Tenant,
		Session: call.Session.ID,
		User:    call.User,
		Tool:    call.Tool,
		ID:      call.ID,
		Key:     call.Key(),
	}
}
