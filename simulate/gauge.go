package simulate

import (
	"context"
	"runtime/metrics"
	"time"

	"github.com/agentruntime/agent-runtime/internal/cputime"
)

const (
	tick = 200 * time.Millisecond
	// maxSamples bounds the timeline. When it is full, every other sample goes.
	maxSamples = 300
)

// gauge watches the process during a run.
type gauge struct {
	*simulation
	began     time.Time
	cpuBefore time.Duration
	before    memoryUse
	peak      memoryUse

	timeline       []Sample
	ticksPerSample int
	sampled        Progress
}

// memoryUse is the bytes that Go holds from the system, and those of them that are
// stacks or were reachable at the last collection.
type memoryUse struct{ held, live int64 }

func readMemory() memoryUse {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return memoryUse{held: value(0) - value(1), live: value(2) + value(3)}
}

func (s *simulation) newGauge() *gauge {
	return &gauge{simulation: s, began: time.Now(), cpuBefore: cputime.Used(), before: readMemory(), ticksPerSample: 1}
}

func (g *gauge) watch(ctx context.Context) {
	for ticks := 1; sleep(ctx, tick) == nil; ticks++ {
		g.read(ticks%g.ticksPerSample == 0)
	}
}

func (g *gauge) read(keep bool) {
	memory, now := readMemory(), g.tally.progress()
	g.peak = memoryUse{held: max(g.peak.held, memory.held), live: max(g.peak.live, memory.live)}
	now.Elapsed, now.MemoryBytes = time.Since(g.began), memory.held
	if g.Duration > 0 {
		now.Done = min(float64(now.Elapsed)/float64(g.Duration), 1)
	} else {
		now.Done = float64(now.Turns) / float64(g.Sessions) / float64(g.Turns)
	}
	if keep {
		g.keep(now, memory)
	}
	if g.Progress != nil {
		g.Progress(now)
	}
}

func (g *gauge) keep(now Progress, memory memoryUse) {
	if len(g.timeline) == maxSamples {
		for i := range maxSamples / 2 {
			g.timeline[i] = g.timeline[2*i+1]
		}
		g.timeline, g.ticksPerSample = g.timeline[:maxSamples/2], 2*g.ticksPerSample
	}
	latency := g.tally.takeRecent()
	g.timeline = append(g.timeline, Sample{
		Seconds:        now.Elapsed.Seconds(),
		TurnsPerSecond: ratio(float64(now.Turns-g.sampled.Turns), (now.Elapsed - g.sampled.Elapsed).Seconds()),
		InFlight:       now.InFlight, P50: latency.P50, P99: latency.P99,
		MemoryBytes: memory.held, LiveBytes: memory.live,
	})
	g.sampled = now
}

// fill takes the last reading, after watch has returned.
func (g *gauge) fill(r *Report) {
	r.CPUSeconds = (cputime.Used() - g.cpuBefore).Seconds()
	g.read(true)
	r.Seconds, r.Timeline = g.sampled.Elapsed.Seconds(), g.timeline
	r.PeakMemoryBytes, r.PeakLiveBytes = g.peak.held, g.peak.live
	r.BytesPerSession = int64(ratio(float64(max(g.peak.held-g.before.held, 0)), float64(g.tally.active.peak.Load())))
}
