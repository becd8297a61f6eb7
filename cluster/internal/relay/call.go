package relay

import (
	"context"
	"encoding/binary"
	"sync/atomic"

	"github.com/agentruntime/agent-runtime/messages"
)

// A call's server stops sending once the unread events cost a whole window. It
// then holds up its local feed, which has a bound of its own.
const (
	windowBytes  = 256 << 10
	windowEvents = 128
)

func cost(event []byte) int64 { return int64(max(len(event), windowBytes/windowEvents)) }

// Events says which of a command's events its caller wants.
type Events uint8

// The choices of events.
const (
	NoEvents Events = iota
	// FirstEvent is enough to learn that a message is stored, and in which turn.
	FirstEvent
	AllEvents
)

// Do has the node at address carry out the command, as [actors.Router] describes.
// It fails with [ErrLost] if contact breaks off. When the caller stops waiting,
// the context of the command ends on that node.
func (x *Exchange) Do(ctx context.Context, address string, command *messages.Command, events Events, emit func(messages.Event) bool) (messages.Reply, error) {
	body := encode(&request{Command: *command, Events: events})
	if len(body) > maxBodyBytes {
		return messages.Reply{}, messages.Errorf(messages.CodeTooLarge, "the request has %d bytes, over the limit of %d between nodes", len(body), maxBodyBytes)
	}
	l := x.dial(address)
	if err := l.awaitAnswer(ctx); err != nil {
		return messages.Reply{}, err
	}
	room := 2
	if events == AllEvents {
		room = windowEvents + 1
	}
	c := &caller{line: l, id: l.lastCall.Add(1), inbox: make(chan delivery, room)}
	l.calls.Store(c.id, c)
	defer c.leave()
	l.send(kindOpen, c.id, body)
	return c.await(ctx, emit)
}

// caller is the end of a call that asked for it.
type caller struct {
	line  *line
	id    uint64
	inbox chan delivery // has room for a window of events and the outcome
	done  bool
}

type delivery struct {
	kind kind
	body []byte
}

func (c *caller) take(kind kind, body []byte) bool {
	select {
	case c.inbox <- delivery{kind, body}:
		return true
	default:
		return false
	}
}

func (c *caller) await(ctx context.Context, emit func(messages.Event) bool) (messages.Reply, error) {
	for read := int64(0); ; {
		next, err := c.next(ctx)
		switch {
		case err != nil:
			return messages.Reply{}, err
		case next.kind == kindDone:
			c.done = true
			return decodeOutcome(next.body)
		case next.kind != kindEvent || emit == nil:
			continue
		}
		var event messages.Event
		if err := decoder.Unmarshal(next.body, &event); err != nil {
			return messages.Reply{}, unreadable(err)
		}
		if !emit(event) {
			return messages.Reply{}, context.Canceled
		}
		if read += cost(next.body); read >= windowBytes/2 {
			c.line.send(kindCredit, c.id, binary.AppendVarint(nil, read))
			read = 0
		}
	}
}

func (c *caller) next(ctx context.Context) (delivery, error) {
	select {
	case next := <-c.inbox:
		return next, nil
	case <-ctx.Done():
		return delivery{}, ctx.Err()
	case <-c.line.ctx.Done():
		if len(c.inbox) > 0 { // what arrived before the end is good
			return <-c.inbox, nil
		}
		return delivery{}, ErrLost
	}
}

func (c *caller) leave() {
	c.line.calls.Delete(c.id)
	if !c.done {
		c.line.send(kindLeave, c.id, nil)
	}
}

// server is the end of a call that carries it out.
type server struct {
	line   *line
	id     uint64
	ctx    context.Context
	cancel context.CancelFunc
	unread atomic.Int64
	credit chan struct{}
}

func (l *line) serve(id uint64, body []byte) {
	s := &server{line: l, id: id, credit: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(l.ctx)
	l.calls.Store(id, s)
	l.x.spawn(func() {
		defer s.cancel()
		defer l.calls.Delete(id)
		if reply, err := s.run(body); s.ctx.Err() == nil {
			l.send(kindDone, id, encodeOutcome(reply, err))
		}
	})
}

func (s *server) run(body []byte) (messages.Reply, error) {
	var r request
	if err := decoder.Unmarshal(body, &r); err != nil {
		return messages.Reply{}, unreadable(err)
	}
	// No node sends these, and the runtime trusts its own commands.
	if op := r.Command.Op; op == messages.OpSend && r.Command.Message == nil || op == messages.OpFollow && r.Events == NoEvents {
		return messages.Reply{}, messages.Errorf(messages.CodeInvalidRequest, "the %s command is incomplete", op)
	}
	var emit func(messages.Event) bool
	if r.Events != NoEvents {
		first := true
		emit = func(event messages.Event) bool {
			wanted := first || r.Events == AllEvents
			first = false
			return !wanted || s.emit(&event)
		}
	}
	return s.line.x.Local.Do(s.ctx, r.Command, emit)
}

func (s *server) emit(event *messages.Event) bool {
	for s.unread.Load() >= windowBytes {
		select {
		case <-s.credit:
		case <-s.ctx.Done():
			return false
		}
	}
	body := encode(event)
	s.unread.Add(cost(body))
	s.line.send(kindEvent, s.id, body)
	return true
}

func (s *server) take(kind kind, body []byte) bool {
	switch kind {
	case kindLeave:
		s.cancel()
	case kindCredit:
		read, _ := binary.Varint(body)
		s.unread.Add(-read)
		select {
		case s.credit <- struct{}{}:
		default:
		}
	}
	return true
}
