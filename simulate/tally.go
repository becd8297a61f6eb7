package simulate

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

// maxListed bounds the violations that a report describes. It counts them all.
const maxListed = 100

// tally collects what happens during a run, in a fixed amount of memory.
type tally struct {
	active, inFlight level // sessions and turns
	sessions         atomic.Int64

	mu                               sync.Mutex
	turns, calls, violations         int64
	whole, firstText, own, recent    histogram
	ownSum, wholeSum                 time.Duration // of the turns whose own share is known
	turnErrors, callErrors, refusals map[messages.Code]int64
	faults                           map[Fault]int64
	byCheck                          map[string]int64
	listed                           []Violation
}

// turnTimes are how long a turn took, until its first text if that was seen, and in the runtime itself.
type turnTimes struct {
	whole, firstText, own time.Duration
	ownKnown              bool
}

func newTally() *tally {
	return &tally{
		whole: newHistogram(), firstText: newHistogram(), own: newHistogram(), recent: newHistogram(),
		turnErrors: map[messages.Code]int64{}, callErrors: map[messages.Code]int64{}, refusals: map[messages.Code]int64{},
		faults: map[Fault]int64{}, byCheck: map[string]int64{}, listed: []Violation{},
	}
}

func (t *tally) ended(reply *runtime.Reply, times turnTimes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.turns++
	t.calls += int64(len(reply.Calls))
	t.whole.add(times.whole)
	t.recent.add(times.whole)
	if times.firstText > 0 {
		t.firstText.add(times.firstText)
	}
	if times.ownKnown {
		t.own.add(times.own)
		t.ownSum, t.wholeSum = t.ownSum+times.own, t.wholeSum+times.whole
	}
	if reply.Error != nil {
		t.turnErrors[reply.Error.Code]++
	}
	for i := range reply.Calls {
		if failure := reply.Calls[i].Error; failure != nil {
			t.callErrors[failure.Code]++
		}
	}
}

func (t *tally) refused(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusals[messages.AsError(err, messages.CodeFailed).Code]++
}

func (t *tally) caused(fault Fault) {
	if fault != "" {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.faults[fault]++
	}
}

func (t *tally) violated(violation Violation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.violations++
	// The first of each kind is listed, however many of another came before it.
	if t.byCheck[violation.Check]++; len(t.listed) < maxListed || t.byCheck[violation.Check] == 1 {
		t.listed = append(t.listed, violation)
	}
}

func (t *tally) progress() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Progress{Turns: t.turns, ToolCalls: t.calls, InFlight: t.inFlight.now.Load(), Violations: t.violations}
}

// takeRecent returns the latency of the turns since it was last called.
func (t *tally) takeRecent() Latency {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.recent.Reset()
	return t.recent.latency()
}

func (t *tally) fill(r *Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r.Sessions, r.Turns, r.ToolCalls = t.sessions.Load(), t.turns, t.calls
	r.PeakConcurrentTurns = t.inFlight.peak.Load()
	r.TurnsPerSecond = ratio(float64(t.turns), r.Seconds)
	r.CPUMicrosPerTurn = ratio(r.CPUSeconds*1e6, float64(t.turns))
	r.Latency, r.FirstText, r.RuntimeLatency = t.whole.latency(), t.firstText.latency(), t.own.latency()
	r.RuntimeShare = ratio(t.ownSum.Seconds(), t.wholeSum.Seconds())
	r.TurnErrors, r.CallErrors, r.Retried = maps.Clone(t.turnErrors), maps.Clone(t.callErrors), maps.Clone(t.refusals)
	r.Faults = maps.Clone(t.faults)
	r.Violations, r.Details = t.violations, append([]Violation{}, t.listed...)
	maps.Copy(r.Checks, t.byCheck)
}

// ratio gives 0 in place of what JSON cannot hold.
func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

// level is a count that remembers its highest value.
type level struct{ now, peak atomic.Int64 }

func (l *level) add(change int64) (now int64) {
	now = l.now.Add(change)
	for peak := l.peak.Load(); now > peak && !l.peak.CompareAndSwap(peak, now); {
		peak = l.peak.Load()
	}
	return now
}

// histogram holds microseconds, up to a day, to within 1%.
type histogram struct{ *hdrhistogram.Histogram }

const longestTime = 24 * time.Hour

func newHistogram() histogram { return histogram{hdrhistogram.New(1, longestTime.Microseconds(), 2)} }

func (h histogram) add(took time.Duration) {
	_ = h.RecordValue(min(took, longestTime).Microseconds()) // it is in range
}

func (h histogram) latency() Latency {
	at := func(percentile float64) float64 { return float64(h.ValueAtPercentile(percentile)) / 1000 }
	return Latency{Count: h.TotalCount(), P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: float64(h.Max()) / 1000}
}
