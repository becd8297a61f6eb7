package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/wiring"
	"github.com/agentruntime/agent-runtime/simulate"
)

func (a *app) simulateCommand() *cobra.Command {
	var c simulate.Config
	var htmlPath string
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Run many agents on a simulated model, and check the guarantees",
		Long: `Run many sessions on the real runtime and a simulated model, and check the
runtime's guarantees from outside. It needs no key and no network.

With --config it drives that file's agents, on a throwaway store of its kind.
The file's tools are faked unless --real names them. Ctrl-C still reports.
A violation exits 1, and comes with the command that replays it.`,
		Example: `  agent-runtime simulate
  agent-runtime simulate --sessions 20000 --latency 2s --faults 0.05
  agent-runtime simulate --config agent.yaml --rate 200 --duration 1m --html report.html`,
		Args: arguments(0, 0),
	}
	cmd.RunE = action(func(ctx context.Context, _ []string) error {
		c.ReplayCommand = func(session int) string { return a.replayCommand(cmd.LocalFlags(), session) }
		return a.simulate(ctx, c, htmlPath)
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&c.Sessions, "sessions", simulate.DefaultSessions, "run `n` sessions at once, or with --rate in all")
	flags.IntVar(&c.Turns, "turns", simulate.DefaultTurns, "send `n` messages in each session")
	modelFlags(flags, &c)
	flags.Float64Var(&c.Rate, "rate", 0, "start `n` sessions a second, however the earlier ones fare")
	flags.DurationVar(&c.Duration, "duration", 0, "keep new sessions coming for this `time`")
	flags.IntVar(&c.Idle, "idle", 0, "store `n` more sessions beforehand, and leave them alone")
	flags.BoolVar(&c.Wire, "wire", false, "send model requests over loopback HTTP")
	realFlag(flags, &c.Real)
	flags.DurationVar(&c.Patience, "patience", 0, "count a turn as stuck after this `time` (default: 5m + 100 × latency)")
	flags.IntVar(&c.Replay, "replay", 0, "run only session number `n`, as a violation gives it")
	flags.StringVar(&htmlPath, "html", "", "also write a report with charts to this `file`")
	_ = cmd.MarkFlagFilename("html", "html")
	cmd.AddCommand(a.simulateModelCommand())
	return cmd
}

func modelFlags(flags *pflag.FlagSet, c *simulate.Config) {
	flags.DurationVar(&c.Latency, "latency", 100*time.Millisecond, "mean `time` of a model request")
	flags.Float64Var(&c.Faults, "faults", 0, "`chance`, from 0 to 1, of a fault at each step")
	flags.Uint64Var(&c.Seed, "seed", 1, "`number` that fixes each session's script")
}

func realFlag(flags *pflag.FlagSet, names *[]string) {
	flags.StringSliceVar(names, "real", nil, "run these `tools` for real; * is a wildcard")
}

func checkSimulation(c simulate.Config) error {
	switch {
	case c.Sessions < 1 || c.Turns < 1:
		return usage("--sessions and --turns: want 1 or more")
	case !(c.Faults >= 0 && c.Faults <= 1):
		return usage("--faults: want a chance from 0 to 1, such as 0.05, got %v", c.Faults)
	case min(c.Latency, c.Duration, c.Patience) < 0 || min(c.Idle, c.Replay) < 0 || !(c.Rate >= 0):
		return usage("--latency, --duration, --patience, --idle, --replay and --rate: want 0 or more")
	}
	return nil
}

func (a *app) simulate(ctx context.Context, c simulate.Config, htmlPath string) (err error) {
	plan, err := a.plan()
	if err := cmp.Or(checkSimulation(c), err); err != nil {
		return err
	}
	var page *os.File
	if htmlPath != "" { // now, so that a wrong path does not waste a long run
		if page, err = os.Create(htmlPath); err != nil {
			return fmt.Errorf("--html: %w", err)
		}
		defer func() { err = errors.Join(err, page.Close()) }()
	}
	bar := terminal.NewBar(a.log)
	c.Progress = func(p simulate.Progress) { bar.Draw(p.Done, p.String()) }
	report, err := wiring.Simulate(ctx, plan, c)
	bar.Clear()
	if report == nil {
		return err
	}
	if page != nil {
		err = errors.Join(err, report.WriteHTML(page))
	}
	if a.json {
		return errors.Join(err, a.printJSON(report), report.Err())
	}
	if report.Violations > 0 {
		err = errors.Join(err, errors.New("the simulation found violations"))
	}
	return errors.Join(err, report.WriteText(a.out))
}

// replayCommand repeats every flag that shapes the run. Session 0 is the whole run.
func (a *app) replayCommand(flags *pflag.FlagSet, session int) string {
	var words []string
	flags.VisitAll(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if flag.Name == "seed" || flag.Changed && flag.Name != "html" && (flag.Name != "replay" || session == 0) {
				words = append(words, "--"+flag.Name+"="+value)
			}
		}
	})
	if session > 0 {
		words = append(words, "--replay="+strconv.Itoa(session))
	}
	return a.commandLine("simulate " + terminal.Command(words...))
}

func (a *app) simulateModelCommand() *cobra.Command {
	c := simulate.Config{Sessions: 1, Turns: 1}
	var port uint16
	cmd := &cobra.Command{
		Use:   "model",
		Short: "Serve the simulated model as an OpenAI-compatible endpoint",
		Long: `Serve the simulated model on loopback as OpenAI's Chat Completions, and print its
base URL. It calls whatever tools it is offered, which then run for real.`,
		Example: `  agent-runtime simulate model --port 8081 &
  OPENAI_BASE_URL=http://127.0.0.1:8081/v1 agent-runtime serve`,
		Args: arguments(0, 0),
		RunE: action(func(ctx context.Context, _ []string) error {
			model, err := simulate.NewModel(simulate.ModelConfig{Latency: c.Latency, Faults: c.Faults, Seed: c.Seed})
			if err := cmp.Or(checkSimulation(c), err); err != nil {
				return err
			}
			endpoint, err := simulate.Serve(model, int(port))
			if err != nil {
				return err
			}
			if a.json {
				err = a.printJSON(map[string]string{"url": endpoint.URL})
			} else {
				err = a.printText(endpoint.URL)
			}
			if err == nil {
				<-ctx.Done()
			}
			return errors.Join(err, endpoint.Close())
		}),
	}
	modelFlags(cmd.Flags(), &c)
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` of 127.0.0.1 (default: a free one)")
	return cmd
}
