package actors

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// registered is a tool in the table.
type registered struct {
	*toolrun.Tool
	scope   Scope
	handler tools.Handler // Call, inside the middleware
}

// toolset is an immutable set of tools, sorted by name.
type toolset struct {
	tools       []*registered
	definitions []*messages.ToolDefinition

	// What is derived from the set is remembered with it.
	offers sync.Map                      // *Agent → *toolset
	merged atomic.Pointer[mergedToolset] // a tenant's set over the shared one
}

type mergedToolset struct{ shared, result *toolset }

var noTools = new(toolset)

// toolTable holds the snapshots that the registry has published. Readers take
// them without a round trip.
type toolTable struct {
	shared  atomic.Pointer[toolset]
	tenants sync.Map // tenant → *toolset
}

func (t *toolTable) own(scope Scope) *toolset {
	if scope.All {
		return t.shared.Load()
	}
	if set, found := t.tenants.Load(scope.Tenant); found {
		return set.(*toolset)
	}
	return noTools
}

func (t *toolTable) publish(scope Scope, set *toolset) {
	switch {
	case scope.All:
		t.shared.Store(set)
	case len(set.tools) == 0:
		t.tenants.Delete(scope.Tenant)
	default:
		t.tenants.Store(scope.Tenant, set)
	}
}

// visible returns the shared tools, with the tenant's own in place of any of the same name.
func (t *toolTable) visible(tenant string) *toolset {
	shared, own := t.shared.Load(), t.own(Scope{Tenant: tenant})
	if own == noTools {
		return shared
	}
	if known := own.merged.Load(); known != nil && known.shared == shared {
		return known.result
	}
	all := slices.Concat(own.tools, shared.only(func(tool *registered) bool { return own.find(tool.Name) == nil }).tools)
	slices.SortFunc(all, func(a, b *registered) int { return strings.Compare(a.Name, b.Name) })
	result := newToolset(all)
	own.merged.Store(&mergedToolset{shared, result})
	return result
}

func newToolset(sorted []*registered) *toolset {
	set := &toolset{tools: sorted, definitions: make([]*messages.ToolDefinition, len(sorted))}
	for i, tool := range sorted {
		set.definitions[i] = tool.Definition
	}
	return set
}

// offeredTo returns the tools that an agent may use. Unless it names its tools,
// it is not offered itself as a sub-agent.
func (s *toolset) offeredTo(agent *Agent) *toolset {
	offer, found := s.offers.Load(agent)
	if !found {
		offer, _ = s.offers.LoadOrStore(agent, s.only(func(tool *registered) bool {
			return agent.Tools == nil && tool.Agent != agent.Name || Matches(agent.Tools, tool.Name)
		}))
	}
	return offer.(*toolset)
}

func (s *toolset) only(keep func(*registered) bool) *toolset {
	return newToolset(slices.DeleteFunc(slices.Clone(s.tools), func(tool *registered) bool { return !keep(tool) }))
}

// with returns a set in which name stands for tool, or for nothing if tool is nil.
func (s *toolset) with(name string, tool *registered) *toolset {
	i, found := s.search(name)
	rest := s.tools[i:]
	if found {
		rest = rest[1:]
	}
	if tool == nil {
		return newToolset(slices.Concat(s.tools[:i], rest))
	}
	return newToolset(slices.Concat(s.tools[:i], []*registered{tool}, rest))
}

func (s *toolset) find(name string) *registered {
	if i, found := s.search(name); found {
		return s.tools[i]
	}
	return nil
}

func (s *toolset) search(name string) (int, bool) {
	return slices.BinarySearchFunc(s.tools, name, func(tool *registered, name string) int { return strings.Compare(tool.Name, name) })
}

func (s *toolset) names() []string {
	names := make([]string, len(s.tools))
	for i, tool := range s.tools {
		names[i] = tool.Name
	}
	return names
}

// ToolInfo describes a registered tool.
type ToolInfo struct {
	messages.ToolDefinition
	// NeedsApproval is set if some or all of its calls wait for a person.
	NeedsApproval bool `json:"needs_approval"`
	Idempotent    bool `json:"idempotent"`
	Sequential    bool `json:"sequential"`
	// Agent names the sub-agent that takes its calls, if any.
	Agent string `json:"agent,omitempty"`
}

// Tools returns copies of the tools that a tenant sees, sorted by name.
func (s *System) Tools(tenant string) []ToolInfo {
	visible := s.table.visible(tenant).tools
	infos := make([]ToolInfo, len(visible))
	for i, tool := range visible {
		infos[i] = ToolInfo{
			ToolDefinition: *tool.Definition,
			NeedsApproval:  tool.NeedsApproval != nil || s.anyAgentAsks(tool.Name),
			Idempotent:     tool.Idempotent,
			Sequential:     tool.Sequential,
			Agent:          tool.Agent,
		}
		infos[i].Schema = slices.Clone(tool.Definition.Schema)
	}
	return infos
}

func (s *System) anyAgentAsks(tool string) bool {
	for i := range s.Agents {
		if Matches(s.Agents[i].Approve, tool) {
			return true
		}
	}
	return false
}
