package wiring

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/simulate"
	"github.com/agentruntime/agent-runtime/tools"
)

// harmless names the tools that touch nothing but session state, and so are never faked.
var harmless = []string{
	"calculator", "add_todo", "list_todos", "complete_todo", "set_preference", "get_preferences", handOffPrefix + "*",
}

// Simulate runs a simulation of the plan's file: of its agents and tools if it
// has any, and on a throwaway store if it names a store.
func Simulate(ctx context.Context, plan Plan, simulation simulate.Config) (report *simulate.Report, err error) {
	p, file := &parts{Plan: plan}, plan.File
	defer func() { err = errors.Join(err, p.close()) }()
	simulation.Limits = limitsOf(file.Limits)
	if file.Store.Text != "" {
		plan.Storage = Throwaway
		simulation.Store = plan.openStore
	}
	if len(file.Agents) > 0 || len(file.MCPServers) > 0 || file.Tools != (config.Toolbox{}) {
		agents, bridges, err := newAgents(file, Only(nil))
		if err != nil {
			return nil, err
		}
		toolbox, err := p.openTools(ctx)
		if err != nil {
			return nil, err
		}
		simulation.Agents, simulation.Tools, simulation.Sources = agents, slices.Concat(toolbox, bridges), p.newSources
		simulation.Pure = slices.DeleteFunc(slices.Clone(harmless), func(pattern string) bool {
			return !slices.ContainsFunc(simulation.Tools, func(tool tools.Tool) bool {
				spec, _ := tool.Spec()
				return actors.Matches([]string{pattern}, spec.Name)
			})
		})
	}
	return simulate.Run(ctx, simulation)
}

// FakeTools answers every call without running its tool, unless the tool is
// harmless or one of the patterns names it.
func FakeTools(patterns []string) runtime.Option {
	spared := slices.Concat(harmless, patterns)
	return runtime.WithToolMiddleware(func(ctx context.Context, arguments json.RawMessage, next tools.Handler) (tools.Output, error) {
		name := tools.CallFrom(ctx).Tool
		if actors.Matches(spared, name) {
			return next(ctx, arguments)
		}
		return tools.Text("Simulated: this demo did not run the tool. Start it with --real " + name + " to do so."), nil
	})
}
