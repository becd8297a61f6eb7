package actors

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
)

// Call runs one tool without a model, under the same checks and limits. Inside
// another call it shares that call's state; elsewhere it starts from none, and
// its changes are dropped.
func (s *System) Call(ctx context.Context, tenant, name string, arguments json.RawMessage) *messages.Result {
	call := &messages.Call{ID: newCallID(), Name: name}
	result := s.callDirectly(ctx, tenant, call, arguments)
	result.CallID, result.Name = call.ID, name
	return result
}

func (s *System) callDirectly(ctx context.Context, tenant string, call *messages.Call, arguments json.RawMessage) *messages.Result {
	visible, outer := s.table.visible(tenant), txn.From(ctx)
	tool := visible.find(call.Name)
	switch {
	case s.closing.Load() && outer == nil:
		return s.failure(messages.Errorf(messages.CodeUnavailable, "%w", ErrClosed))
	case tool == nil:
		return s.failure(toolrun.Unknown(call.Name, visible.names()))
	case s.anyAgentAsks(tool.Name):
		return s.failure(approvalRefusal(tool))
	case tool.Agent != "":
		return s.failure(messages.Errorf(messages.CodeUnavailable, "%s is a sub-agent, which only a model can call; send to it in a session", tool.Name))
	}
	var problem *messages.Error
	if call.Arguments, problem = s.normalize(arguments); problem != nil {
		return s.failure(problem)
	}
	span := s.Telemetry.StartDirectCall(ctx, call)
	ctx, cancel := context.WithTimeout(span.In(ctx), s.timeoutOf(tool))
	defer cancel()
	d := directCall{sys: s, ctx: ctx, tool: tool, call: call, outer: outer}
	d.identity = txn.Identity{Session: messages.SessionID{Tenant: tenant}, Tool: tool.Name, ID: call.ID}
	if outer != nil {
		d.identity = outer.Inner(tool.Name)
	}
	result := d.run()
	span.EndCall(result)
	return result
}

// directCall goes through the same stages as a session's call, but its caller can wait.
type directCall struct {
	sys      *System
	ctx      context.Context
	tool     *registered
	call     *messages.Call
	identity txn.Identity
	outer    *txn.Call
}

func (d *directCall) run() *messages.Result {
	if d.tool.NeedsApproval != nil {
		switch job := d.perform(screenCall, nil); {
		case job == nil:
			return d.stopped(false)
		case job.result != nil:
			return job.result
		case job.needsApproval:
			return d.sys.failure(approvalRefusal(d.tool))
		}
	}
	var place *slot
	if d.tool.MaxConcurrent > 0 {
		granted := make(chan struct{})
		place = &slot{tool: d.tool, counters: d.sys.countersOf(d.identity.Session.Tenant), granted: func() { close(granted) }}
		d.sys.send(d.sys.registry, acquireSlot{place})
		select {
		case <-granted:
		case <-d.ctx.Done():
			d.sys.send(d.sys.registry, releaseSlot{place})
			return d.stopped(false)
		}
	}
	job := d.perform(runCall, place)
	if job == nil || job.result.Error != nil && d.ctx.Err() != nil {
		return d.stopped(true)
	}
	job.result.StateDropped = d.outer == nil && job.result.Error == nil && !job.staged.Empty()
	return job.result
}

// perform returns the finished job, or nil if the context ends first.
func (d *directCall) perform(task toolTask, place *slot) (finished *toolJob) {
	done := make(chan *toolJob, 1)
	call := txn.Begin(d.ctx, d.identity, messages.State{})
	defer call.End()
	if d.outer != nil {
		adopt := d.outer.Nest(call)
		defer func() {
			if adopt(finished != nil && task == runCall && finished.result.Error == nil) {
				finished.result = d.sys.failure(conflict("a value changed after the tool read it", finished.result))
			}
		}()
	}
	d.sys.toolActors.assign(&toolJob{
		task: task, tool: d.tool, call: call, arguments: d.call.Arguments, began: time.Now(), slot: place,
		report: func(job *toolJob) { done <- job },
	})
	select {
	case job := <-done:
		return job
	case <-d.ctx.Done():
		return nil
	}
}

func (d *directCall) stopped(mayHaveRun bool) *messages.Result {
	if errors.Is(d.ctx.Err(), context.DeadlineExceeded) {
		return d.sys.failure(timedOut(d.sys.timeoutOf(d.tool), mayHaveRun))
	}
	return d.sys.failure(cancelled(mayHaveRun))
}

func approvalRefusal(tool *registered) error {
	return messages.Errorf(messages.CodePermissionDenied, "this call to %s needs a person's approval, which only a session can ask for", tool.Name)
}
