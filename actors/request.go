package actors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/internal/feed"
	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
)

// request is a command on its way through the directory to a session, with a
// channel for the outcome. Proto.Actor's futures cost four times as much, and
// race near their timeout.
type request struct {
	*messages.Command
	ctx context.Context
	// located is set for a caller that wants events.
	located chan location
	done    chan struct{}

	// Written by the actors, and read by the caller once done is closed.
	reply *messages.Reply
	past  bool // the turn ended earlier, so its reply is in the store
	err   error

	// For the actors only.
	entry     *entry
	turn      int64 // the turn that it waits for
	startedIt bool
	finished  bool
}

// location tells a caller which turn to read, and whether it begins just now.
type location struct {
	turn  int64
	fresh bool
}

func (r *request) finish(err error) {
	if !r.finished {
		r.finished, r.err = true, err
		close(r.done)
	}
}

func (r *request) waits() bool { return r.Op == messages.OpWait || r.Op == messages.OpSend && r.Wait }

// Route hands a command to the Router. It passes pointers where it can, since
// copies would double the stack of every caller that waits. The reply may be nil
// if there is an error.
func (s *System) Route(ctx context.Context, command *messages.Command, emit func(messages.Event) bool) (*messages.Reply, error) {
	if s.Router == Router(s) {
		return s.serve(ctx, command, emit)
	}
	return s.routeAway(ctx, command, emit)
}

// Inlined, its copies would lie on the stack of local callers too.
//
//go:noinline
func (s *System) routeAway(ctx context.Context, command *messages.Command, emit func(messages.Event) bool) (*messages.Reply, error) {
	reply, err := s.Router.Do(ctx, *command, emit)
	return &reply, err
}

// Do implements [Router] for the sessions of this process.
func (s *System) Do(ctx context.Context, command messages.Command, emit func(messages.Event) bool) (messages.Reply, error) {
	reply, err := s.serve(ctx, &command, emit)
	if reply == nil {
		return messages.Reply{}, err
	}
	return *reply, err
}

func (s *System) serve(ctx context.Context, command *messages.Command, emit func(messages.Event) bool) (*messages.Reply, error) {
	if command.Op == messages.OpFollow {
		return nil, s.follow(ctx, command.Session, command.After, emit)
	}
	r := &request{Command: command, ctx: ctx, done: make(chan struct{})}
	if r.waits() && slices.Contains(r.Waiting, r.Session.ID) {
		return nil, cycleError(r.Session.ID)
	}
	var err error
	if r.waits() && emit != nil {
		err = s.stream(r, emit)
	} else {
		s.send(s.directory, r)
		select {
		case <-r.done:
			err = s.collect(r)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return s.leave(r, err)
	}
	return r.reply, nil
}

func cycleError(id string) error {
	return messages.Errorf(messages.CodeCycle,
		"session %q is waiting for this very call, so waiting for it would never end; use Start to queue a message", id)
}

// collect completes the outcome of a request that is done.
func (s *System) collect(r *request) error {
	if r.err != nil || !r.past {
		return r.err
	}
	reply, err := journal.LoadReply(r.ctx, s.Store, r.Session, r.turn)
	r.reply = reply
	return err
}

func (s *System) stream(r *request, emit func(messages.Event) bool) error {
	reader := s.hub.Subscribe(r.Session, emit)
	defer reader.Close()
	returned := false
	defer func() {
		if !returned { // emit panicked
			s.send(s.directory, senderLeft{r})
		}
	}()
	r.located = make(chan location, 1)
	s.send(s.directory, r)
	err := s.relay(r, reader)
	returned = true
	return err
}

func (s *System) relay(r *request, reader *feed.Reader) error {
	var at location
	select {
	case at = <-r.located:
	case <-r.ctx.Done():
		return r.ctx.Err()
	case <-r.done:
		if r.err != nil {
			return r.err
		}
		at = <-r.located
	}
	reader.StartAt(at.turn, max(r.After, at.turn-1))
	var err error
	if !at.fresh {
		err = reader.CatchUp(r.ctx)
	}
	for err == nil {
		select {
		case <-reader.Ready():
			err = reader.Drain(r.ctx)
		case <-r.ctx.Done():
			return r.ctx.Err()
		case <-r.done:
			if err = s.collect(r); err != nil {
				return cmp.Or(reader.Drain(r.ctx), err)
			}
			return reader.DrainTo(r.ctx, r.reply.Cursor)
		}
	}
	return err
}

// leave tells the session that nobody waits any more, which cancels the turn
// that the request started. It stays a moment for that to be stored, so that
// the caller finds a settled history.
func (s *System) leave(r *request, err error) (*messages.Reply, error) {
	if errors.Is(err, feed.ErrStopped) {
		err = context.Canceled
	}
	if !r.waits() {
		return nil, err
	}
	s.send(s.directory, senderLeft{r})
	select {
	case <-r.done:
		if r.err == nil {
			return r.reply, err
		}
	case <-time.After(closeGrace):
	}
	return nil, err
}

// follow passes on a session's events until ctx ends or emit returns false.
func (s *System) follow(ctx context.Context, id messages.SessionID, after int64, emit func(messages.Event) bool) error {
	reader := s.hub.Subscribe(id, emit)
	defer reader.Close()
	reader.StartAt(0, after)
	err := reader.CatchUp(ctx)
	for err == nil {
		select {
		case <-reader.Ready():
			err = reader.Drain(ctx)
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return cmp.Or(reader.Drain(ctx), ErrClosed)
		}
	}
	if errors.Is(err, feed.ErrStopped) {
		return context.Canceled
	}
	return err
}
