package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/wiring"
	"github.com/agentruntime/agent-runtime/runtime"
)

// closeGrace is for a command's last writes. Its own turn has ended by then.
const closeGrace = 2 * time.Second

// app is one run of the program: its streams, and the flags that commands share.
type app struct {
	in       io.Reader
	out, log io.Writer

	configPath, dataDir string
	json, verbose       bool
	tenant, model       string

	// parsed is set once the command line has been accepted.
	parsed bool
}

func (a *app) tenantFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.tenant, "tenant", "", "act as the tenant with this `name`")
}

func (a *app) modelFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.model, "model", "", "`name` of the first agent's model (default: the config file's, or "+wiring.DefaultModel+")")
}

// plan reads the config file, if one is named, and applies the shared flags to it.
func (a *app) plan() (plan wiring.Plan, err error) {
	plan = wiring.Plan{File: &config.File{}, DataDir: a.dataDir, Logger: a.logger(slog.LevelWarn)}
	if a.configPath != "" {
		if plan.File, err = config.Load(a.configPath); err != nil {
			return plan, err
		}
	}
	file := plan.File
	if a.model != "" {
		firstAgent(file).Model.Name = a.model
	}
	if i := slices.IndexFunc(file.Tenants, func(t config.Tenant) bool { return t.Name == a.tenant }); i >= 0 {
		plan.Tenants = file.Tenants[i : i+1]
	} else if a.tenant != "" && a.configPath != "" {
		return plan, usage("--tenant: %s has no tenant named %q", a.configPath, a.tenant)
	}
	return plan, nil
}

// firstAgent returns the agent that takes new sessions, adding the default one if need be.
func firstAgent(file *config.File) *config.Agent {
	if len(file.Agents) == 0 {
		file.Agents = []config.Agent{{Name: config.DefaultAgent}}
	}
	return &file.Agents[0]
}

// needs fills in the parts of a plan that a command depends on.
type needs func(*wiring.Plan)

func forTools(*wiring.Plan) {}

func forTurns(plan *wiring.Plan) { plan.Storage, plan.Models = wiring.Lasting, wiring.RealModels() }

func forStoredTurns(plan *wiring.Plan) {
	plan.Storage, plan.Models = wiring.Existing, wiring.RealModels()
}

func forRecords(plan *wiring.Plan) { plan.Storage, plan.NoTools = wiring.Existing, true }

// withRuntime starts what a command needs, does its work, and closes everything.
func (a *app) withRuntime(ctx context.Context, needs needs, work func(*runtime.Runtime) error) error {
	plan, err := a.plan()
	if err != nil {
		return err
	}
	needs(&plan)
	service, err := wiring.Start(ctx, plan)
	if err != nil {
		return err
	}
	err = work(service.Runtime)
	if plan.Models == nil { // no turn can finish
		return errors.Join(err, service.Stop(0))
	}
	return errors.Join(err, service.Stop(closeGrace))
}

func (a *app) logger(level slog.Level) *slog.Logger {
	if a.verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(a.log, &slog.HandlerOptions{Level: level}))
}

// note writes a line to stderr, which a person may read wherever it leads.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.log, terminal.Text(fmt.Sprintf(format, args...)))
}

// printText writes a model's or tool's text to stdout, ending in a line feed.
// Only a terminal gets it escaped.
func (a *app) printText(text string) error {
	if terminal.Is(a.out) {
		text = terminal.Text(text)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	_, err := io.WriteString(a.out, text)
	return err
}

// printJSON writes a value to stdout: indented for a terminal, and otherwise on one line.
func (a *app) printJSON(value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if terminal.Is(a.out) {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(a.out, terminal.JSON(encoded.Bytes()))
	return err
}

// commandLine words a command that reaches the same agents and sessions as this one.
func (a *app) commandLine(command string, args ...string) string {
	var flags []string
	for _, flag := range [][]string{{"--config", a.configPath}, {"--data-dir", a.dataDir}, {"--tenant", a.tenant}, {"--model", a.model}} {
		if flag[1] != "" {
			flags = append(flags, flag...)
		}
	}
	words := slices.Concat(args, flags)
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		words = slices.Concat(flags, []string{"--"}, args)
	}
	return strings.TrimSpace(programName() + " " + command + " " + terminal.Command(words...))
}

// programName is how this program can be started again.
func programName() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/agent-runtime"
	}
	return terminal.Command(os.Args[0])
}
