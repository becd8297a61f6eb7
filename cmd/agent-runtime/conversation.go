package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/wiring"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

// conversation is one session, as a command drives and shows it.
type conversation struct {
	*app
	session runtime.Session
	limits  runtime.Limits
	tools   func(context.Context) ([]runtime.ToolInfo, error)
}

// withSession is withRuntime for a command that works on one session.
func (a *app) withSession(ctx context.Context, needs needs, id string, work func(conversation) error) error {
	var plan wiring.Plan
	needs(&plan)
	return a.withRuntime(ctx, needs, func(rt *runtime.Runtime) error {
		tenant := rt.Tenant(a.tenant)
		c := conversation{app: a, session: tenant.Session(id), limits: rt.Limits(), tools: tenant.Tools}
		if plan.Models != nil && a.configPath == "" {
			if err := c.checkNoConfigIsNeeded(ctx); err != nil {
				return err
			}
		}
		return work(c)
	})
}

// send gives the session a message, and follows its turn.
func (c conversation) send(ctx context.Context, text string, options ...runtime.SendOption) (accepted runtime.Reply, err error) {
	err = c.whenFree(ctx, func() (err error) {
		// Once the message is stored its turn must be followed, if only to cancel it.
		accepted, err = c.session.Start(context.WithoutCancel(ctx), text, options...)
		return err
	})
	if accepted.Turn == 0 {
		return accepted, err
	}
	return c.follow(ctx, accepted.Turn, accepted.Turn)
}

// follow shows a turn's events after a cursor, and then its reply. Turn 0 is
// the latest message's. If ctx ends, the turn is cancelled.
func (c conversation) follow(ctx context.Context, turn, after int64) (reply runtime.Reply, err error) {
	watching, stopWatching := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stopWatching(nil)
	defer context.AfterFunc(ctx, func() {
		if err := c.session.CancelTurn(watching, turn); err != nil {
			stopWatching(err)
		}
	})()
	view := newTurnView(c.app)
	watch := func() error {
		for event, err := range c.session.StreamTurn(watching, turn, after) {
			if err != nil {
				return cmp.Or(context.Cause(watching), err)
			}
			reached := event.Seq
			if event.Reply != nil {
				reply, reached = *event.Reply, event.Reply.Cursor
			}
			if reached > after+1 {
				c.showEarlierTurns(watching, view, cmp.Or(reply.Turn, event.Turn), after, reached)
			}
			view.show(event)
			after = max(after, reached)
		}
		return nil
	}
	// The first try ignores ctx, so that an early Ctrl-C also sees its cancel through.
	if err = watch(); errors.Is(err, runtime.ErrInUse) {
		err = c.whenFree(ctx, watch)
	}
	return reply, errors.Join(err, view.finish(reply))
}

// showEarlierTurns fills a gap in a turn's stream with what the turns ahead of
// it did meanwhile, such as the call that was just approved.
func (c conversation) showEarlierTurns(ctx context.Context, view *turnView, turn, after, until int64) {
	for event, err := range c.session.Events(ctx, after) {
		if err == nil && event.Turn < turn {
			view.showEarlier(event)
		}
		if err != nil || event.Seq >= until { // the turn's own stream reports a fault
			return
		}
	}
}

// whenFree repeats a request while another process holds the session, for as
// long as a dead one's lease could last.
func (c conversation) whenFree(ctx context.Context, request func() error) error {
	const pause = 100 * time.Millisecond
	deadline := time.Now().Add(c.limits.LeaseTime + pause)
	for first := true; ctx.Err() == nil; first = false {
		last := time.Now().After(deadline)
		switch err := request(); {
		case !errors.Is(err, runtime.ErrInUse):
			return err
		case last:
			return fmt.Errorf("%w, which is still running; stop it, or if it is a server, use its HTTP API", err)
		case first:
			c.note("Another process holds session %s. Waiting up to %v to see whether it has died.", c.session.ID(), c.limits.LeaseTime)
		}
		time.Sleep(pause)
	}
	return ctx.Err()
}

// info is the session's info, with an error that names a missing session.
func (c conversation) info(ctx context.Context) (runtime.Info, error) {
	info, err := c.session.Info(ctx)
	return info, c.named(err)
}

func (c conversation) named(err error) error {
	if errors.Is(err, runtime.ErrNotFound) {
		return messages.Errorf(messages.CodeNotFound, "there is no session %q", c.session.ID())
	}
	return err
}

// approve keeps the call pending if its tool is missing here, since the approval
// would be spent on an unknown_tool result.
func (c conversation) approve(ctx context.Context, call messages.Call) error {
	if err := c.needTools(ctx, call); err != nil {
		return err
	}
	return c.whenFree(ctx, func() error { return c.session.Approve(ctx, call.ID) })
}

func (c conversation) needTools(ctx context.Context, calls ...messages.Call) error {
	registered, err := c.tools(ctx)
	for _, call := range calls {
		if err == nil && call.Name != "" && !slices.ContainsFunc(registered, func(tool runtime.ToolInfo) bool { return tool.Name == call.Name }) {
			err = fmt.Errorf("an open call needs the tool %q, which is not here; give the --config that the turn was started with", call.Name)
		}
	}
	return err
}

// checkNoConfigIsNeeded catches a forgotten --config by an unfinished turn's tools.
// Going on would lose its open calls, and send its history to the default model.
func (c conversation) checkNoConfigIsNeeded(ctx context.Context) error {
	switch info, err := c.session.Info(ctx); {
	case errors.Is(err, runtime.ErrNotFound), err == nil && info.Status == messages.StatusIdle:
		return nil // without reading the transcript, which grows with the session's age
	case err != nil:
		return err
	}
	transcript, err := c.session.Transcript(ctx)
	if err != nil {
		return err
	}
	var open []messages.Call
	for _, line := range transcript.History {
		open = append(slices.DeleteFunc(open, func(call messages.Call) bool { return call.ID == line.CallID }), line.Calls...)
	}
	return c.needTools(ctx, open...)
}

func (c conversation) deny(ctx context.Context, call messages.Call, reason string) error {
	return c.whenFree(ctx, func() error { return c.session.Deny(ctx, call.ID, reason) })
}

// leavePending says which calls wait for a person, and how to answer them later.
func (c conversation) leavePending(reply runtime.Reply) {
	if reply.Queued {
		c.note("The message is queued behind an earlier one that awaits approval.")
	}
	for _, call := range reply.Pending {
		c.note("\n%s awaits approval:\n%s\nAnswer with one of:\n  %s\n  %s", call.Name, exactArguments(call),
			c.commandLine("sessions approve", c.session.ID(), call.ID), c.commandLine("sessions deny", c.session.ID(), call.ID))
	}
}

// exactArguments shows all of a call's arguments, with nothing hidden or cut.
func exactArguments(call messages.Call) string { return "  " + terminal.JSON(indented(call.Arguments)) }
