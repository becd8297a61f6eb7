package actors

import (
	"container/list"
	"context"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// Scope is whom a tool is registered for: one tenant, or with All every one.
type Scope struct {
	All    bool
	Tenant string
}

// The registry's messages.
type (
	// changeTool is from Register, Replace and Unregister. A nil tool removes the name.
	changeTool struct {
		scope    Scope
		name     string
		tool     *toolrun.Tool
		existing bool
		done     chan<- error
	}
	// acquireSlot is from a call to a tool with MaxConcurrent.
	acquireSlot struct{ slot *slot }
	// releaseSlot is from whoever has the slot last, whether it was granted or not.
	releaseSlot struct{ slot *slot }
)

// slot is one call's place at a tool with MaxConcurrent.
type slot struct {
	tool     *registered
	counters *telemetry.Counters
	// granted runs in the registry actor and must not block.
	granted func()

	waiting *list.Element // for the registry only
}

// gate counts by name, so that the limit holds across a Replace.
type gate struct {
	running int
	waiting list.List // of *slot, first come first
}

type gateKey struct {
	scope Scope
	name  string
}

// registry is the only writer of the tool table, and hands out slots.
type registry struct {
	sys   *System
	gates map[gateKey]*gate
}

func newRegistry(sys *System) *registry { return &registry{sys: sys, gates: map[gateKey]*gate{}} }

// Receive implements [actor.Actor].
func (r *registry) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case changeTool:
		message.done <- r.changeTool(message)
	case acquireSlot:
		r.acquireSlot(message.slot)
	case releaseSlot:
		r.releaseSlot(message.slot)
	}
}

// changeTool publishes before it acknowledges, so the next request has the change.
func (r *registry) changeTool(change changeTool) error {
	current := r.sys.table.own(change.scope)
	switch taken := current.find(change.name) != nil; {
	case taken && !change.existing:
		return messages.Errorf(messages.CodeDuplicate, "a tool named %q is already registered; use Replace to swap it", change.name)
	case !taken && change.existing:
		return toolrun.Unknown(change.name, current.names())
	}
	var tool *registered
	if change.tool != nil {
		tool = &registered{Tool: change.tool, scope: change.scope, handler: r.sys.toolHandler(change.tool)}
	}
	r.sys.table.publish(change.scope, current.with(change.name, tool))
	return nil
}

func (r *registry) acquireSlot(s *slot) {
	key := gateKey{s.tool.scope, s.tool.Name}
	if r.gates[key] == nil {
		r.gates[key] = new(gate)
	}
	s.waiting = r.gates[key].waiting.PushBack(s)
	s.counters.WaitingForSlot.Add(1)
	r.grant(key)
}

func (r *registry) releaseSlot(s *slot) {
	key := gateKey{s.tool.scope, s.tool.Name}
	if s.waiting != nil {
		r.gates[key].leave(s)
	} else {
		r.gates[key].running--
	}
	r.grant(key)
}

func (r *registry) grant(key gateKey) {
	g := r.gates[key]
	for g.waiting.Len() > 0 {
		next := g.waiting.Front().Value.(*slot)
		if g.running >= next.tool.MaxConcurrent {
			return
		}
		g.leave(next)
		g.running++
		next.granted()
	}
	if g.running == 0 {
		delete(r.gates, key)
	}
}

func (g *gate) leave(s *slot) {
	g.waiting.Remove(s.waiting)
	s.waiting = nil
	s.counters.WaitingForSlot.Add(-1)
}

// PutTool registers a tool, or with replace swaps the one of the same name.
func (s *System) PutTool(ctx context.Context, scope Scope, tool tools.Tool, replace bool) error {
	compiled, err := toolrun.Compile(tool)
	if err != nil {
		return messages.AsError(err, messages.CodeInvalidRequest)
	}
	if compiled.Agent != "" {
		if _, err := s.Agent(compiled.Agent); err != nil {
			return fmt.Errorf("tool %q: %w", compiled.Name, err)
		}
	}
	return s.askRegistry(ctx, changeTool{scope: scope, name: compiled.Name, tool: compiled, existing: replace})
}

// RemoveTool unregisters a tool.
func (s *System) RemoveTool(ctx context.Context, scope Scope, name string) error {
	return s.askRegistry(ctx, changeTool{scope: scope, name: name, existing: true})
}

// askRegistry always waits for the answer, which cannot be long in coming, so
// that an error means that nothing changed.
func (s *System) askRegistry(ctx context.Context, change changeTool) error {
	if s.ctx.Err() != nil {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	change.done = done
	s.send(s.registry, change)
	return <-done
}
