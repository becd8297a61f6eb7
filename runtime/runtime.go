// Package runtime runs tool-calling agents inside a Go service.
//
//	rt, err := runtime.New(runtime.Agent{Model: model}, runtime.WithTools(status))
//	...
//	defer rt.Close(ctx)
//	reply, err := rt.Session("customer-42").Send(ctx, "Where is order 1017?")
//
// Every type here is safe for concurrent use, also from inside a tool. With a
// tool's context, the runtime acts as that call's tenant.
package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

// Runtime holds agents, their tools and their sessions.
type Runtime struct {
	sys     *actors.System
	sources []tools.Source
	link    Link

	hurry    atomic.Pointer[context.CancelFunc] // ends the first Close's wait
	closed   chan struct{}
	closeErr error
}

// New starts a runtime in which agent takes new sessions. Close it when done.
func New(agent Agent, options ...Option) (*Runtime, error) {
	c := config{Config: actors.Config{Agents: []Agent{agent}}}
	for _, option := range options {
		option(&c)
	}
	if err := c.complete(); err != nil {
		return nil, err
	}
	rt := &Runtime{sys: actors.New(c.Config), closed: make(chan struct{})}
	if err := rt.start(&c); err != nil {
		return nil, errors.Join(err, rt.Close(context.Background()))
	}
	return rt, nil
}

func (c *config) complete() (err error) {
	if err := completeAgents(c.Agents); err != nil {
		return err
	}
	c.Limits = c.Limits.WithDefaults()
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.link != nil {
		if c.Store != nil && c.Store != c.link.Store() {
			return invalid("the runtime's store is not its cluster's; leave out WithStore, or give both the same")
		}
		c.Store, c.AutoResume = c.link.Store(), true
	}
	if c.Store == nil {
		c.Store, c.PrivateStore = memory.New(), true
	}
	_, c.InlineStore = c.Store.(*memory.Store)
	if c.traces == nil {
		c.traces = otel.GetTracerProvider()
	}
	if c.meters == nil {
		c.meters = otel.GetMeterProvider()
	}
	c.Telemetry, err = telemetry.New(c.traces, c.meters, c.traceContent)
	return err
}

func (rt *Runtime) start(c *config) error {
	ctx := context.Background()
	for _, tool := range c.tools {
		if err := rt.Register(ctx, tool); err != nil {
			return err
		}
	}
	for _, source := range c.sources {
		rt.sources = append(rt.sources, source)
		if err := source.Start(ctx, rt); err != nil {
			return err
		}
	}
	if err := rt.checkToolLists(); err != nil {
		return err
	}
	if c.link != nil {
		rt.sys.Router = c.link
		if err := c.link.Join(rt.sys); err != nil {
			rt.sys.Router = rt.sys
			return fmt.Errorf("joining the cluster: %w", err)
		}
		rt.link = c.link
	}
	rt.sys.Start()
	return nil
}

// Close refuses new work and lets running turns finish until ctx ends. It then
// stops them, leaves them for [Runtime.Resume], and returns an error that wraps
// ctx's. It closes the tool sources, but not the store. Further calls return
// the same result, and the first of their contexts to end stops the turns.
func (rt *Runtime) Close(ctx context.Context) error {
	waiting, hurry := context.WithCancel(ctx)
	defer hurry()
	if rt.hurry.CompareAndSwap(nil, &hurry) {
		defer close(rt.closed)
		rt.closeErr = rt.close(waiting)
		return rt.closeErr
	}
	defer context.AfterFunc(ctx, *rt.hurry.Load())()
	<-rt.closed
	return rt.closeErr
}

func (rt *Runtime) close(ctx context.Context) error {
	if rt.link != nil {
		rt.link.Drain()
	}
	errs := []error{rt.sys.Close(ctx)}
	if rt.link != nil {
		errs = append(errs, rt.link.Close(ctx))
	}
	for _, source := range rt.sources {
		errs = append(errs, source.Close())
	}
	for _, agent := range rt.sys.Agents {
		models.CloseIdleConnections(agent.Model)
	}
	return errors.Join(errs...)
}

// Resume takes up every unfinished turn in the store, of all tenants, and
// returns while they run on; [Session.Wait] gives their replies. If another
// process holds some, it waits [Limits].LeaseTime to see whether that one is
// dead. A session that cannot be resumed is reported and stops no other.
func (rt *Runtime) Resume(ctx context.Context) error { return rt.sys.Resume(ctx) }

// Agents returns the agents, with their defaults filled in. The first takes new sessions.
func (rt *Runtime) Agents() []Agent { return cloneAgents(rt.sys.Agents) }

// Limits returns the limits in force.
func (rt *Runtime) Limits() Limits { return rt.sys.Limits }

// Stats reports what this process is doing now, for all tenants.
func (rt *Runtime) Stats() Stats { return rt.sys.Stats(actors.Scope{All: true}) }

// Tenant returns the runtime as one tenant sees it. The default tenant's name is empty.
func (rt *Runtime) Tenant(name string) Tenant { return Tenant{sys: rt.sys, name: name, named: true} }

// caller is the default tenant, or inside a call that call's.
func (rt *Runtime) caller() Tenant { return Tenant{sys: rt.sys} }

// Session returns a handle on the default tenant's session with this id. The
// session comes into being with its first message.
func (rt *Runtime) Session(id string) Session { return rt.caller().Session(id) }

// Sessions is [Tenant.Sessions] for the default tenant.
func (rt *Runtime) Sessions(ctx context.Context, query Query) (Page, error) {
	return rt.caller().Sessions(ctx, query)
}

// Register adds a tool for every tenant. It is on offer in the very next model
// request. A taken name is [ErrDuplicate], and a bad definition [ErrInvalid].
func (rt *Runtime) Register(ctx context.Context, tool tools.Tool) error {
	return rt.caller().Register(ctx, tool)
}

// Replace swaps the tool of the same name. Running calls finish on the old one.
func (rt *Runtime) Replace(ctx context.Context, tool tools.Tool) error {
	return rt.caller().Replace(ctx, tool)
}

// Unregister removes a tool. Running calls finish.
func (rt *Runtime) Unregister(ctx context.Context, name string) error {
	return rt.caller().Unregister(ctx, name)
}

// Tools is [Tenant.Tools] for the default tenant.
func (rt *Runtime) Tools(ctx context.Context) ([]ToolInfo, error) { return rt.caller().Tools(ctx) }

// Call is [Tenant.Call] for the default tenant.
func (rt *Runtime) Call(ctx context.Context, name string, arguments json.RawMessage) (messages.Result, error) {
	return rt.caller().Call(ctx, name, arguments)
}

func cloneAgents(agents []Agent) []Agent {
	agents = slices.Clone(agents)
	for i, agent := range agents {
		agents[i].Tools, agents[i].Approve = slices.Clone(agent.Tools), slices.Clone(agent.Approve)
	}
	return agents
}
