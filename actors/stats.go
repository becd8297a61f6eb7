package actors

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/messages"
)

// Stats is what one process is doing now, and has done since it started.
type Stats struct {
	// ResidentSessions are in memory, and RunningTurns of them are at work.
	ResidentSessions, RunningTurns int64
	// QueuedMessages wait behind a running turn.
	QueuedMessages int64
	// WaitingForRoom counts commands held up by the limit on resident sessions,
	// and WaitingForSlot calls held up by MaxConcurrent.
	WaitingForRoom, WaitingForSlot int64
	// RunningCalls has the oldest first.
	RunningCalls []RunningCall
	Totals
}

// Totals counts what has ended: Turns and Calls by error code, with successes
// under ""; Usage; and the turns' Latency, whose sum is Worked.
type Totals = telemetry.Totals

// RunningCall is a tool function that has not returned.
type RunningCall struct {
	Session messages.SessionID
	Tool    string
	ID      string
	Running time.Duration
	// Overdue is set if it has outlived its timeout or its turn.
	Overdue bool
}

// Stats reports on one tenant or all. It asks no actor, so it works under any load.
func (s *System) Stats(scope Scope) Stats {
	stats := Stats{Totals: telemetry.NewTotals()}
	for tenant, value := range s.counters.Range {
		if counters := value.(*telemetry.Counters); scope.All || tenant == scope.Tenant {
			stats.ResidentSessions += counters.Resident.Load()
			stats.RunningTurns += counters.Running.Load()
			stats.QueuedMessages += counters.Queued.Load()
			stats.WaitingForRoom += counters.WaitingForRoom.Load()
			stats.WaitingForSlot += counters.WaitingForSlot.Load()
			counters.AddTo(&stats.Totals)
		}
	}
	for key := range s.toolActors.all.Range {
		job := key.(*toolActor).current.Load()
		if job != nil && (scope.All || job.call.Session.Tenant == scope.Tenant) {
			stats.RunningCalls = append(stats.RunningCalls, RunningCall{
				Session: job.call.Session,
				Tool:    job.call.Tool,
				ID:      job.call.ID,
				Running: time.Since(job.began),
				Overdue: job.call.Err() != nil,
			})
		}
	}
	slices.SortFunc(stats.RunningCalls, func(a, b RunningCall) int { return cmp.Compare(b.Running, a.Running) })
	return stats
}

func (s *System) countersOf(tenant string) *telemetry.Counters {
	counters, found := s.counters.Load(tenant)
	if !found {
		counters, _ = s.counters.LoadOrStore(tenant, new(telemetry.Counters))
	}
	return counters.(*telemetry.Counters)
}
