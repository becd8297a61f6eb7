package simulate

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentruntime/agent-runtime/actors"
)

// ledger is what the model and the tools saw of one session, for its audit to
// compare with what the runtime stored.
type ledger struct {
	number int // of the session, or 0 if no simulated user drives it

	mu sync.Mutex
	// step is the key of the latest model request, from which its calls draw their faults.
	step   uint64
	runs   []toolRun
	called chan struct{}
	// comeBack brings back a user who has left. recalled is for one who is about to.
	comeBack func()
	unasked  *time.Timer
	recalled bool
	// outside is the time during which the model or any tool was at work.
	outside time.Duration
	working int
	since   time.Time
}

// toolRun is one run of a tool's function.
type toolRun struct {
	callID string
	// again repeats what it did to the state. It is nil unless that is harmless.
	again func(context.Context) error
}

// ledgerOf keeps a sub-agent's ledger for its parent's audit. A session that a
// real tool made is never audited, so its ledger is not kept.
func (s *simulation) ledgerOf(session string) *ledger {
	found, ok := s.ledgers.Load(session)
	if !ok {
		found = new(ledger)
		if strings.HasPrefix(session, actors.ChildPrefix) {
			found, _ = s.ledgers.LoadOrStore(session, found)
		}
	}
	return found.(*ledger)
}

func (l *ledger) beginRequest(step uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.step = step
	l.begin()
}

func (l *ledger) beginCall() (step uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.begin()
	if l.called != nil {
		close(l.called)
		l.called = nil
	}
	return l.step
}

// nextCall returns a channel that is closed when a tool next begins.
func (l *ledger) nextCall() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.called = make(chan struct{})
	return l.called
}

func (l *ledger) begin() {
	if l.working++; l.working == 1 {
		l.since = time.Now()
	}
}

func (l *ledger) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.working--; l.working == 0 {
		l.outside += time.Since(l.since)
	}
}

// expectRecall forgets earlier recalls. Call it before whatever could cause the next.
func (l *ledger) expectRecall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recalled = false
}

// awaitRecall runs then on a new goroutine, after a recall or else the longest wait.
func (l *ledger) awaitRecall(longest time.Duration, then func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recalled {
		go then()
		return
	}
	l.comeBack, l.unasked = then, time.AfterFunc(longest, then)
}

func (l *ledger) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Not Reset(0): bringing a timer forward makes Go scan all of its timers.
	if l.unasked != nil && l.unasked.Stop() {
		go l.comeBack()
	}
	l.comeBack, l.unasked, l.recalled = nil, nil, true
}

func (l *ledger) ran(run toolRun) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = append(l.runs, run)
}

func (l *ledger) runsSoFar() []toolRun {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.runs)
}

func (l *ledger) timeOutside() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.working > 0 {
		return l.outside + time.Since(l.since)
	}
	return l.outside
}
