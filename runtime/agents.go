package runtime

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

const (
	defaultAgentName = "assistant"
	defaultMaxSteps  = 50
)

// CurrentAgent is the state key that names the agent a session talks to. Unset,
// it is the runtime's first. A tool or the host that sets it hands the
// conversation over, from the next model request on.
var CurrentAgent = tools.NewKey[string](journal.AgentKey)

// AgentTool returns a tool, named after agent, through which a model gives that
// agent a task. The agent must be one of the runtime's.
//
// Each call gets a child session of its own, which is cancelled and deleted with
// its parent, counts against its budget, and passes its events and approvals up.
// The call has no timeout; use the agent's Budget for that.
func AgentTool(agent Agent, options ...tools.Option) tools.Tool {
	name := cmp.Or(agent.Name, defaultAgentName)
	tool := tools.New(name, cmp.Or(agent.Description, "Gives a task to the "+name+" agent and returns its answer."),
		func(context.Context, actors.Task) (string, error) {
			return "", tools.Errorf(messages.CodeUnavailable, "a sub-agent runs only inside a runtime")
		}, options...)
	return delegation{Tool: tool, agent: name}
}

type delegation struct {
	tools.Tool
	agent string
}

func (d delegation) Spec() (tools.Spec, error) {
	spec, err := d.Tool.Spec()
	spec.Agent = d.agent
	return spec, err
}

// HandOffTool returns a tool, "hand_off_to_" and the agent's name, that passes
// the conversation with all its history and state to that agent for good. The
// agent must be one of the runtime's.
func HandOffTool(agent Agent, options ...tools.Option) tools.Tool {
	name := cmp.Or(agent.Name, defaultAgentName)
	tool := tools.New("hand_off_to_"+name, "Hands the conversation over to the "+name+" agent. "+agent.Description,
		func(ctx context.Context, _ struct{}) (string, error) {
			return "The " + name + " agent has the conversation from here on.", CurrentAgent.Set(ctx, name)
		}, append([]tools.Option{tools.Idempotent()}, options...)...)
	return handOff{Tool: tool, agent: name}
}

type handOff struct {
	tools.Tool
	agent string
}

func completeAgents(agents []Agent) error {
	copy(agents, cloneAgents(agents))
	for i := range agents {
		agent := &agents[i]
		agent.Name = cmp.Or(agent.Name, defaultAgentName)
		agent.MaxSteps = cmp.Or(agent.MaxSteps, defaultMaxSteps)
		budget := agent.Budget
		switch {
		case agent.Model == nil:
			return invalid("agent %q has no Model", agent.Name)
		case min(int64(agent.MaxSteps), int64(agent.Window), budget.TurnTokens, budget.SessionTokens, int64(budget.TurnCalls), int64(budget.TurnTime)) < 0:
			return invalid("agent %q has a negative limit; want a positive one, or 0 for the default", agent.Name)
		case slices.ContainsFunc(agents[:i], func(other Agent) bool { return other.Name == agent.Name }):
			return invalid("two agents are named %q", agent.Name)
		}
		for _, pattern := range slices.Concat(agent.Tools, agent.Approve) {
			if _, err := path.Match(pattern, ""); err != nil {
				return invalid("agent %q lists %q; want a tool's name, with * as a wildcard", agent.Name, pattern)
			}
		}
	}
	return nil
}

// checkToolLists makes sure that a typing error cannot leave a tool unguarded.
// One in Tools is only logged, since the tool may yet be registered.
func (rt *Runtime) checkToolLists() error {
	registered := rt.sys.Tools("")
	unknown := func(pattern string) bool {
		return !slices.ContainsFunc(registered, func(tool ToolInfo) bool { return actors.Matches([]string{pattern}, tool.Name) })
	}
	for _, agent := range rt.sys.Agents {
		if i := slices.IndexFunc(agent.Approve, unknown); i >= 0 {
			return invalid("agent %q wants approval for %q, but no such tool is registered", agent.Name, agent.Approve[i])
		}
		for _, pattern := range agent.Tools {
			if unknown(pattern) {
				rt.sys.Logger.Warn("an agent lists a tool that is not registered", "agent", agent.Name, "tool", pattern)
			}
		}
	}
	return nil
}
