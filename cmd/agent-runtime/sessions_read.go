package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

func (a *app) listSessionsCommand() *cobra.Command {
	var status string
	var limit int
	statuses := []string{string(messages.StatusIdle), string(messages.StatusRunning), string(messages.StatusAwaitingApproval)}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List sessions, most recently active first",
		Args:  arguments(0, 0),
		RunE: action(func(ctx context.Context, _ []string) error {
			switch {
			case status != "" && !slices.Contains(statuses, status):
				return usage("--status: want one of %s, got %q", strings.Join(statuses, ", "), status)
			case limit < 0:
				return usage("--limit: want 0 or more, got %d", limit)
			}
			list, err := a.storedSessions(ctx, messages.Status(status), limit)
			if err != nil {
				return err
			}
			return a.printSessions(list)
		}),
	}
	cmd.Flags().StringVar(&status, "status", "", "only sessions in this `state`: "+strings.Join(statuses, ", "))
	cmd.Flags().IntVar(&limit, "limit", 0, "list at most `n` sessions (default: all)")
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// storedSessions returns up to limit sessions, or with 0 all of them.
func (a *app) storedSessions(ctx context.Context, status messages.Status, limit int) ([]runtime.Listing, error) {
	list := []runtime.Listing{}
	err := a.withRuntime(ctx, forRecords, func(rt *runtime.Runtime) error {
		for query := (runtime.Query{Status: status, Limit: 1000}); ; {
			page, err := rt.Tenant(a.tenant).Sessions(ctx, query)
			if list = append(list, page.Sessions...); limit > 0 && len(list) >= limit {
				list = list[:limit]
				return err
			}
			if query.After = page.Next; err != nil || page.Next == "" {
				return err
			}
		}
	})
	return list, err
}

func (a *app) printSessions(list []runtime.Listing) error {
	switch {
	case a.json:
		return a.printJSON(list)
	case len(list) == 0:
		a.note("No sessions.")
		return nil
	}
	table := a.table("ID", "STATUS", "UPDATED")
	for _, session := range list {
		fmt.Fprintf(table, "%s\t%s\t%s\n", terminal.Text(session.ID), session.Status, session.Updated.Local().Format(time.DateTime))
	}
	return table.Flush()
}

// completeSession offers the ids of recent sessions to a shell.
func (a *app) completeSession(cmd *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		recent, _ := a.storedSessions(cmd.Context(), "", 1000) // a shell has no place for an error
		for _, session := range recent {
			// Whoever starts a session picks its id, and some shells expand what they are offered.
			if strings.HasPrefix(session.ID, typed) && terminal.Command(session.ID) == session.ID {
				ids = append(ids, cobra.CompletionWithDesc(session.ID, string(session.Status)))
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (c conversation) show(ctx context.Context, _ ...string) error {
	transcript, err := c.session.Transcript(ctx)
	if err != nil {
		return c.named(err)
	}
	if c.json {
		return c.printJSON(transcript)
	}
	state, err := json.Marshal(transcript.State)
	if err != nil {
		return err
	}
	var page strings.Builder
	fmt.Fprintf(&page, "Session %s: %s, with agent %s, %d tokens, updated %s\n", transcript.ID, transcript.Status,
		transcript.Agent, transcript.Usage.Total, transcript.Updated.Local().Format(time.DateTime))
	for _, line := range transcript.History {
		writeMessage(&page, line)
	}
	if string(state) != "{}" {
		fmt.Fprintf(&page, "\nstate:\n  %s\n", indented(state))
	}
	for _, call := range transcript.Pending {
		fmt.Fprintf(&page, "\ncall %s to %s awaits approval:\n%s\n", call.ID, call.Name, exactArguments(call))
	}
	_, err = io.WriteString(c.out, terminal.Text(page.String()))
	return err
}

// writeMessage indents all content, so that none can pass for a heading.
func writeMessage(page *strings.Builder, line runtime.Line) {
	fmt.Fprintf(page, "\n%s:\n", strings.TrimSpace(string(line.Role)+" "+terminal.Line(line.Name, previewWidth)))
	for text := range strings.Lines(line.Text) {
		fmt.Fprintf(page, "  %s\n", strings.TrimSuffix(text, "\n"))
	}
	if line.Images > 0 {
		fmt.Fprintf(page, "  (images: %d)\n", line.Images)
	}
	for _, call := range line.Calls {
		fmt.Fprintf(page, "  → %s %s\n", terminal.Line(call.Name, previewWidth), terminal.JSON(call.Arguments))
	}
}
