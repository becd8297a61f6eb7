package runtime

import (
	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/messages"
)

// These types are declared where they are put to work, with a comment on each field.
type (
	// Agent is a model together with its instructions, tools and limits. Only
	// Model is required. The fields are described at [actors.Agent].
	Agent = actors.Agent
	// Step is the next model request, which an agent's Prepare function may change.
	Step = actors.Step
	// Budget limits what one of an agent's turns or sessions may spend.
	Budget = actors.Budget
	// TenantBudget limits a tenant's tokens per [Day], per [Month] or for all time.
	TenantBudget = actors.TenantBudget
	// Period is the span that a TenantBudget covers.
	Period = actors.Period
	// Limits bounds what a runtime accepts. A zero field takes its default.
	// The fields are described at [actors.Limits].
	Limits = actors.Limits
	// Reply is the outcome of a turn, or how far it got before it had to wait.
	Reply = messages.Reply
	// ToolInfo describes a registered tool.
	ToolInfo = actors.ToolInfo
	// RunningCall is a tool function that has not returned.
	RunningCall = actors.RunningCall
	// Stats is what one process is doing now, and has done since it started.
	Stats = actors.Stats
)

// The periods of a [TenantBudget], by the calendar in UTC.
const (
	Day   = actors.Day
	Month = actors.Month
)
