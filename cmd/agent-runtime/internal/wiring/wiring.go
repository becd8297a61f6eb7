// Package wiring turns a config file into a running runtime. Each command says
// in a [Plan] which parts it needs, and no other part is opened.
package wiring

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/runtime"
)

// Plan says what to start.
type Plan struct {
	File   *config.File
	Logger *slog.Logger
	// DataDir is where the default store is. Empty means the user's data directory.
	DataDir string
	// Tenants are those that the runtime will act for, whose secrets it needs.
	Tenants []config.Tenant
	Storage Storage
	// Models is nil for a command that runs no turn.
	Models Models
	// Calls names the tool that the command is about to call, if it knows one.
	Calls string
	// NoTools leaves out tools, MCP servers and tracing, for looking after stored sessions.
	NoTools bool
	// Clustered joins the file's cluster.
	Clustered bool
	Options   []runtime.Option
}

// Service is a runtime together with all that was opened for it.
type Service struct {
	*runtime.Runtime
	parts *parts
}

// Start opens what the plan needs. The models come first, so that a missing key
// leaves nothing behind.
func Start(ctx context.Context, plan Plan) (*Service, error) {
	p := &parts{Plan: plan}
	rt, err := p.start(ctx)
	if err != nil {
		return nil, errors.Join(err, p.close())
	}
	service := &Service{Runtime: rt, parts: p}
	if err := p.checkToolLists(ctx, rt); err != nil {
		return nil, errors.Join(err, service.Stop(0))
	}
	return service, nil
}

// Stop gives running turns up to grace to finish, leaves the rest in the store
// to be resumed, and closes everything.
func (s *Service) Stop(grace time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	err := s.Close(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return errors.Join(err, s.parts.close())
}

// parts remembers what was opened for a plan.
type parts struct {
	Plan
	closers []func() error
}

func (p *parts) onClose(closer func() error) { p.closers = append(p.closers, closer) }

func (p *parts) close() (err error) {
	for _, closer := range slices.Backward(p.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (p *parts) start(ctx context.Context) (*runtime.Runtime, error) {
	if p.Models == nil {
		p.Models = Only(models.Func(noModel))
	}
	agents, bridges, err := newAgents(p.File, p.Models)
	if err != nil {
		return nil, err
	}
	type step = func(context.Context) ([]runtime.Option, error)
	steps := []step{p.equip, p.startTracing, p.storeOptions}
	if p.NoTools {
		steps = []step{p.storeOptions}
		for i := range agents {
			agents[i].Approve = nil
		}
	}
	options := []runtime.Option{
		runtime.WithAgents(agents[1:]...), runtime.WithTools(bridges...),
		runtime.WithLogger(p.Logger), runtime.WithLimits(limitsOf(p.File.Limits)), tenantBudgets(p.File.Tenants),
	}
	for _, step := range steps {
		more, err := step(ctx)
		if err != nil {
			return nil, err
		}
		options = append(options, more...)
	}
	return runtime.New(agents[0], append(options, p.Options...)...)
}

func (p *parts) equip(ctx context.Context) ([]runtime.Option, error) {
	sources, err := p.newSources()
	if err != nil {
		return nil, err
	}
	toolbox, err := p.openTools(ctx)
	return []runtime.Option{runtime.WithTools(toolbox...), runtime.WithSources(sources...)}, err
}

func (p *parts) storeOptions(ctx context.Context) ([]runtime.Option, error) {
	store, closeStore, err := p.openStore(ctx)
	if err != nil {
		return nil, err
	}
	p.onClose(closeStore)
	if !p.Clustered {
		return []runtime.Option{runtime.WithStore(store)}, nil
	}
	node, err := newNode(p.File, store)
	return []runtime.Option{runtime.WithLink(node)}, err
}

// checkToolLists catches a typing error in an agent's tools. Beside an MCP server
// it only warns, since that server's tools may still come.
func (p *parts) checkToolLists(ctx context.Context, rt *runtime.Runtime) error {
	registered, err := rt.Tools(ctx)
	if err != nil || p.NoTools {
		return err
	}
	for _, agent := range p.File.Agents {
		for _, pattern := range agent.Tools {
			switch {
			case slices.ContainsFunc(registered, func(tool runtime.ToolInfo) bool { return actors.Matches([]string{pattern}, tool.Name) }):
			case len(p.File.MCPServers) > 0:
				p.Logger.Warn("an agent lists a tool that is not registered", "agent", agent.Name, "tool", pattern)
			default:
				return fmt.Errorf("agent %q lists the tool %q, but no such tool is registered", agent.Name, pattern)
			}
		}
	}
	return nil
}

func tenantBudgets(tenants []config.Tenant) runtime.Option {
	budgets := map[string]runtime.TenantBudget{}
	for _, tenant := range tenants {
		if tenant.Budget.Tokens > 0 {
			budgets[tenant.Name] = runtime.TenantBudget{Tokens: tenant.Budget.Tokens, Per: runtime.Period(tenant.Budget.Per)}
		}
	}
	if len(budgets) == 0 {
		return runtime.WithTenantBudget(nil)
	}
	return runtime.WithTenantBudget(func(tenant string) runtime.TenantBudget { return budgets[tenant] })
}

func limitsOf(l config.Limits) runtime.Limits {
	return runtime.Limits{
		MessageBytes: int(l.MessageBytes), ImageBytes: int(l.ImageBytes),
		ArgumentBytes: int(l.ArgumentBytes), ArgumentDepth: l.ArgumentDepth, ResultBytes: int(l.ResultBytes),
		CallsPerReply: l.CallsPerReply, ToolTimeout: time.Duration(l.ToolTimeout),
		QueuedMessages: l.QueuedMessages, StateBytes: int(l.StateBytes), AgentDepth: l.AgentDepth, Recoveries: l.Recoveries,
		ResidentSessions: l.ResidentSessions, WaitingCommands: l.WaitingCommands,
		IdleTime: time.Duration(l.IdleTime), LeaseTime: time.Duration(l.LeaseTime), StoreTimeout: time.Duration(l.StoreTimeout),
	}
}
