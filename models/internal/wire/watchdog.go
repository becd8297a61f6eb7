package wire

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// keepAliveFactor is how many silence limits keep-alives alone can cover.
	keepAliveFactor = 6
	// lastWords is the wait for the rest of a body whose outcome is known.
	lastWords = 500 * time.Millisecond
)

var errSilent = errors.New("the model sent nothing within the silence limit")

// watchdog cancels a request that has gone quiet. An event only notes the time:
// the one timer looks at that when it fires.
type watchdog struct {
	limit  time.Duration
	began  time.Time
	cancel context.CancelCauseFunc

	heard, advanced atomic.Int64 // as durations since began

	mu    sync.Mutex
	timer *time.Timer
	final bool
}

func (w *watchdog) start(limit time.Duration, cancel context.CancelCauseFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit, w.began, w.cancel = limit, time.Now(), cancel
	w.timer = time.AfterFunc(limit, w.check)
}

// alive notes a keep-alive.
func (w *watchdog) alive() { w.heard.Store(int64(time.Since(w.began))) }

// progress notes a piece of the reply.
func (w *watchdog) progress() { w.advanced.Store(int64(time.Since(w.began))) }

// hurry cancels the request soon, whatever else arrives.
func (w *watchdog) hurry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.final = true
	w.timer.Reset(lastWords)
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.final = true
	w.timer.Stop()
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Since(w.began)
	stalled := now - time.Duration(w.advanced.Load())
	quiet := min(stalled, now-time.Duration(w.heard.Load()))
	if w.final || quiet >= w.limit || stalled/keepAliveFactor >= w.limit {
		w.cancel(errSilent)
		return
	}
	w.timer.Reset(w.limit - quiet)
}
