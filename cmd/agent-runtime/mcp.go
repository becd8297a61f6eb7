package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/wiring"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer the tools and agents to an MCP client on stdio",
		Long: `Speak MCP on stdin and stdout. The client gets every tool, and each agent as a
tool named ask_NAME with lasting sessions. Only those need a model. A call that
needs approval cannot be run this way.`,
		Example: `  # In another MCP host's settings
  {"command": "agent-runtime", "args": ["mcp", "--config", "/path/to/agent.yaml"]}`,
		Args: arguments(0, 0),
		RunE: action(func(ctx context.Context, _ []string) error {
			needs := func(plan *wiring.Plan) {
				forTurns(plan)
				plan.Models = plan.Models.Lenient(func(err error) { a.note("Tools work, but asking an agent will fail: %v", err) })
			}
			return a.withRuntime(ctx, needs, func(rt *runtime.Runtime) error { return mcp.Serve(ctx, rt, a.tenant, a.in, a.out) })
		}),
	}
	a.modelFlag(cmd.Flags())
	a.tenantFlag(cmd.Flags())
	return cmd
}
