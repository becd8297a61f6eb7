package wiring

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

const handOffPrefix = "hand_off_to_"

// newAgents returns the file's agents, or the default one, with the tools through
// which they reach each other.
func newAgents(file *config.File, modelFor Models) ([]runtime.Agent, []tools.Tool, error) {
	entries := file.Agents
	if len(entries) == 0 {
		entries = []config.Agent{{Name: config.DefaultAgent}}
	}
	agents := make([]runtime.Agent, len(entries))
	for i, entry := range entries {
		model, err := modelFor(entry.Model)
		if err != nil && len(entries) > 1 {
			err = fmt.Errorf("agent %q: %w", entry.Name, err)
		}
		if err != nil {
			return nil, nil, err
		}
		agents[i] = runtime.Agent{
			Name: entry.Name, Description: entry.Description, Instructions: entry.Instructions, Model: model,
			Tools: entry.Tools, Approve: entry.Approve, MaxSteps: entry.MaxSteps, Window: entry.Window,
			Budget: runtime.Budget{
				TurnTokens: entry.Budget.TurnTokens, SessionTokens: entry.Budget.SessionTokens,
				TurnCalls: entry.Budget.TurnCalls, TurnTime: time.Duration(entry.Budget.TurnTime),
			},
		}
	}
	bridges := bridgeTools(entries, agents)
	for i, entry := range entries {
		offerOnly(&agents[i], bridgeNames(entry), slices.Sorted(maps.Keys(bridges)))
	}
	return agents, slices.Collect(maps.Values(bridges)), nil
}

// bridgeTools returns, by name, the sub-agent and hand-off tools that any agent lists.
func bridgeTools(entries []config.Agent, agents []runtime.Agent) map[string]tools.Tool {
	bridges := map[string]tools.Tool{}
	for _, entry := range entries {
		for _, other := range agents {
			if slices.Contains(entry.SubAgents, other.Name) {
				bridges[other.Name] = runtime.AgentTool(other)
			}
			if slices.Contains(entry.HandOffs, other.Name) {
				bridges[handOffPrefix+other.Name] = runtime.HandOffTool(other)
			}
		}
	}
	return bridges
}

func bridgeNames(entry config.Agent) []string {
	names := slices.Clone(entry.SubAgents)
	for _, other := range entry.HandOffs {
		names = append(names, handOffPrefix+other)
	}
	return names
}

// offerOnly gives an agent its own bridges and no others, although all of them
// are in the one registry.
func offerOnly(agent *runtime.Agent, own, all []string) {
	if agent.Tools != nil {
		agent.Tools = append(slices.Clone(agent.Tools), own...)
	}
	if others := slices.DeleteFunc(all, func(name string) bool { return slices.Contains(own, name) }); len(others) > 0 {
		agent.Prepare = func(_ context.Context, step *runtime.Step) error {
			step.Hide(others...)
			return nil
		}
	}
}
