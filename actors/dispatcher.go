package actors

import (
	"runtime"
	"sync/atomic"
)

const maxParked = 256

// dispatcher wakes actors on parked goroutines, whose stacks have already
// grown: Proto.Actor's own starts a new one each time, at ten times the cost.
// It never queues, since tool actors block; a [crew] does so for sessions.
type dispatcher struct {
	tasks   chan func()
	parked  atomic.Int32
	alive   atomic.Int64
	stopped atomic.Bool
}

func newDispatcher() *dispatcher { return &dispatcher{tasks: make(chan func())} }

// Schedule runs task on another goroutine.
func (d *dispatcher) Schedule(task func()) {
	select {
	case d.tasks <- task:
	default:
		d.alive.Add(1)
		go d.work(task)
	}
}

// Throughput is how many messages an actor takes before it yields.
func (d *dispatcher) Throughput() int { return 300 }

func (d *dispatcher) work(task func()) {
	defer d.alive.Add(-1)
	for task != nil {
		task()
		task = nil
		if d.parked.Add(1) <= maxParked && !d.stopped.Load() {
			task = <-d.tasks
		}
		d.parked.Add(-1)
	}
}

// trim ends the parked goroutines, so that a quiet runtime holds none.
func (d *dispatcher) trim() {
	for range d.parked.Load() {
		select {
		case d.tasks <- nil:
		default:
		}
	}
}

// stop ends all parking. Later tasks still run, each on a goroutine of its own.
func (d *dispatcher) stop() {
	d.stopped.Store(true)
	for d.parked.Load() > 0 {
		d.trim()
		runtime.Gosched()
	}
}
