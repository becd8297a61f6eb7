package relay

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// line is one end of the calls from one node to another.
type line struct {
	x    *Exchange
	id   uint64
	peer string

	ctx      context.Context
	cancel   context.CancelFunc
	ended    atomic.Pointer[time.Time]
	answered chan struct{} // closed by the first frame from the other end
	born     time.Time
	heard    atomic.Int64 // since born

	sending sync.Mutex // keeps frames in the order of their numbers
	sent    uint64

	// For Exchange.Receive only.
	received uint64
	partial  []byte

	lastCall atomic.Uint64
	calls    sync.Map // id → party
}

// party is one end of a call.
type party interface {
	// take never waits. It reports whether the frame kept to the protocol.
	take(kind kind, body []byte) bool
}

func newLine(x *Exchange, id uint64, peer string) *line {
	l := &line{x: x, id: id, peer: peer, answered: make(chan struct{}), born: time.Now()}
	l.ctx, l.cancel = context.WithCancel(x.ctx)
	return l
}

func (l *line) end() {
	l.ended.CompareAndSwap(nil, new(time.Now()))
	l.cancel()
}

func (l *line) hasAnswered() bool {
	select {
	case <-l.answered:
		return true
	default:
		return false
	}
}

// awaitAnswer gives up sooner than the line does, since nothing has been sent yet.
func (l *line) awaitAnswer(ctx context.Context) error {
	if l.hasAnswered() {
		return nil
	}
	select {
	case <-l.answered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
	case <-time.After(l.x.Silence/2 - time.Since(l.born)):
	}
	return ErrLost
}

func (l *line) silent() bool {
	return time.Since(l.born)-time.Duration(l.heard.Load()) > l.x.Silence
}

// send splits a long body, so that Proto.Actor's batches stay under gRPC's size
// limit, and a slow transfer is not taken for a silence.
func (l *line) send(kind kind, call uint64, body []byte) {
	l.sending.Lock()
	defer l.sending.Unlock()
	for more := true; more && l.ctx.Err() == nil; {
		size := min(len(body), chunkBytes)
		more = size < len(body)
		l.sent++
		f := frame{From: l.x.Address, Line: l.id, Seq: l.sent, Kind: kind, Call: call, More: more, Body: body[:size]}
		l.x.Send(l.peer, f.encode())
		body = body[size:]
	}
}

// receive reports whether the line can go on.
func (l *line) receive(f *frame) bool {
	l.received++
	if l.ctx.Err() != nil || f.Seq != l.received || l.silent() || len(l.partial)+len(f.Body) > maxBodyBytes {
		return false
	}
	l.heard.Store(int64(time.Since(l.born)))
	if f.Seq == 1 {
		close(l.answered)
	}
	body := f.Body
	if f.More || l.partial != nil {
		body = append(l.partial, body...)
	}
	if l.partial = nil; f.More {
		l.partial = body
		return true
	}
	switch f.Kind {
	case kindHello:
		l.send(kindPulse, 0, nil)
	case kindOpen:
		l.serve(f.Call, body)
	default:
		if call, open := l.calls.Load(f.Call); open {
			return call.(party).take(f.Kind, body)
		}
	}
	return true
}
