package actors

import (
	"container/list"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// The directory's messages, besides *request from callers.
type (
	// senderLeft is from a caller that has stopped waiting for its request.
	senderLeft struct{ request *request }
	// sessionIdle is from a session with nothing to do. It says how many messages
	// from the directory it has seen, and the fence of the lease that it holds.
	sessionIdle struct {
		entry *entry
		seen  uint32
		fence int64
	}
	// leaseDropped is from a session that has given up its lease.
	leaseDropped struct{ lease stores.Lease }
	// leasesReleased is from the goroutine that released them, or failed to.
	leasesReleased struct{ failed []stores.Lease }
	// sweep is from the upkeep timer.
	sweep struct{}
	// drain is from Close. done is closed once no session is busy.
	drain struct{ done chan struct{} }
	// haltAll is from Close, when its time is up. stopped gets the number of busy sessions.
	haltAll struct{ stopped chan<- int }
)

// directory starts and stops session actors. Spawning them in one place avoids
// a race in Proto.Actor's named spawns. Messages queued behind a stop vanish,
// so it stops only a session that has seen everything that was sent to it.
type directory struct {
	sys   *System
	self  *actor.PID
	props *actor.Props

	entries  map[messages.SessionID]*entry
	resident int
	idle     list.List // of *entry, longest idle first
	noRoom   list.List // of *entry without an actor, in arrival order
	parked   int       // requests in those entries

	unreleased []stores.Lease
	releasing  bool
	doubted    int64 // the owner's, as of the last sweep

	draining, halted bool
	drained          chan struct{}
}

// entry belongs to the directory. Its session reads only id and counters.
type entry struct {
	id       messages.SessionID
	counters *telemetry.Counters

	pid       *actor.PID
	sent      uint32
	fence     int64
	idleSince time.Duration // since the system began
	idleAt    *list.Element
	parked    []*request
}

func newDirectory(sys *System) *directory {
	return &directory{
		sys:     sys,
		entries: map[messages.SessionID]*entry{},
		props:   props(newCrew(sys.dispatcher), func() actor.Actor { return &session{sys: sys} }),
	}
}

// Receive implements [actor.Actor].
func (d *directory) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		d.self = ctx.Self()
	case *request:
		d.requested(message)
	case senderLeft:
		d.senderLeft(message)
	case sessionIdle:
		d.sessionIdle(message)
	case leaseDropped:
		d.unreleased = append(d.unreleased, message.lease)
	case leasesReleased:
		d.releasing, d.unreleased = false, append(d.unreleased, message.failed...)
		if message.failed != nil {
			return // the next sweep tries again
		}
	case sweep:
		d.reportLapse()
		d.evictIdleFor(d.sys.Limits.IdleTime)
	case drain:
		d.draining, d.drained = true, message.done
	case haltAll:
		message.stopped <- d.haltAll()
	}
	d.admitParked()
	d.finishDraining()
	d.releaseLeases()
}

func (d *directory) requested(r *request) {
	// Running turns may still need their sub-agents, and cancels only help.
	if d.halted || d.draining && (d.drained == nil || len(r.Waiting) == 0 && r.Op != messages.OpCancel) {
		r.finish(ErrClosed)
		return
	}
	e := d.entries[r.Session]
	if e != nil && e.pid != nil {
		d.forward(e, r)
		return
	}
	child := strings.HasPrefix(r.Session.ID, ChildPrefix)
	if d.parked >= d.sys.Limits.WaitingCommands && !child {
		r.finish(messages.Errorf(messages.CodeQueueFull, "all %d resident sessions are busy, and the limit of %d waiting commands is reached",
			d.sys.Limits.ResidentSessions, d.sys.Limits.WaitingCommands))
		return
	}
	if e == nil {
		e = &entry{id: r.Session, counters: d.sys.countersOf(r.Session.Tenant)}
		d.entries[e.id] = e
		if d.noRoom.Len() == 0 && d.makeRoom() || child {
			d.start(e)
			d.forward(e, r)
			return
		}
		d.noRoom.PushBack(e)
	}
	e.parked = append(e.parked, r)
	d.countParked(e, 1)
}

func (d *directory) senderLeft(message senderLeft) {
	r := message.request
	switch e := d.entries[r.Session]; {
	case e == nil:
	case e.pid != nil:
		d.tell(e, message)
	case slices.Contains(e.parked, r):
		e.parked = slices.DeleteFunc(e.parked, func(other *request) bool { return other == r })
		d.countParked(e, -1)
		r.finish(context.Canceled)
	}
}

func (d *directory) sessionIdle(message sessionIdle) {
	e := message.entry
	switch {
	case message.seen != e.sent || e.idleAt != nil || e.pid == nil:
	case message.fence == 0: // deleted, or never loaded
		d.evict(e)
	default:
		e.fence, e.idleSince, e.idleAt = message.fence, time.Since(d.sys.owner.born), d.idle.PushBack(e)
	}
}

func (d *directory) start(e *entry) {
	e.pid = d.sys.spawn(d.props)
	d.resident++
	e.counters.Resident.Add(1)
}

func (d *directory) forward(e *entry, r *request) {
	r.entry = e
	d.tell(e, r)
}

func (d *directory) tell(e *entry, message any) {
	if e.idleAt != nil {
		d.idle.Remove(e.idleAt)
		e.idleAt = nil
	}
	e.sent++
	d.sys.send(e.pid, message)
}

func (d *directory) countParked(e *entry, change int) {
	d.parked += change
	e.counters.WaitingForRoom.Add(int64(change))
}

func (d *directory) admitParked() {
	for d.noRoom.Len() > 0 && (d.halted || d.makeRoom()) {
		e := d.noRoom.Remove(d.noRoom.Front()).(*entry)
		parked := e.parked
		e.parked = nil
		d.countParked(e, -len(parked))
		if d.halted || len(parked) == 0 {
			delete(d.entries, e.id)
			for _, r := range parked {
				r.finish(ErrClosed)
			}
			continue
		}
		d.start(e)
		for _, r := range parked {
			d.forward(e, r)
		}
	}
}

func (d *directory) makeRoom() bool {
	for d.resident >= d.sys.Limits.ResidentSessions && d.idle.Len() > 0 {
		d.evictOldest()
	}
	return d.resident < d.sys.Limits.ResidentSessions
}

func (d *directory) evictIdleFor(limit time.Duration) {
	now := time.Since(d.sys.owner.born)
	for d.idle.Len() > 0 && now-d.idle.Front().Value.(*entry).idleSince >= limit {
		d.evictOldest()
	}
}

// evictOldest need not wait for the release: a new lease has a higher fence.
func (d *directory) evictOldest() {
	e := d.idle.Remove(d.idle.Front()).(*entry)
	d.unreleased = append(d.unreleased, d.sys.owner.lease(e.id, e.fence))
	d.evict(e)
}

func (d *directory) evict(e *entry) {
	delete(d.entries, e.id)
	d.resident--
	e.counters.Resident.Add(-1)
	d.sys.dismiss(e.pid)
	e.pid = nil
}

func (d *directory) releaseLeases() {
	if d.releasing || len(d.unreleased) == 0 || d.sys.ctx.Err() != nil {
		return
	}
	count := min(len(d.unreleased), upkeepPage)
	leases := d.unreleased[:count:count]
	d.releasing, d.unreleased = true, d.unreleased[count:]
	d.sys.dispatcher.Schedule(func() {
		var outcome leasesReleased
		if d.sys.withStore(func(ctx context.Context) error { return d.sys.Store.Release(ctx, leases) }) != nil {
			outcome.failed = leases
		}
		d.sys.send(d.self, outcome)
	})
}

// reportLapse has the busy sessions check their leases, so that a call which
// another process has given up for lost does not run on here.
func (d *directory) reportLapse() {
	doubted := d.sys.owner.doubted.Load()
	if doubted == d.doubted {
		return
	}
	d.doubted = doubted
	for _, e := range d.entries {
		if e.pid != nil && e.idleAt == nil {
			d.tell(e, leaseLapsed{})
		}
	}
}

func (d *directory) haltAll() (busy int) {
	d.halted = true
	for _, e := range d.entries {
		if e.pid != nil && e.idleAt == nil {
			d.tell(e, halt{})
			busy++
		}
	}
	return busy
}

func (d *directory) finishDraining() {
	switch {
	case d.drained == nil:
	case d.resident == d.idle.Len():
		close(d.drained)
		d.drained = nil
	default:
		d.evictIdleFor(0) // so that other processes need not wait for the busy ones
	}
}
