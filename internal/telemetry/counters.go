package telemetry

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

// LatencyBounds are the upper bounds, in seconds, that the GenAI conventions
// advise for durations.
var LatencyBounds = [...]float64{0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92}

// Counters is one tenant's activity in this process.
type Counters struct {
	// The gauges. Actors add to them and take away again.
	Resident, WaitingForRoom, Running, Queued, WaitingForSlot atomic.Int64

	mu      sync.Mutex
	turns   map[messages.Code]int64
	calls   map[messages.Code]int64
	usage   messages.Usage
	latency [len(LatencyBounds) + 1]int64
	worked  time.Duration
}

// Totals is what has ended since the process started.
type Totals struct {
	// Turns and Calls count by error code, and successes under "".
	Turns, Calls map[messages.Code]int64
	Usage        messages.Usage
	// Latency counts turns by how long they ran, approvals left out.
	Latency []LatencyBucket
	// Worked is the sum of those times.
	Worked time.Duration
}

// LatencyBucket counts the turns that took at most UpTo, and more than the
// bucket before allows. The last bucket has no bound, and its UpTo is 0.
type LatencyBucket struct {
	UpTo  time.Duration
	Count int64
}

// Count adds a stored batch: its results, the turns that it ends, how long
// those that had begun ran, and its usage.
func (c *Counters) Count(records []messages.Record, worked []time.Duration, usage messages.Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turns == nil {
		c.turns, c.calls = map[messages.Code]int64{}, map[messages.Code]int64{}
	}
	for _, record := range records {
		switch fact := record.Fact.(type) {
		case messages.CallFinished:
			c.calls[codeOf(fact.Result.Error)]++
		case messages.TurnEnded:
			c.turns[codeOf(fact.Error)]++
		}
	}
	for _, duration := range worked {
		bucket, _ := slices.BinarySearch(LatencyBounds[:], duration.Seconds())
		c.latency[bucket]++
		c.worked += duration
	}
	c.usage = c.usage.Plus(usage)
}

// NewTotals returns totals of nothing.
func NewTotals() Totals {
	totals := Totals{
		Turns:   map[messages.Code]int64{},
		Calls:   map[messages.Code]int64{},
		Latency: make([]LatencyBucket, len(LatencyBounds)+1),
	}
	for i, bound := range LatencyBounds {
		totals.Latency[i].UpTo = time.Duration(bound * float64(time.Second)).Round(time.Millisecond)
	}
	return totals
}

// AddTo adds the counts to totals, which come from [NewTotals].
func (c *Counters) AddTo(totals *Totals) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for code, count := range c.turns {
		totals.Turns[code] += count
	}
	for code, count := range c.calls {
		totals.Calls[code] += count
	}
	for i, count := range c.latency {
		totals.Latency[i].Count += count
	}
	totals.Usage = totals.Usage.Plus(c.usage)
	totals.Worked += c.worked
}

func codeOf(failure *messages.Error) messages.Code {
	if failure == nil {
		return ""
	}
	return failure.Code
}
