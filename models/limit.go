package models

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentruntime/agent-runtime/messages"
)

// Limits are the settings of [Limit].
type Limits struct {
	// Concurrent is how many requests may run at once. The default is any number.
	Concurrent int
	// PerMinute is how many may start in a minute, evenly spaced. The default is any number.
	PerMinute int
	// Burst is how many may start together after a lull, within PerMinute. The default is 1.
	Burst int
	// Queue is how many may wait, over all tenants. The default is 65,536.
	Queue int
}

const defaultQueue = 1 << 16

// Limit returns a model that keeps to the limits. Tenants with waiting requests
// take turns, and each tenant's requests start in the order they came.
//
// When the queue is full, the newest request of the tenant with the most waiting
// fails with [messages.CodeQueueFull]. Retries inside model hold their place,
// and do not count towards the rate.
func Limit(model Model, limits Limits) Model {
	l := &limited{model: model, limits: limits, tenants: map[string]*tenantQueue{}}
	l.limits.Queue = cmp.Or(limits.Queue, defaultQueue)
	if limits.PerMinute > 0 {
		l.rate = rate.NewLimiter(rate.Limit(limits.PerMinute)/60, max(limits.Burst, 1))
	}
	if min(limits.Concurrent, limits.PerMinute, limits.Burst, limits.Queue) < 0 {
		l.err = messages.Errorf(messages.CodeInvalidRequest, "model limits: want no negative numbers, got %+v", limits)
	}
	return l
}

type limited struct {
	model  Model
	limits Limits
	rate   *rate.Limiter
	err    error

	mu      sync.Mutex
	running int
	waiting int
	tenants map[string]*tenantQueue // only those with waiters
	turns   list.List               // of *tenantQueue; the front one is next
	timer   *time.Timer             // set while the rate holds up a waiter
}

type tenantQueue struct {
	name    string
	waiters list.List // of *waiter
	turn    *list.Element
}

type waiter struct {
	verdict chan error // nil means start
	queue   *tenantQueue
	place   *list.Element // nil once it has left the queue
}

func (l *limited) Name() (provider, model string) { return NameOf(l.model) }

func (l *limited) CloseIdleConnections() { CloseIdleConnections(l.model) }

func (l *limited) Generate(ctx context.Context, request *Request) (*Response, error) {
	if err := cmp.Or(l.err, ctx.Err()); err != nil {
		return nil, err
	}
	if w := l.enter(request.Session.Tenant); w != nil {
		select {
		case err := <-w.verdict:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
			l.abandon(w)
			return nil, ctx.Err()
		}
	}
	defer l.leave()
	return l.model.Generate(ctx, request)
}

// enter returns nil if the request may start at once.
func (l *limited) enter(tenant string) *waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == 0 && l.admit() {
		return nil
	}
	queue := l.tenants[tenant]
	if queue == nil {
		queue = &tenantQueue{name: tenant}
		queue.turn, l.tenants[tenant] = l.turns.PushBack(queue), queue
	}
	w := &waiter{verdict: make(chan error, 1), queue: queue}
	w.place = queue.waiters.PushBack(w)
	if l.waiting++; l.waiting > l.limits.Queue {
		l.shed(queue)
	}
	l.dispatch()
	return w
}

// shed refuses the newest waiter of the longest queue, or of this one in a tie.
func (l *limited) shed(longest *tenantQueue) {
	for _, queue := range l.tenants {
		if queue.waiters.Len() > longest.waiters.Len() {
			longest = queue
		}
	}
	l.decide(longest.waiters.Back().Value.(*waiter), messages.Errorf(messages.CodeQueueFull,
		"the model's queue is at its limit of %d waiting requests", l.limits.Queue))
}

func (l *limited) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.dispatch()
}

// abandon takes a waiter out, and gives back its slot if it had just got one.
func (l *limited) abandon(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.place != nil {
		l.decide(w, nil)
	} else if <-w.verdict == nil {
		l.running--
	}
	l.dispatch()
}

// dispatch starts as many waiters as the limits allow.
func (l *limited) dispatch() {
	for l.waiting > 0 && l.admit() {
		queue := l.turns.Front().Value.(*tenantQueue)
		l.turns.MoveToBack(queue.turn)
		l.decide(queue.waiters.Front().Value.(*waiter), nil)
	}
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	if l.waiting > 0 && l.hasSlot() {
		wait := (1 - l.rate.Tokens()) / float64(l.rate.Limit()) * float64(time.Second)
		l.timer = time.AfterFunc(time.Duration(wait)+time.Nanosecond, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.dispatch()
		})
	}
}

func (l *limited) hasSlot() bool { return l.limits.Concurrent == 0 || l.running < l.limits.Concurrent }

func (l *limited) admit() bool {
	if !l.hasSlot() || l.rate != nil && !l.rate.Allow() {
		return false
	}
	l.running++
	return true
}

func (l *limited) decide(w *waiter, verdict error) {
	w.queue.waiters.Remove(w.place)
	w.place = nil
	l.waiting--
	if w.queue.waiters.Len() == 0 {
		l.turns.Remove(w.queue.turn)
		delete(l.tenants, w.queue.name)
	}
	w.verdict <- verdict
}
