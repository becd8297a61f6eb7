package runtime

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/messages"
)

// Send gives the session a message and waits for the turn that answers it.
// Messages are taken in arrival order.
//
// If a call needs approval, Send returns with the status awaiting_approval and
// no error. A turn that fails or is cancelled gives an error as well as a reply.
// Ending ctx cancels this turn and no other.
func (s Session) Send(ctx context.Context, text string, options ...SendOption) (Reply, error) {
	return byValue(s.send(ctx, text, options, true, nil))
}

// Start returns as soon as the message is stored, and lets the turn outlive the
// caller. The reply's Turn is for [Session.Wait] and [Session.StreamTurn].
func (s Session) Start(ctx context.Context, text string, options ...SendOption) (Reply, error) {
	return byValue(s.send(ctx, text, options, false, nil))
}

// Stream is [Session.Send] with the turn's events. The last one has the Reply,
// and is followed by Send's error if there is one. Leaving the loop early
// cancels the turn. A slow reader slows nobody, and misses no stored event.
func (s Session) Stream(ctx context.Context, text string, options ...SendOption) iter.Seq2[messages.Event, error] {
	return turnEvents(func(emit func(messages.Event) bool) (*Reply, error) { return s.send(ctx, text, options, true, emit) })
}

// Wait returns a turn's reply as [Session.Send] would, resuming the session if
// need be. Turn 0 is that of the latest message. Ending ctx cancels nothing.
func (s Session) Wait(ctx context.Context, turn int64) (Reply, error) {
	return byValue(s.ask(ctx, &messages.Command{Op: messages.OpWait, Turn: turn}, nil))
}

// StreamTurn is [Session.Wait] with the turn's events after a cursor, such as
// the Cursor of a reply that awaited approval. Leaving the loop cancels nothing.
func (s Session) StreamTurn(ctx context.Context, turn, after int64) iter.Seq2[messages.Event, error] {
	return turnEvents(func(emit func(messages.Event) bool) (*Reply, error) {
		return s.ask(ctx, &messages.Command{Op: messages.OpWait, Turn: turn, After: after}, emit)
	})
}

func (s Session) send(ctx context.Context, text string, options []SendOption, wait bool, emit func(messages.Event) bool) (*Reply, error) {
	command := new(messages.Command)
	command.Op, command.Wait = messages.OpSend, wait
	if err := s.compose(ctx, command, text, options); err != nil {
		return nil, err
	}
	return s.ask(ctx, command, emit)
}

func (s Session) ask(ctx context.Context, command *messages.Command, emit func(messages.Event) bool) (*Reply, error) {
	if err := s.address(ctx, command); err != nil {
		return nil, err
	}
	reply, err := s.tenant.sys.Route(ctx, command, emit)
	if err == nil && reply.Error != nil {
		err = reply.Error
	}
	return reply, err
}

func byValue(reply *Reply, err error) (Reply, error) {
	if reply == nil {
		return Reply{}, err
	}
	return *reply, err
}

func (s Session) compose(ctx context.Context, command *messages.Command, text string, options []SendOption) error {
	var parts []messages.Part
	if text != "" {
		parts = []messages.Part{messages.TextPart(text)}
	}
	if trace := telemetry.Carrier(ctx); trace != nil || len(options) > 0 {
		sending := &sending{Options: messages.Options{Trace: trace}}
		for _, option := range options {
			option(sending)
		}
		if err := s.check(&sending.Options); err != nil {
			return err
		}
		parts = slices.Concat(parts, messages.CloneParts(sending.parts))
		command.Options, command.Detached = new(sending.Options), sending.detached
	}
	if len(parts) == 0 {
		return invalid("the message is empty")
	}
	command.Message = &messages.Message{Role: messages.RoleUser, Parts: parts}
	return s.tenant.sys.CheckParts(parts)
}

func (s Session) check(options *messages.Options) error {
	if options.Agent != "" {
		if _, err := s.tenant.sys.Agent(options.Agent); err != nil {
			return err
		}
	}
	return cmp.Or(checkName("user", options.User), checkName("idempotency key", options.Key))
}

// turnEvents holds back an event that may be the turn's last, until the next
// one or the reply shows whether it is.
func turnEvents(run func(emit func(messages.Event) bool) (*Reply, error)) iter.Seq2[messages.Event, error] {
	return func(yield func(messages.Event, error) bool) {
		var held *messages.Event
		reading := true
		reply, err := run(func(event messages.Event) bool {
			if held != nil {
				reading, held = yield(*held, nil), nil
			}
			if event.Type == messages.EventTurnEnded || event.Type == messages.EventAwaitingApproval {
				held = new(event)
			} else if reading {
				reading = yield(event, nil)
			}
			return reading
		})
		if reading && reply != nil && reply.Status != "" {
			if held == nil { // it is another turn's, or lies before the cursor
				held = closingEvent(reply)
			}
			held.Reply = reply
		}
		if reading && held != nil {
			reading = yield(*held, nil)
		}
		if reading && err != nil {
			yield(messages.Event{}, err)
		}
	}
}

func closingEvent(reply *Reply) *messages.Event {
	if reply.Status == messages.StatusAwaitingApproval {
		return &messages.Event{Type: messages.EventAwaitingApproval, Turn: reply.Turn, Pending: reply.Pending}
	}
	return &messages.Event{Type: messages.EventTurnEnded, Turn: reply.Turn, Status: reply.Status, Error: reply.Error}
}
