package actors

import (
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
)

// phase is how far this process has got with a call. Most calls go straight
// from unseen through cleared, starting and running to finished.
type phase uint8

const (
	unseen     phase = iota
	screening        // a tool actor decides whether it needs approval
	suspended        // it waits for a person, or its sub-agent does
	cleared          // it may start when its turn comes
	queued           // it waits for a MaxConcurrent slot
	starting         // CallStarted is on its way to the store
	running          // a tool actor runs it
	delegated        // a sub-agent works on it
	returned         // its changes wait for the earlier calls to commit
	committing       // a tool actor applies its Update functions
	finished
)

// callRun is one call of the current step. Messages about it count only in the
// phase, and for the job, that they answer.
type callRun struct {
	s *session
	*journal.Call
	phase phase
	tool  *registered

	deadline time.Time
	job      *toolJob
	slot     *slot // until a job takes it over
	link     *childLink
	span     *telemetry.Operation

	// ranBefore is set if an earlier owner started it.
	ranBefore bool
	// outcome is the job that ran it, once that has returned with changes.
	outcome  *toolJob
	resolves int
}

// trackCalls begins to follow the calls of the latest reply.
func (s *session) trackCalls() {
	step := s.journal.Turn.Step()
	s.run.calls = make([]callRun, len(step))
	for i := range step {
		s.run.calls[i] = callRun{s: s, Call: &step[i], ranBefore: step[i].Started}
		if step[i].Result != nil {
			s.run.calls[i].phase = finished
		}
	}
}

// advanceCalls moves each call as far as the calls before it allow, and reports
// whether the step is over or suspended.
func (s *session) advanceCalls() bool {
	// Among the calls so far: one is unfinished; one is suspended, which later
	// commits may pass; one must commit first; one needs no person to go on.
	var open, held, ahead, busy bool
	for i := range s.run.calls {
		c := &s.run.calls[i]
		if c.phase == unseen {
			c.examine()
		}
		if c.phase == cleared && (!open || !c.tool.Sequential) {
			c.start()
		}
		if c.phase == returned && !ahead {
			c.commit()
		}
		switch {
		case c.phase == finished:
			continue
		case c.phase == suspended || c.phase == cleared && held:
			held = true
		case c.phase == delegated:
			held, busy = true, true
		default:
			ahead, busy = true, true
		}
		open = true
	}
	if open && !busy {
		s.suspendTurn()
	}
	return !busy
}

// examine decides what a call needs before it can start.
func (c *callRun) examine() {
	s := c.s
	if c.Asked {
		c.phase = suspended
		return
	}
	if c.Child != nil {
		c.linkToChild()
		return
	}
	agent, problem := s.sys.Agent(s.journal.Turn.Agent)
	visible := s.sys.table.visible(s.entry.id.Tenant)
	c.tool = visible.find(c.Name)
	switch {
	case c.ranBefore && (c.tool == nil || !c.tool.Idempotent):
		c.fail(outcomeUnknown("the runtime stopped during this call"))
	case problem != nil:
		c.fail(problem)
	case c.tool == nil:
		c.fail(toolrun.Unknown(c.Name, visible.offeredTo(agent).names()))
	case c.ranBefore || c.Approved:
		c.phase = cleared
	case c.tool.NeedsApproval != nil || c.tool.Agent != "" || c.listedForApproval():
		c.phase = screening
		s.whenSaved(func() { c.dispatch(screening, screenCall) })
	default:
		c.phase = cleared
	}
}

func (c *callRun) listedForApproval() bool { return Matches(c.s.approvalList(), c.Name) }

// approvalList includes the lists of the agents above and before the present
// one, or a model could get round its own by delegating or handing off.
func (s *session) approvalList() []string {
	turn := s.journal.Turn
	list := slices.Clip(turn.Options.Approve)
	for i := range s.sys.Agents {
		if agent := &s.sys.Agents[i]; agent.Name == turn.Agent || slices.Contains(s.journal.HandedOffBy, agent.Name) {
			list = append(list, agent.Approve...)
		}
	}
	return list
}

func (c *callRun) screened(job *toolJob) {
	switch {
	case job.result != nil:
		c.finish(job.result)
	case job.needsApproval || c.listedForApproval():
		c.phase = suspended
		c.s.record(messages.ApprovalRequested{Call: c.Call.Call})
	default:
		c.phase = cleared
	}
}

// answered follows a person's answer about this call or about its sub-agent's.
func (c *callRun) answered() {
	c.release(nil)
	if c.Result == nil {
		c.phase = unseen
	}
}

func (c *callRun) start() {
	s := c.s
	c.span = s.run.span.StartCall(c.Call.Call)
	switch {
	case c.tool.Agent != "":
		c.delegate()
	case c.tool.MaxConcurrent > 0:
		c.phase = queued
		c.allow(s.sys.timeoutOf(c.tool))
		c.slot = &slot{tool: c.tool, counters: s.entry.counters, granted: func() { s.sys.send(s.self, slotGranted{call: c}) }}
		s.sys.send(s.sys.registry, acquireSlot{c.slot})
	default:
		c.recordStart()
	}
}

func (s *session) slotGranted(c *callRun) {
	if c.phase == queued {
		c.recordStart()
	}
}

func (c *callRun) recordStart() {
	c.phase = starting
	c.s.record(messages.CallStarted{Call: c.Call.Call})
	c.s.next.startsCalls = true
	c.s.whenSaved(func() { c.dispatch(starting, runCall) })
}

// dispatch hands the call to a tool actor, unless it has left the expected phase.
func (c *callRun) dispatch(expected phase, task toolTask) {
	if c.phase != expected {
		return
	}
	s := c.s
	if c.deadline.IsZero() {
		c.allow(s.sys.timeoutOf(c.tool))
	}
	job := &toolJob{task: task, arguments: c.Arguments, limit: lazyDeadline{values: c.span.In(s.run.values), deadline: c.deadline}}
	job.call = txn.Begin(&job.limit, c.identity(), s.journal.State)
	if task == runCall {
		c.phase, job.slot, c.slot = running, c.slot, nil
	}
	c.assign(job)
}

func (c *callRun) assign(job *toolJob) {
	s := c.s
	if s.run.report == nil {
		s.run.report = func(job *toolJob) { s.sys.send(s.self, job) }
	}
	job.tool, job.began, job.report, job.origin = c.tool, s.now, s.run.report, c
	c.job = job
	s.sys.toolActors.assign(job)
}

func (c *callRun) identity() txn.Identity {
	s, turn := c.s, c.s.journal.Turn
	identity := txn.Identity{Session: s.entry.id, Turn: turn.ID, User: turn.Options.User, Tool: c.Name, ID: c.ID, Waiting: s.ancestors}
	if s.run.sender != nil {
		identity.Waiting = s.run.sender.Waiting
	}
	return identity
}

func (c *callRun) allow(limit time.Duration) {
	c.deadline = c.s.now.Add(limit)
	c.s.ringAt(c.deadline)
}

func (s *session) toolAnswered(job *toolJob) {
	c := job.origin
	if c.job != job {
		return
	}
	if failed := job.result != nil && job.result.Error != nil; failed && !s.now.Before(c.deadline) {
		c.timeOut() // the tool noticed its deadline before the alarm did
		return
	}
	c.endJob()
	switch {
	case job.task == screenCall:
		c.screened(job)
	case job.task == resolveUpdates:
		c.updatesResolved(job)
	case job.result.Error != nil || job.staged.Empty():
		c.finish(job.result)
	default:
		c.phase, c.outcome = returned, job
	}
}

func (c *callRun) timeOut() {
	if c.phase == committing {
		c.fail(conflict("its Update function took too long", c.outcome.result))
		return
	}
	c.fail(timedOut(c.s.sys.timeoutOf(c.tool), c.phase == running || c.ranBefore))
}

// interrupt ends a call because its turn is ending. One that has returned keeps
// its result, and commits.
func (c *callRun) interrupt() {
	switch {
	case c.phase == finished || c.phase == returned:
	case c.phase == committing:
		c.allow(min(commitGrace, c.deadline.Sub(c.s.now)))
	case c.Child != nil:
		c.cancelChild()
		c.fail(cancelled(true))
	case c.ranBefore && c.phase == unseen:
		c.fail(outcomeUnknown("the runtime stopped during this call"))
	default:
		c.fail(cancelled(c.phase == running || c.ranBefore))
	}
}

func (c *callRun) fail(err error) { c.finish(c.s.sys.failure(err)) }

func (c *callRun) finish(result *messages.Result) {
	c.s.recordResult(c.Call.Call, result)
	c.release(result)
}

func (s *session) recordResult(call *messages.Call, result *messages.Result) {
	result.CallID, result.Name = call.ID, call.Name
	s.record(messages.CallFinished{Result: result})
}

// release lets go of all that the call holds. Without a result, its work here
// is merely over: it may go on after an approval or a restart.
func (c *callRun) release(result *messages.Result) {
	c.endJob()
	if c.slot != nil {
		c.s.sys.send(c.s.sys.registry, releaseSlot{c.slot})
	}
	if c.link != nil {
		c.link.cancel()
	}
	if result != nil {
		c.span.EndCall(result)
	} else {
		c.span.End(nil)
	}
	c.phase, c.slot, c.link, c.span, c.outcome = finished, nil, nil, nil, nil
}

// endJob disowns the tool actor's job: a late result or write is dropped.
func (c *callRun) endJob() {
	if c.job != nil {
		c.job.call.End()
		// At the deadline the context ends by itself, and should say that it timed out.
		if c.s.now.Before(c.deadline) {
			c.job.limit.cancel()
		}
	}
	c.job, c.deadline = nil, time.Time{}
}
