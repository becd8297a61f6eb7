package simulate

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

// Report is the outcome of a simulation. Figures of CPU and memory are the whole
// process's, and so include the simulated users, the model and the checks.
type Report struct {
	Settings Settings `json:"settings"`
	// Interrupted is set if the context ended first. Sessions that were then at work are not audited.
	Interrupted bool    `json:"interrupted"`
	Seconds     float64 `json:"seconds"`

	// Sessions, Turns and ToolCalls count those that ended, without sub-agents' own.
	Sessions            int64   `json:"sessions"`
	Turns               int64   `json:"turns"`
	ToolCalls           int64   `json:"tool_calls"`
	PeakConcurrentTurns int64   `json:"peak_concurrent_turns"`
	TurnsPerSecond      float64 `json:"turns_per_second"`

	// Latency runs from a message's planned start to its reply, and FirstText to
	// the first text of a streamed turn.
	Latency   Latency `json:"latency"`
	FirstText Latency `json:"first_text"`
	// RuntimeLatency is the part of a turn during which neither the model nor a tool
	// was at work, and RuntimeShare its fraction of the whole. Both leave out turns
	// with a message's fault, a restart or a sub-agent.
	RuntimeLatency Latency `json:"runtime_latency"`
	RuntimeShare   float64 `json:"runtime_share"`

	CPUSeconds       float64 `json:"cpu_seconds"`
	CPUMicrosPerTurn float64 `json:"cpu_us_per_turn"`
	// PeakMemoryBytes is the most that Go held from the system, garbage included.
	// BytesPerSession is its growth, divided by the most sessions that ran at once.
	PeakMemoryBytes int64 `json:"peak_memory_bytes"`
	BytesPerSession int64 `json:"bytes_per_session"`
	// PeakLiveBytes is the most that stacks and reachable values took. GOGC decides the rest.
	PeakLiveBytes int64 `json:"peak_live_bytes"`
	// IdleBytesPerSession is the live memory of each of [Config].Idle, with its two short messages.
	IdleBytesPerSession int64 `json:"idle_bytes_per_session,omitempty"`

	// Faults counts those that were caused.
	Faults map[Fault]int64 `json:"faults"`
	// TurnErrors and CallErrors count how turns and calls failed, and Retried the
	// requests that users had to repeat. None of them is a violation.
	TurnErrors map[messages.Code]int64 `json:"turn_errors"`
	CallErrors map[messages.Code]int64 `json:"call_errors"`
	Retried    map[messages.Code]int64 `json:"retried_requests"`

	// Violations is their number, and Checks has it for every check and invariant.
	Violations int64            `json:"violations"`
	Checks     map[string]int64 `json:"checks"`
	// Details describes the first 100, and the first of each check.
	Details []Violation `json:"violation_details"`
	// Timeline has up to 300 samples.
	Timeline []Sample `json:"timeline"`
}

// Settings repeats the [Config] of a run, with its defaults filled in.
type Settings struct {
	Sessions        int     `json:"sessions"`
	Turns           int     `json:"turns"`
	Rate            float64 `json:"rate,omitempty"`
	DurationSeconds float64 `json:"duration_seconds,omitempty"`
	Idle            int     `json:"idle,omitempty"`
	LatencyMillis   float64 `json:"latency_ms"`
	Faults          float64 `json:"faults"`
	Seed            uint64  `json:"seed"`
	Replay          int     `json:"replay,omitempty"`
	Wire            bool    `json:"wire"`
}

// Latency is the percentiles of Count times, in milliseconds, to within 1%.
type Latency struct {
	Count int64   `json:"count"`
	P50   float64 `json:"p50_ms"`
	P90   float64 `json:"p90_ms"`
	P99   float64 `json:"p99_ms"`
	P999  float64 `json:"p999_ms"`
	Max   float64 `json:"max_ms"`
}

// Sample is one point of a timeline. Its rate and percentiles cover the time since the one before.
type Sample struct {
	Seconds        float64 `json:"seconds"`
	TurnsPerSecond float64 `json:"turns_per_second"`
	InFlight       int64   `json:"turns_in_flight"`
	P50            float64 `json:"p50_ms"`
	P99            float64 `json:"p99_ms"`
	// MemoryBytes is what Go holds from the system. LiveBytes is the stacks, and the
	// heap that was reachable at the last collection.
	MemoryBytes int64 `json:"memory_bytes"`
	LiveBytes   int64 `json:"live_bytes"`
}

// Progress is how far a run has got.
type Progress struct {
	Elapsed time.Duration
	// Done goes from 0 to 1, by turns or, with a Duration, by time.
	Done float64
	// Turns and ToolCalls have ended, and InFlight turns have not.
	Turns, ToolCalls, InFlight int64
	Violations                 int64
	MemoryBytes                int64
}

// Violation is a broken guarantee or invariant.
type Violation struct {
	// Check is one of the Check constants, or an invariant's name.
	Check string `json:"check"`
	// Session is the id of the session or sub-agent, if it concerns one.
	Session string `json:"session,omitempty"`
	// Number is for [Config].Replay. It is 0 if it takes the whole run.
	Number int    `json:"number"`
	Detail string `json:"detail"`
	// Replay says how to play the same script again.
	Replay string `json:"replay"`
}

func (s *simulation) newReport() *Report {
	r := &Report{Checks: map[string]int64{}, Settings: Settings{
		Sessions: s.Sessions, Turns: s.Turns, Rate: s.Rate, DurationSeconds: s.Duration.Seconds(), Idle: s.Idle,
		LatencyMillis: float64(s.Latency) / float64(time.Millisecond), Faults: s.Faults, Seed: s.Seed, Replay: s.Replay, Wire: s.Wire,
	}}
	for _, check := range builtInChecks {
		r.Checks[check] = 0
	}
	for _, invariant := range s.Invariants {
		r.Checks[invariant.Name] = 0
	}
	return r
}

// Err returns nil if there was no violation, and otherwise describes the first.
func (r *Report) Err() error {
	if len(r.Details) == 0 {
		return nil
	}
	return fmt.Errorf("%s, starting with %s", count(r.Violations, "violation"), r.Details[0])
}

// WriteJSON writes the report as one indented object.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
