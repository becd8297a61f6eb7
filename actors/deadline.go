package actors

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// lazyDeadline is [context.WithDeadline] over a context that never ends, for a
// fraction of the cost until somebody asks for Done. The session has its own
// timer, so a tool that never waits needs none.
type lazyDeadline struct {
	values   context.Context
	deadline time.Time

	arm       sync.Once
	armed     atomic.Pointer[armedDeadline]
	cancelled atomic.Bool
}

type armedDeadline struct {
	context.Context
	cancel context.CancelFunc
}

func (l *lazyDeadline) Deadline() (time.Time, bool) { return l.deadline, true }

func (l *lazyDeadline) Done() <-chan struct{} { return l.real().Done() }

func (l *lazyDeadline) Err() error {
	if l.armed.Load() == nil && !l.cancelled.Load() && time.Until(l.deadline) > 0 {
		return nil
	}
	return l.real().Err()
}

// Value goes through the real context, so that its children need no goroutine to follow it.
func (l *lazyDeadline) Value(key any) any {
	if armed := l.armed.Load(); armed != nil {
		return armed.Value(key)
	}
	return l.values.Value(key)
}

func (l *lazyDeadline) cancel() {
	l.cancelled.Store(true)
	if armed := l.armed.Load(); armed != nil {
		armed.cancel()
	}
}

func (l *lazyDeadline) real() context.Context {
	l.arm.Do(func() {
		ctx, cancel := context.WithDeadline(l.values, l.deadline)
		l.armed.Store(&armedDeadline{ctx, cancel})
		if l.cancelled.Load() {
			cancel()
		}
	})
	return l.armed.Load()
}
