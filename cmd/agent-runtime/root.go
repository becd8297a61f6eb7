package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentruntime/agent-runtime/messages"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, a *app, args []string) int {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.log)
	root.InitDefaultCompletionCmd()
	refuseUnknownHelpTopics(root)
	refuseUnknownSubcommands(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, misused := errors.AsType[usageError](err); misused || !a.parsed {
		a.note("agent-runtime: %s\nRun '%s --help' for usage.", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	a.note("agent-runtime: %s", describe(err))
	return exitFailure
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "agent-runtime",
		Short: "Run, serve and simulate tool-calling agents",
		Long: `Run, serve and simulate tool-calling agents. Sessions are stored as they go, so
they outlast a crash, and can wait days for a person's approval.

Results go to stdout and progress to stderr. The exit status is 0 on success,
1 on failure and 2 on wrong usage.`,
		Example: `  # These need no key and no network
  agent-runtime simulate
  agent-runtime serve --demo

  # With OPENAI_API_KEY set, or OPENAI_BASE_URL for a local server
  agent-runtime run "What is 1234 * 5678? Put the answer on my to-do list."
  agent-runtime chat --config agent.yaml`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.accept,
	}
	root.SetVersionTemplate("agent-runtime {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version")
	flags := root.PersistentFlags()
	flags.StringVar(&a.configPath, "config", "", "read agents, tools and settings from this YAML `file`")
	flags.StringVar(&a.dataDir, "data-dir", "", "keep sessions in this `folder` (default: the user's data directory)")
	flags.BoolVar(&a.json, "json", false, "print results as JSON")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "log everything, such as MCP servers' stderr")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml", "json") // fails only for an unknown flag
	_ = root.MarkPersistentFlagDirname("data-dir")
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.AddCommand(a.runCommand(), a.chatCommand(), a.toolsCommand(), a.sessionsCommand(),
		a.simulateCommand(), a.serveCommand(), a.mcpCommand())
	return root
}

// accept refuses the empty value that an unset shell variable gives, where it
// would silently mean another tenant, session, store or set of rules.
func (a *app) accept(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"config", "data-dir", "tenant", "session"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return usage("--%s is empty; give it a value, or leave it out", name)
		}
	}
	a.parsed = true
	return nil
}

// refuseUnknownSubcommands makes a missing or misspelt subcommand wrong usage,
// where cobra would print help and succeed.
func refuseUnknownSubcommands(group *cobra.Command) {
	for _, child := range group.Commands() {
		refuseUnknownSubcommands(child)
	}
	if group.Runnable() {
		return
	}
	group.Args, group.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
	group.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			group.SetOut(group.ErrOrStderr())
			return errors.Join(group.Help(), usage("the command is missing"))
		}
		if near := group.SuggestionsFor(args[0]); len(near) > 0 {
			return usage("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
		}
		return usage("unknown command %q", args[0])
	}
}

// refuseUnknownHelpTopics makes help on a misspelt command wrong usage, as the command itself is.
func refuseUnknownHelpTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, args []string) error {
		if topic, rest, _ := root.Find(args); topic.HasSubCommands() && len(rest) > 0 {
			return topic.RunE(topic, rest)
		}
		return nil
	}
}

// arguments accepts from least to most arguments, and otherwise shows the command's form.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		form := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return usage("an argument is missing; want: %s", form)
		case len(args) > most:
			return usage("unexpected argument %q; want: %s", args[most], form)
		}
		return nil
	}
}

// action is a command's work. Its context ends at Ctrl-C or SIGTERM.
func action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := untilSignal(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return work(ctx, args)
	}
}

// untilSignal heeds one signal only, so that a second ends the process at once.
func untilSignal(ctx context.Context, signals ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// usageError is a mistake in the command line that parsing alone does not find.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// describe puts an error's code, if it has one, before its message.
func describe(err error) string {
	if coded, ok := errors.AsType[*messages.Error](err); ok {
		return string(coded.Code) + ": " + err.Error()
	}
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	return err.Error()
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
