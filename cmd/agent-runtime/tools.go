package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/wiring"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

func (a *app) toolsCommand() *cobra.Command {
	group := &cobra.Command{Use: "tools", Short: "List tools, or call one without a model"}
	a.tenantFlag(group.PersistentFlags())
	group.AddCommand(&cobra.Command{
		Use:   "list",
		Short: "List the tools; with --json, their schemas too",
		Args:  arguments(0, 0),
		RunE:  action(a.listTools),
	}, &cobra.Command{
		Use:   "call NAME [JSON]",
		Short: "Run one tool and print its output",
		Long: `Run one tool without a model, and print its output, or on stderr its error code
and message. JSON is the arguments: {} by default, or - to read them from stdin.

The call has no session, so it sees no state and keeps none. A tool that needs
approval is refused.`,
		Example: `  agent-runtime tools call calculator '{"expression": "2 ^ 100"}'
  agent-runtime tools call --config agent.yaml read_file '{"path": "index.md"}'`,
		Args: arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if args = append(args, "{}"); args[1] == "-" {
				if args[1], err = a.readStdin(); err != nil {
					return err
				}
			}
			return action(a.callTool)(cmd, args)
		},
	})
	return group
}

func (a *app) listTools(ctx context.Context, _ []string) error {
	return a.withRuntime(ctx, forTools, func(rt *runtime.Runtime) error {
		list, err := rt.Tenant(a.tenant).Tools(ctx)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(list)
		}
		table := a.table("NAME", "APPROVAL", "DESCRIPTION")
		for _, tool := range list {
			approval := "-"
			if tool.NeedsApproval {
				approval = "needed"
			}
			sentence, _, _ := strings.Cut(strings.Join(strings.Fields(tool.Description), " "), ". ")
			fmt.Fprintf(table, "%s\t%s\t%s\n", tool.Name, approval, terminal.Line(strings.TrimSuffix(sentence, "."), 80))
		}
		return table.Flush()
	})
}

func (a *app) callTool(ctx context.Context, args []string) error {
	forCall := func(plan *wiring.Plan) { plan.Calls = args[0] }
	return a.withRuntime(ctx, forCall, func(rt *runtime.Runtime) error {
		result, err := rt.Tenant(a.tenant).Call(ctx, args[0], json.RawMessage(args[1]))
		if result.StateDropped {
			defer a.note("(the call changed state, which is kept only in a session)")
		}
		if images := len(messages.Message{Result: &result}.Images()); images > 0 && !a.json {
			defer a.note("(the output has images, which --json prints)")
		}
		switch {
		case a.json:
			return errors.Join(err, a.printJSON(callOutput{Result: result, Output: messages.Report(messages.Call{}, &result).Output}))
		case err != nil:
			return err
		default:
			return a.printText(result.Text())
		}
	})
}

// callOutput is a result with its text in one piece, as in a reply's calls.
type callOutput struct {
	Output string `json:"output"`
	messages.Result
}

// table starts columns on stdout. Flush it after the last row.
func (a *app) table(headings ...string) *tabwriter.Writer {
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(headings, "\t"))
	return table
}
