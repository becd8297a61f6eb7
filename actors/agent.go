package actors

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// Agent is a model together with its instructions, tools and limits.
type Agent struct {
	// Name tells agents apart. The default is "assistant".
	Name string
	// Description tells other agents when to call on this one.
	Description  string
	Instructions string
	// Model is required.
	Model models.Model
	// Tools names the tools that it may use, with '*' as a wildcard. Nil means
	// all of them, and an empty list none.
	Tools []string
	// Approve names tools whose calls wait for a person, with '*' as a wildcard.
	// It also binds the agent's sub-agents, and those that it hands off to.
	Approve []string
	// MaxSteps limits the model requests of one turn. The default is 50.
	MaxSteps int
	// Window is the model's context size in tokens. Near it, older messages are
	// summarised. Without it, that happens only when the provider reports overflow.
	Window int
	// Budget limits what a turn or a session may spend. The default is no limit.
	Budget Budget
	// Prepare, if set, runs before each model request and may change the step.
	// An error fails the turn.
	Prepare func(ctx context.Context, step *Step) error
}

// Budget ends a turn with budget_exceeded. A zero field sets no limit. Tokens
// are checked before each model request, so the last one can overshoot.
type Budget struct {
	// TurnTokens and SessionTokens include what sub-agents use.
	TurnTokens, SessionTokens int64
	// TurnCalls limits the tool calls of one turn.
	TurnCalls int
	// TurnTime leaves out the time spent waiting for approval.
	TurnTime time.Duration
}

// TenantBudget limits a tenant's tokens, over all the runtimes that share a store.
type TenantBudget struct {
	// Tokens is the limit, or 0 for none.
	Tokens int64
	Per    Period
}

// Period is the span that a [TenantBudget] covers, by the calendar in UTC.
type Period string

// The periods. The zero value is all time.
const (
	Day   Period = "day"
	Month Period = "month"
)

func (p Period) start(now time.Time) time.Time {
	year, month, day := now.UTC().Date()
	switch p {
	case Day:
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	case Month:
		return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	default:
		return time.Unix(0, 0)
	}
}

// Step is the next model request, as [Agent.Prepare] sees it.
type Step struct {
	// Session, User and State are for reading.
	Session messages.SessionID
	User    string
	State   messages.State

	Instructions string
	Model        models.Model
	// Tools names the tools on offer. It can be narrowed but not widened, and the
	// model cannot call what is left out.
	Tools []string
}

// Hide takes tools off the offer, with '*' as a wildcard.
func (s *Step) Hide(names ...string) {
	s.Tools = slices.DeleteFunc(s.Tools, func(name string) bool { return Matches(names, name) })
}

// Matches reports whether one of the patterns of an [Agent] covers a tool's name.
func Matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// Agent returns the agent with this name, or an invalid_request error.
func (s *System) Agent(name string) (*Agent, *messages.Error) {
	for i := range s.Agents {
		if s.Agents[i].Name == name {
			return &s.Agents[i], nil
		}
	}
	names := make([]string, len(s.Agents))
	for i := range s.Agents {
		names[i] = s.Agents[i].Name
	}
	return nil, messages.Errorf(messages.CodeInvalidRequest, "no agent is named %q; want one of %q", name, names)
}

// AgentName returns the name of the agent that a session with this state talks to.
func (s *System) AgentName(state messages.State) string {
	encoded := state.Get(journal.AgentKey)
	if encoded == nil {
		return s.Agents[0].Name
	}
	var name string
	if json.Unmarshal(encoded, &name) != nil {
		return string(encoded)
	}
	return name
}
