package runtime

import (
	"context"
	"strings"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
)

// Session is a handle on one conversation. It is cheap to make, and needs no closing.
type Session struct {
	tenant  Tenant
	id      string
	scratch bool
}

// ID returns the session's id.
func (s Session) ID() string { return s.id }

// Approve lets a pending call run. It returns once that is stored; the turn
// goes on by itself, and [Session.Wait] gives its reply. Giving the same answer
// again does nothing, and giving the opposite one is [ErrNotPending].
func (s Session) Approve(ctx context.Context, callID string) error {
	return s.tell(ctx, messages.Command{Op: messages.OpAnswer, Call: callID, Approve: true})
}

// Deny refuses a pending call, as [Session.Approve] allows one. The model gets
// permission_denied with the reason.
func (s Session) Deny(ctx context.Context, callID, reason string) error {
	if err := s.tenant.sys.CheckParts([]messages.Part{messages.TextPart(reason)}); err != nil {
		return err
	}
	return s.tell(ctx, messages.Command{Op: messages.OpAnswer, Call: callID, Reason: reason})
}

// Cancel ends the running or suspended turn, if any, and returns once that is
// stored. Calls that have ended keep their results. Queued messages go on.
func (s Session) Cancel(ctx context.Context) error { return s.CancelTurn(ctx, 0) }

// CancelTurn cancels the turn that a [Reply] or an event names, whether it runs
// or is queued. For one that has ended it does nothing.
func (s Session) CancelTurn(ctx context.Context, turn int64) error {
	return s.tell(ctx, messages.Command{Op: messages.OpCancel, Turn: turn})
}

// SetState applies all of the changes or none; a key's To method makes one. It
// is safe in the middle of a turn: a running call that read a changed key ends
// in conflict rather than overwrite it.
func (s Session) SetState(ctx context.Context, changes ...messages.Change) error {
	changes, err := s.tenant.sys.CopyChanges(changes)
	if err != nil || len(changes) == 0 {
		return err
	}
	return s.tell(ctx, messages.Command{Op: messages.OpChange, Changes: changes})
}

// Import adds earlier messages to the conversation without asking the model,
// for instance from the host's own database. Each call must be followed by its
// result. During a turn it is [ErrBusy].
func (s Session) Import(ctx context.Context, history ...messages.Message) error {
	return s.importHistory(ctx, history, false)
}

// ImportIfNew is [Session.Import] for a session that does not exist yet, and
// otherwise does nothing. Of callers that come at once, only one imports.
func (s Session) ImportIfNew(ctx context.Context, history ...messages.Message) error {
	return s.importHistory(ctx, history, true)
}

func (s Session) importHistory(ctx context.Context, history []messages.Message, ifNew bool) error {
	copied, err := s.tenant.sys.CopyHistory(history)
	if err != nil || len(copied) == 0 {
		return err
	}
	return s.tell(ctx, messages.Command{Op: messages.OpImport, History: copied, IfNew: ifNew})
}

// Delete stops the session and removes it for good, with its sub-agents'
// sessions. Deleting one that does not exist is no error.
func (s Session) Delete(ctx context.Context) error {
	id, err := s.writable(ctx)
	if err != nil {
		return err
	}
	return s.tenant.sys.Delete(ctx, id)
}

func (s Session) tell(ctx context.Context, command messages.Command) error {
	if err := s.address(ctx, &command); err != nil {
		return err
	}
	_, err := s.tenant.sys.Route(ctx, &command, nil)
	return err
}

func (s Session) address(ctx context.Context, command *messages.Command) (err error) {
	if call := txn.From(ctx); call != nil {
		command.Waiting = call.Blocked()
	}
	command.Session, err = s.writable(ctx)
	return err
}

func (s Session) writable(ctx context.Context) (messages.SessionID, error) {
	if !s.scratch && (strings.HasPrefix(s.id, actors.ChildPrefix) || strings.HasPrefix(s.id, actors.ScratchPrefix)) {
		return messages.SessionID{}, invalid("session %q can only be read: ids that start with %q or %q are the runtime's own",
			s.id, actors.ChildPrefix, actors.ScratchPrefix)
	}
	return s.readable(ctx)
}

func (s Session) readable(ctx context.Context) (messages.SessionID, error) {
	tenant, err := s.tenant.resolve(ctx)
	switch {
	case err != nil:
	case s.id == "":
		err = invalid("the session id is empty")
	default:
		err = checkName("session id", s.id)
	}
	return messages.SessionID{Tenant: tenant, ID: s.id}, err
}
