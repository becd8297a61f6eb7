package actors

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// toolTask is the part of a tool's code that a job runs.
type toolTask uint8

const (
	// screenCall validates the arguments and asks the tool's approval rule.
	screenCall toolTask = iota
	// runCall validates the arguments and calls the tool.
	runCall
	// resolveUpdates applies the functions that a call gave to Key.Update.
	resolveUpdates
)

// toolJob is the tool actor's one message. It goes back to its sender with the
// outcome filled in, unless the tool never returns: timeouts are the sender's.
type toolJob struct {
	mayComeLate
	task      toolTask
	tool      *registered
	call      *txn.Call
	limit     lazyDeadline // the context of a session's call
	arguments json.RawMessage
	began     time.Time
	// slot is released when the tool really returns, even after a timeout.
	slot   *slot
	report func(*toolJob)
	origin *callRun

	// result is nil if screenCall or resolveUpdates found nothing wrong.
	result        *messages.Result
	needsApproval bool
	staged        txn.Staged
	// resolveUpdates turns staged into changes to base.
	base    messages.State
	changes []messages.Change
}

// toolActor runs jobs, and rests in its pool in between.
type toolActor struct {
	pool    *toolPool
	self    *actor.PID
	current atomic.Pointer[toolJob] // for Stats
}

// Receive implements [actor.Actor].
func (a *toolActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		a.self = ctx.Self()
	case *toolJob:
		a.work(message)
	}
}

func (a *toolActor) work(job *toolJob) {
	sys := a.pool.sys
	a.current.Store(job)
	returned := false
	defer func() {
		reusable := true
		if !returned {
			value := recover()
			reusable = value != nil // runtime.Goexit leaves the mailbox wedged
			job.result = sys.failure(sys.panicked("tool "+job.tool.Name, value))
		}
		if job.slot != nil {
			sys.send(sys.registry, releaseSlot{job.slot})
		}
		a.current.Store(nil)
		a.pool.rest(a, reusable)
		job.report(job)
	}()
	job.run(sys)
	returned = true
}

func (j *toolJob) run(sys *System) {
	if j.task == resolveUpdates {
		var err error
		if j.changes, _, err = j.staged.Commit(j.base); err != nil {
			j.result = sys.failure(err)
		}
		return
	}
	arguments := slices.Clone(j.arguments) // the journal shares the original
	if problem := j.tool.Validate(j.call, arguments); problem != nil {
		j.result = sys.failure(problem)
		return
	}
	if j.task == screenCall {
		var problem *messages.Error
		if j.needsApproval, problem = j.tool.Screen(j.call, arguments); problem != nil {
			j.result = sys.failure(problem)
		}
		return
	}
	if err := j.call.Err(); err != nil {
		j.result = sys.failure(err)
		return
	}
	output, err := j.tool.handler(j.call, arguments)
	j.staged = j.call.End()
	j.result = toolrun.Result(output, err, sys.Limits.ResultBytes)
}

// failure returns the result of a call that ended in err.
func (s *System) failure(err error) *messages.Result {
	return toolrun.Result(tools.Output{}, err, s.Limits.ResultBytes)
}

func (s *System) timeoutOf(tool *registered) time.Duration {
	return positive(tool.Timeout, s.Limits.ToolTimeout)
}

func (s *System) toolHandler(tool *toolrun.Tool) tools.Handler {
	handler := tools.Handler(tool.Impl.Call)
	for _, middleware := range slices.Backward(s.ToolMiddleware) {
		next := handler
		handler = func(ctx context.Context, arguments json.RawMessage) (tools.Output, error) {
			return middleware(ctx, arguments, next)
		}
	}
	return handler
}

const maxRestingToolActors = 1024

// toolPool reuses tool actors, and spawns another rather than let a job wait.
type toolPool struct {
	sys     *System
	props   *actor.Props
	resting chan *toolActor
	all     sync.Map // *toolActor → struct{}
}

func (p *toolPool) init(sys *System) {
	p.sys, p.resting = sys, make(chan *toolActor, maxRestingToolActors)
	p.props = props(sys.dispatcher, func() actor.Actor {
		a := &toolActor{pool: p}
		p.all.Store(a, struct{}{})
		return a
	})
}

func (p *toolPool) assign(job *toolJob) {
	select {
	case a := <-p.resting:
		p.sys.send(a.self, job)
	default:
		p.sys.send(p.sys.spawn(p.props), job)
	}
}

func (p *toolPool) rest(a *toolActor, reusable bool) {
	if reusable {
		select {
		case p.resting <- a:
			return
		default:
		}
	}
	p.all.Delete(a)
	p.sys.dismiss(a.self)
}
