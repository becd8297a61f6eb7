package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

func (a *app) sessionsCommand() *cobra.Command {
	group := &cobra.Command{
		Use:   "sessions",
		Short: "Show, resume, approve and delete stored sessions",
		Long: `Show, resume, approve and delete stored sessions. 'list' and 'show' only read, so
they work beside a running server. 'resume', 'approve' and 'deny' carry the turn
on, so give them the --config that it was started with.`,
	}
	a.tenantFlag(group.PersistentFlags())
	a.modelFlag(group.PersistentFlags())
	var reason string
	approve := a.sessionCommand("approve ID [CALL]", "Let a pending call run, and carry the turn on", forStoredTurns,
		func(c conversation, ctx context.Context, named ...string) error {
			return c.answer(ctx, named, func(call messages.Call) error { return c.approve(ctx, call) })
		})
	deny := a.sessionCommand("deny ID [CALL]", "Refuse a pending call, and carry the turn on", forStoredTurns,
		func(c conversation, ctx context.Context, named ...string) error {
			return c.answer(ctx, named, func(call messages.Call) error { return c.deny(ctx, call, reason) })
		})
	deny.Flags().StringVar(&reason, "reason", "", "`text` that tells the model why")
	group.AddCommand(a.listSessionsCommand(), approve, deny,
		a.sessionCommand("show ID", "Print a session's history, state and pending calls", forRecords, conversation.show),
		a.sessionCommand("resume ID", "Finish a turn that a crash or a shutdown cut short", forStoredTurns, conversation.resume),
		a.sessionCommand("cancel ID", "End a turn that is unfinished or awaits approval", forRecords, conversation.cancel),
		a.sessionCommand("delete ID", "Remove a session for good", forRecords, conversation.remove),
	)
	return group
}

// sessionCommand is a command on the session that its first argument names. work gets the others.
func (a *app) sessionCommand(use, short string, needs needs, work func(conversation, context.Context, ...string) error) *cobra.Command {
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Args:              arguments(1, strings.Count(use, " ")),
		ValidArgsFunction: a.completeSession,
		RunE: action(func(ctx context.Context, args []string) error {
			return a.withSession(ctx, needs, args[0], func(c conversation) error { return work(c, ctx, args[1:]...) })
		}),
	}
}

func (c conversation) resume(ctx context.Context, _ ...string) error {
	info, err := c.info(ctx)
	if err != nil {
		return err
	}
	if info.Status == messages.StatusIdle {
		c.note("Session %s has no unfinished turn. Its last reply follows.", info.ID)
	}
	return c.carryOn(ctx, info.Cursor)
}

// answer decides the call that is named, or else the only one that is pending.
func (c conversation) answer(ctx context.Context, named []string, decide func(messages.Call) error) error {
	info, err := c.info(ctx)
	var call messages.Call
	switch {
	case err != nil:
		return err
	case len(named) > 0:
		call.ID = named[0] // if it is not pending, the session knows whether this is a repeat
		if i := slices.IndexFunc(info.Pending, func(pending messages.Call) bool { return pending.ID == call.ID }); i >= 0 {
			call = info.Pending[i]
		}
	case len(info.Pending) == 1:
		call = info.Pending[0]
	case len(info.Pending) == 0:
		return messages.Errorf(messages.CodeNotPending, "no call awaits approval in session %q", info.ID)
	default:
		c.leavePending(runtime.Reply{Pending: info.Pending})
		return usage("%d calls await approval; name one", len(info.Pending))
	}
	if err := decide(call); err != nil {
		return err
	}
	return c.carryOn(ctx, info.Cursor)
}

// carryOn follows the session until its latest message is answered, or must wait again.
func (c conversation) carryOn(ctx context.Context, after int64) error {
	reply, err := c.follow(ctx, 0, after)
	c.leavePending(reply)
	return err
}

func (c conversation) cancel(ctx context.Context, _ ...string) error {
	before, err := c.info(ctx)
	if err != nil {
		return err
	}
	if before.Status == messages.StatusIdle {
		return c.report("idle", "Session "+before.ID+" has no turn to cancel.")
	}
	if err := c.whenFree(ctx, func() error { return c.session.Cancel(ctx) }); err != nil {
		return err
	}
	after, err := c.info(ctx)
	if after.Status == messages.StatusRunning {
		defer c.note("It has queued messages. To answer them:\n  %s", c.commandLine("sessions resume", after.ID))
	}
	return errors.Join(err, c.report("cancelled", "Cancelled the turn of session "+before.ID+"."))
}

func (c conversation) remove(ctx context.Context, _ ...string) error {
	if _, err := c.info(ctx); err != nil && !errors.Is(err, runtime.ErrCorrupt) {
		return err
	}
	if err := c.whenFree(ctx, func() error { return c.session.Delete(ctx) }); err != nil {
		return err
	}
	return c.report("deleted", "Deleted session "+c.session.ID()+".")
}

// report says what became of the session: as a status in JSON, or else in a sentence.
func (c conversation) report(status, sentence string) error {
	if c.json {
		return c.printJSON(map[string]string{"id": c.session.ID(), "status": status})
	}
	c.note("%s", sentence)
	return nil
}
