package wire

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/models"
)

// Rates are in requests a second.
const (
	restartRate = 10
	lowestRate  = 2
	// calmAfter is how long after a pause the throttle lets go.
	calmAfter = time.Minute
)

// throttle slows every caller of a model after a 429. Nobody starts until the
// pause is over. Then requests start one by one, at a rate that grows with each
// one accepted and halves with each new pause.
type throttle struct {
	engaged atomic.Bool
	turn    chan struct{} // held by the caller that starts next

	mu      sync.Mutex
	until   time.Time
	started time.Time
	rate    float64
	cause   models.Error
}

func newThrottle() *throttle { return &throttle{turn: make(chan struct{}, 1)} }

// wait returns when the caller may start, or with the latest 429 after maxWait.
func (t *throttle) wait(ctx context.Context) error {
	if !t.engaged.Load() {
		return ctx.Err()
	}
	patience, cancel := context.WithTimeout(ctx, maxWait+time.Second)
	defer cancel()
	if t.queue(patience) || ctx.Err() != nil {
		return ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return new(t.cause)
}

func (t *throttle) queue(ctx context.Context) (started bool) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return false
	}
	for delay := t.start(); delay > 0; delay = t.start() {
		if sleep(ctx, delay) != nil {
			return false
		}
	}
	return true
}

// start counts a request as started, or says how long it must still wait.
func (t *throttle) start() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Sub(t.until) > calmAfter {
		t.engaged.Store(false)
		return 0
	}
	gap := time.Duration(float64(time.Second) / t.rate).Truncate(time.Millisecond)
	delay := max(t.until.Sub(now), t.started.Add(gap).Sub(now))
	if delay <= 0 {
		t.started = now
	}
	return delay
}

func (t *throttle) pause(delay time.Duration, cause *models.Error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Sub(t.until) > calmAfter {
		t.rate = restartRate
	} else if now.After(t.until) { // the 429s of requests that were in flight together count once
		t.rate = max(t.rate/2, lowestRate)
	}
	if until := now.Add(delay); until.After(t.until) {
		t.until = until
	}
	t.cause = *cause
	t.engaged.Store(true)
}

func (t *throttle) accepted() {
	if !t.engaged.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !time.Now().Before(t.until) {
		t.rate++
	}
}
