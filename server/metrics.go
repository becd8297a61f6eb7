package server

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/agentruntime/agent-runtime/messages"
)

// stats is one tenant's activity in this process. Totals count from its start.
type stats struct {
	At               time.Time `json:"at"`
	ResidentSessions int64     `json:"resident_sessions"`
	RunningTurns     int64     `json:"running_turns"`
	RunningCalls     int64     `json:"running_calls"`
	QueuedMessages   int64     `json:"queued_messages"`
	WaitingForRoom   int64     `json:"waiting_for_room"`
	WaitingForSlot   int64     `json:"waiting_for_slot"`

	Turns         map[string]int64 `json:"turns" jsonschema_description:"Ended turns by outcome: ok, or an error code."`
	Calls         map[string]int64 `json:"calls" jsonschema_description:"Ended calls by outcome: ok, or an error code."`
	Usage         messages.Usage   `json:"usage"`
	Latency       []latencyBucket  `json:"latency" jsonschema_description:"Turns by how long they ran, approvals left out."`
	WorkedSeconds float64          `json:"worked_seconds" jsonschema_description:"The sum of those times."`
}

type latencyBucket struct {
	UpToSeconds float64 `json:"up_to_seconds,omitempty" jsonschema_description:"The last bucket has no bound."`
	Count       int64   `json:"count" jsonschema_description:"The turns in this bucket alone."`
}

func readStats(x *exchange, _ none) (stats, error) {
	now, err := x.tenant().Stats(x.r.Context())
	read := stats{
		At: time.Now().UTC(), ResidentSessions: now.ResidentSessions, RunningTurns: now.RunningTurns,
		RunningCalls: int64(len(now.RunningCalls)), QueuedMessages: now.QueuedMessages,
		WaitingForRoom: now.WaitingForRoom, WaitingForSlot: now.WaitingForSlot,
		Turns: byOutcome(now.Turns), Calls: byOutcome(now.Calls), Usage: now.Usage, WorkedSeconds: now.Worked.Seconds(),
	}
	for _, bucket := range now.Latency {
		read.Latency = append(read.Latency, latencyBucket{UpToSeconds: bucket.UpTo.Seconds(), Count: bucket.Count})
	}
	return read, err
}

func byOutcome(counts map[messages.Code]int64) map[string]int64 {
	outcomes := map[string]int64{"ok": 0}
	for code, count := range counts {
		outcomes[cmp.Or(string(code), "ok")] += count
	}
	return outcomes
}

// serveMetrics makes a registry for each request, which thus holds one tenant's numbers only.
func serveMetrics(x *exchange) error {
	now, err := readStats(x, none{})
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	if err := registry.Register(prometheus.CollectorFunc(now.collect)); err != nil {
		return err
	}
	x.limitWrite()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(x.w, x.r)
	return nil
}

func (s stats) collect(out chan<- prometheus.Metric) {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("agent_runtime_"+name, help, labels, nil)
	}
	gauge := func(name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, float64(value))
	}
	counters := func(name, help, label string, values map[string]int64) {
		for key, value := range values {
			metric, err := prometheus.NewConstMetric(describe(name, help, label), prometheus.CounterValue, float64(value), key)
			if err == nil { // a tool can choose a code that is no valid label
				out <- metric
			}
		}
	}
	gauge("resident_sessions", "Sessions in memory.", s.ResidentSessions)
	gauge("running_turns", "Turns at work.", s.RunningTurns)
	gauge("running_calls", "Tool functions that have not returned.", s.RunningCalls)
	gauge("queued_messages", "Messages that wait behind a running turn.", s.QueuedMessages)
	gauge("commands_waiting_for_room", "Commands held up by the limit on resident sessions.", s.WaitingForRoom)
	gauge("calls_waiting_for_slot", "Calls held up by their tool's limit on concurrency.", s.WaitingForSlot)
	counters("turns_total", "Ended turns, by ok or error code.", "outcome", s.Turns)
	counters("calls_total", "Ended tool calls, by ok or error code.", "outcome", s.Calls)
	counters("tokens_total", "Tokens used. Cached is part of input, and reasoning part of output.", "kind", map[string]int64{
		"input": s.Usage.Input, "cached": s.Usage.Cached, "output": s.Usage.Output, "reasoning": s.Usage.Reasoning,
	})

	var count uint64
	cumulative := map[float64]uint64{}
	for _, bucket := range s.Latency {
		if count += uint64(bucket.Count); bucket.UpToSeconds > 0 {
			cumulative[bucket.UpToSeconds] = count
		}
	}
	duration := describe("turn_duration_seconds", "How long turns ran, approvals left out.")
	out <- prometheus.MustNewConstHistogram(duration, count, s.WorkedSeconds, cumulative)
}
