package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

func (a *app) chatCommand() *cobra.Command {
	var send sending
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk with an agent, and approve its calls",
		Long: `Talk with an agent. Each line is a message. Ctrl-C cancels a turn, and Ctrl-D or
/exit leaves.

A call that needs approval is shown with its exact arguments, and waits for your
answer. Without a terminal nothing is approved: the call waits for
'sessions approve', and the first failed turn ends the chat.`,
		Example: `  agent-runtime chat
  agent-runtime chat --config agent.yaml --session shopping`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context(), syscall.SIGTERM)
			defer stop()
			return a.withSession(ctx, forTurns, send.sessionID(), func(c conversation) error {
				input := terminal.NewInput(ctx, a.stdin(), c.limits.MessageBytes)
				return (&chat{conversation: c, sending: send, input: input, attended: terminal.Is(a.in) && terminal.Is(a.log)}).run(ctx)
			})
		},
	}
	send.addFlags(a, cmd.Flags())
	return cmd
}

type chat struct {
	conversation
	sending sending
	input   *terminal.Input
	// attended is set if a person can both see a question and answer it.
	attended bool
}

// cutLineBytes is what a Linux terminal keeps of a longer line.
const cutLineBytes = 4095

var errLeft = errors.New("the user has left")

func (c *chat) run(ctx context.Context) error {
	if c.attended {
		c.note("Session %s. Ctrl-C cancels a turn, and Ctrl-D leaves.", c.session.ID())
	} else {
		c.note("(session %s)", c.session.ID())
	}
	for step := c.catchUp; ; step = c.exchange {
		interruptible, stop := untilSignal(ctx, os.Interrupt)
		err := step(interruptible)
		stop()
		switch {
		case errors.Is(err, errLeft):
			return nil
		case err == nil:
		case !c.attended || ctx.Err() != nil || errors.Is(err, runtime.ErrInUse):
			return err
		default:
			c.note("%s", describe(err))
		}
	}
}

// catchUp finishes the turn that an earlier run left open, if any.
func (c *chat) catchUp(ctx context.Context) error {
	info, err := c.session.Info(ctx)
	switch {
	case errors.Is(err, runtime.ErrNotFound), err == nil && info.Status == messages.StatusIdle:
		return nil
	case err != nil:
		return err
	}
	reply, err := c.follow(ctx, 0, info.Cursor)
	return c.settle(ctx, reply, err)
}

// exchange reads one message, and sees its turn through.
func (c *chat) exchange(ctx context.Context) error {
	line, err := c.ask(ctx, "\n> ")
	switch text := strings.TrimSpace(line); {
	case errors.Is(err, io.EOF), ctx.Err() != nil, text == "/exit", text == "/quit":
		return errLeft
	case err != nil:
		c.attended = false // no more can be read
		return err
	case text == "":
		return nil
	case c.attended && len(line) == cutLineBytes:
		return fmt.Errorf("the terminal cut the line at %d bytes, so it was not sent; pipe long text to 'run -'", cutLineBytes)
	}
	reply, err := c.send(ctx, line, c.sending.options()...)
	if reply.Status != "" {
		c.sending.agent = "" // from here on a hand-off decides
	}
	return c.settle(ctx, reply, err)
}

// settle asks about pending calls until the turn ends, or nobody is left to ask.
func (c *chat) settle(ctx context.Context, reply runtime.Reply, err error) error {
	for err == nil && reply.Status == messages.StatusAwaitingApproval {
		if !c.attended {
			c.leavePending(reply)
			return nil
		}
		switch err := c.decide(ctx, reply.Pending[0]); {
		case errors.Is(err, io.EOF):
			c.leavePending(reply)
			return errLeft
		case ctx.Err() != nil:
			return errors.Join(runtime.ErrCancelled, c.session.Cancel(context.WithoutCancel(ctx)))
		case err != nil:
			return err
		}
		reply, err = c.follow(ctx, reply.Turn, reply.Cursor)
	}
	return err
}

// decide approves a call on a plain yes, and on nothing else.
func (c *chat) decide(ctx context.Context, call messages.Call) error {
	if c.input.Discard(ctx) > 0 {
		c.note("(ignoring what was typed before this question)")
	}
	c.note("\n%s needs your approval:\n%s", call.Name, exactArguments(call))
	answer, err := c.ask(ctx, "Run it? [y/N, or a reason to refuse] ")
	if err != nil {
		return err
	}
	reason := strings.TrimSpace(answer)
	switch strings.ToLower(reason) {
	case "y", "yes":
		return c.approve(ctx, call)
	case "n", "no":
		reason = ""
	}
	return c.deny(ctx, call, reason)
}

func (c *chat) ask(ctx context.Context, prompt string) (string, error) {
	if c.attended {
		fmt.Fprint(c.log, prompt)
	}
	line, err := c.input.Line(ctx)
	if err != nil && c.attended {
		fmt.Fprintln(c.log)
	}
	return line, err
}
