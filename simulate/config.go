package simulate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

// The defaults of a [Config].
const (
	DefaultSessions = 1000
	DefaultTurns    = 3
)

const (
	// maxSessions bounds the sessions at work at once. With a rate, later arrivals
	// wait, and their latency shows it.
	maxSessions = 1_000_000
	maxRate     = 100_000
	maxIdle     = 100_000_000
	maxTurns    = 100_000
	maxLatency  = time.Hour
)

// Config describes a simulation. The zero value runs the built-in workload
// without latency or faults.
type Config struct {
	// Agents are the agents under test, and the first takes the sessions. Their
	// models are never called, and may be nil. Without Agents there is one that
	// uses all the tools. Without Tools and Sources too, those are the built-in workload's.
	Agents []runtime.Agent
	// Tools are faked unless Real or Pure names them. A fake keeps the tool's whole
	// Spec, with its Check and approval rule, and uses state keys that start with "simulate.".
	Tools []tools.Tool
	// Sources returns new sources of tools for each start of the runtime. Their
	// tools are faked like the others.
	Sources func() ([]tools.Source, error)
	// Real names the tools that run for real, with '*' as a wildcard.
	Real []string
	// Pure names tools that run for real, and that depend on and change nothing but
	// session state. The check of ordered state runs their calls a second time.
	Pure []string
	// Arguments has, by tool, the JSON objects that the model picks from. For any
	// other tool it makes them up from the schema.
	Arguments map[string][]json.RawMessage
	// Options apply at each start of the runtime. A store, link or expiry among
	// them is ignored. Nothing is logged unless they set a logger.
	Options []runtime.Option
	// Limits are the runtime's. With Faults, LeaseTime defaults to 300 ms.
	Limits runtime.Limits
	// Store opens a throwaway store, which discard removes after the run. The
	// default is in memory.
	Store func(ctx context.Context) (store stores.Store, discard func() error, err error)

	// Sessions is how many run at once, or with Rate how many arrive. The default is 1,000.
	Sessions int
	// Turns is how many messages each session sends. The default is 3.
	Turns int
	// Rate, if set, starts that many sessions a second, however the earlier ones fare.
	Rate float64
	// Duration, if set, keeps new sessions coming for that long: at Rate, or else
	// in place of each one that ends. Running turns are then left to finish.
	Duration time.Duration
	// Idle is how many more sessions are stored beforehand and left alone.
	Idle int
	// Latency is the mean length of a model request. A faked call takes a tenth of it.
	Latency time.Duration
	// Faults is the chance, from 0 to 1, of a [Fault] at each message, model request and call.
	Faults float64
	// Seed fixes each session's script. It cannot fix how goroutines interleave.
	Seed uint64
	// Replay, if set, runs only the session with this number, as a [Violation] gives it.
	Replay int
	// Wire sends model requests through models/openai to an [Endpoint].
	Wire bool
	// Patience is how long a turn may take before it counts as stuck. The default
	// is 5 minutes plus 100 times Latency.
	Patience time.Duration

	// Invariants are checked on each session after its last turn.
	Invariants []Invariant
	// Progress, if set, is called five times a second and at the end, never twice at once.
	Progress func(Progress)
	// ReplayCommand words the Replay of a [Violation], for a session's number or 0
	// for the whole run. The default names the fields of Config to set.
	ReplayCommand func(session int) string

	maxWaiting int64 // for tests
}

// Invariant is a rule of the caller's own that every session must keep.
type Invariant struct {
	// Name is the Check of its violations.
	Name string
	// Check is called from many goroutines at once. An error or a panic is a violation.
	Check func(runtime.Transcript) error
}

// complete checks the settings and fills in the defaults.
func (c *Config) complete() error {
	if err := errors.Join(
		within("sessions", c.Sessions, maxSessions),
		within("turns", c.Turns, maxTurns),
		within("idle sessions", c.Idle, maxIdle),
		within("latency", c.Latency, maxLatency),
		within("faults", c.Faults, 1),
		within("rate", c.Rate, maxRate),
		notNegative("duration", c.Duration),
		notNegative("patience", c.Patience),
		notNegative("the session to replay", c.Replay),
	); err != nil {
		return err
	}
	for i, invariant := range c.Invariants {
		if invariant.Name == "" || invariant.Check == nil {
			return fmt.Errorf("invariant %d: want a Name and a Check", i+1)
		}
	}
	c.Sessions, c.Turns = cmp.Or(c.Sessions, DefaultSessions), cmp.Or(c.Turns, DefaultTurns)
	c.Patience = cmp.Or(c.Patience, 5*time.Minute+100*c.Latency)
	if c.Replay > 0 {
		c.Sessions, c.Rate, c.Duration, c.Idle = 1, 0, 0, 0
	}
	if c.Faults > 0 {
		c.Limits.LeaseTime = cmp.Or(c.Limits.LeaseTime, 300*time.Millisecond)
	}
	if len(c.Agents)+len(c.Tools) == 0 && c.Sources == nil {
		c.useBuiltInWorkload()
	}
	if c.Agents = slices.Clone(c.Agents); len(c.Agents) == 0 {
		c.Agents = []runtime.Agent{{}}
	}
	if c.Store == nil {
		c.Store = func(context.Context) (stores.Store, func() error, error) { return memory.New(), nil, nil }
	}
	if c.ReplayCommand == nil {
		c.ReplayCommand = func(session int) string {
			return fmt.Sprintf("the same simulate.Config with Seed: %d, Replay: %d", c.Seed, session)
		}
	}
	return nil
}

func within[T int | float64 | time.Duration](what string, value, most T) error {
	if value >= 0 && value <= most { // and so not NaN
		return nil
	}
	return fmt.Errorf("%s: want 0 to %v, got %v", what, most, value)
}

func notNegative[T int | time.Duration](what string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s: want 0 or more, got %v", what, value)
	}
	return nil
}
