package actors

import (
	"runtime"
	"slices"
	"sync"
)

// crewPerCore leaves room for sessions that a slow logger or span exporter holds up.
const crewPerCore = 8

// crew runs session actors on a few of the dispatcher's goroutines. They never
// block, so more would add nothing but stacks: under overload, tens of thousands
// would line up at the in-memory store, and hold up the heartbeat behind them.
type crew struct {
	*dispatcher
	work func() // takeTasks, bound once

	mu      sync.Mutex // guards the queue, and no actor's state
	waiting []func()   // at most one for each actor
	taken   int
	vacant  int
}

func newCrew(from *dispatcher) *crew {
	c := &crew{dispatcher: from, vacant: crewPerCore * runtime.GOMAXPROCS(0)}
	c.work = c.takeTasks
	return c
}

// Schedule runs task after those that came before it have begun.
func (c *crew) Schedule(task func()) {
	c.mu.Lock()
	c.waiting = append(c.waiting, task)
	hire := c.vacant > 0
	if hire {
		c.vacant--
	}
	c.mu.Unlock()
	if hire {
		c.dispatcher.Schedule(c.work)
	}
}

func (c *crew) takeTasks() {
	for task := c.next(); task != nil; task = c.next() {
		task()
	}
}

// next returns nil, and gives up the caller's place, if no task waits.
func (c *crew) next() (task func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken == len(c.waiting) {
		c.vacant++
		return nil
	}
	task, c.waiting[c.taken] = c.waiting[c.taken], nil
	if c.taken++; c.taken > len(c.waiting)/2 {
		c.waiting, c.taken = slices.Delete(c.waiting, 0, c.taken), 0
	}
	return task
}
