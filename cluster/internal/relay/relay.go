// Package relay carries commands, and their events and replies, over Proto.Actor's
// messages. Those arrive in order, but any may be lost without notice, and
// nothing slows their sender.
//
// All calls from one node to another share a line. Its frames are numbered, and
// both ends pulse, so a loss shows as a gap or a silence. Either ends the line
// and every call on it with [ErrLost]. Nothing is sent twice here: that is the
// caller's decision.
//
// A command is sent only on a line that has answered, and is taken only from a
// line that was heard lately. So a node that wakes from a long pause does not
// act on the commands that piled up in its socket.
package relay

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/agentruntime/agent-runtime/actors"
)

// ErrLost means that contact broke off. The command may have been carried out.
var ErrLost = errors.New("the node does not answer")

// Config is what an [Exchange] works with.
type Config struct {
	// Address is where other nodes send their answers.
	Address string
	// Local serves other nodes' commands.
	Local actors.Router
	// Send passes a frame to the exchange at address, or loses it. It never waits.
	Send func(address string, frame []byte)
	// Reconnect is told of an address that has gone silent.
	Reconnect func(address string)
	// Silence ends a line. Pulses come four times as often.
	Silence time.Duration
	// Rest is how long calls fail at once after an address has failed to answer a greeting.
	Rest time.Duration
}

// Exchange is one node's end of all its lines. It is safe for concurrent use.
type Exchange struct {
	Config
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	lines   map[uint64]*line
	dialled map[string]*line // the latest to each address, until it has rested
}

// New starts an exchange, which runs until Close.
func New(config Config) *Exchange {
	x := &Exchange{Config: config, lines: map[uint64]*line{}, dialled: map[string]*line{}}
	x.ctx, x.stop = context.WithCancel(context.Background())
	x.running.Go(x.pulse)
	return x
}

// Close ends every line, and waits for the commands being served to return.
func (x *Exchange) Close() {
	x.mu.Lock()
	x.stop()
	x.mu.Unlock()
	x.running.Wait()
}

// Receive takes a frame from another exchange. It never waits, and must not be
// called concurrently. It returns an error for bytes that are no frame.
func (x *Exchange) Receive(data []byte) error {
	f, err := decodeFrame(data)
	if err != nil {
		return err
	}
	x.mu.Lock()
	l := x.lines[f.Line]
	if l == nil && f.Kind == kindHello {
		l = x.addLine(f.Line, f.From)
	}
	x.mu.Unlock()
	if l != nil && f.Kind != kindHangUp && l.receive(&f) {
		return nil
	}
	if l != nil {
		l.end()
	}
	if f.Kind != kindHangUp && x.ctx.Err() == nil {
		x.Send(f.From, (&frame{From: x.Address, Line: f.Line, Kind: kindHangUp}).encode())
	}
	return nil
}

// Disconnected ends the lines to and from an address, without waiting for their silence.
func (x *Exchange) Disconnected(address string) {
	for _, l := range x.allLines() {
		if l.peer == address {
			l.end()
		}
	}
}

// dial returns a line that may not have answered yet, or may have ended.
func (x *Exchange) dial(address string) *line {
	x.mu.Lock()
	l := x.dialled[address]
	fresh := l == nil || x.spent(l)
	if fresh {
		l = x.addLine(rand.Uint64(), address)
		x.dialled[address] = l
	}
	x.mu.Unlock()
	if fresh {
		l.send(kindHello, 0, nil)
	}
	return l
}

func (x *Exchange) spent(l *line) bool {
	ended := l.ended.Load()
	return ended != nil && (l.hasAnswered() || time.Since(*ended) >= x.Rest)
}

func (x *Exchange) addLine(id uint64, peer string) *line {
	l := newLine(x, id, peer)
	x.lines[id] = l
	return l
}

func (x *Exchange) allLines() []*line {
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.lines, func(_ uint64, l *line) bool { return l.ctx.Err() != nil })
	maps.DeleteFunc(x.dialled, func(_ string, l *line) bool { return x.spent(l) })
	return slices.Collect(maps.Values(x.lines))
}

func (x *Exchange) pulse() {
	ticker := time.NewTicker(x.Silence / 4)
	defer ticker.Stop()
	for {
		select {
		case <-x.ctx.Done():
			return
		case <-ticker.C:
		}
		for _, l := range x.allLines() {
			if l.silent() {
				l.end()
				x.Reconnect(l.peer)
			} else if l.hasAnswered() {
				l.send(kindPulse, 0, nil)
			}
		}
	}
}

// spawn runs serve, unless the exchange is closed.
func (x *Exchange) spawn(serve func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx.Err() == nil {
		x.running.Go(serve)
	}
}
