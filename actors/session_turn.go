package actors

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/messages"
)

// turnRun is what a turn needs, beyond its journal, while this process works on
// it. A suspended turn has none.
type turnRun struct {
	// sender is the caller that started the turn, while it waits. Tools and the
	// model see the values of its context.
	sender *request
	values context.Context
	span   *telemetry.Operation

	// Either a model job or a step's calls are under way.
	asking *modelJob
	calls  []callRun
	report func(*toolJob)
	// compactions counts those for the coming request, and overflowed is set when
	// the model has just refused it as too long.
	compactions int
	overflowed  bool
	// refusal is set when it may have been refused for an image, which would fail
	// every later request too.
	refusal *messages.Error

	// One timer serves the turn's time budget and every call's timeout.
	deadline, alarmAt time.Time
	alarm             *time.Timer

	// ending is why the turn ends, once its last calls have committed.
	ending *messages.Error
}

func (run *turnRun) useSender(sender *request) {
	run.sender, run.values = sender, context.Background()
	if sender != nil {
		run.values = context.WithoutCancel(sender.ctx)
	}
}

// advance makes the turn's next move, and reports whether there was one.
func (s *session) advance() bool {
	turn, run := s.journal.Turn, s.run
	switch {
	case turn == nil:
		return s.startNextTurn()
	case run == nil && turn.Suspended:
		s.tellWaitersOfApprovals()
		return false
	case run == nil:
		s.continueTurn()
	case turn.Open > 0:
		return s.advanceCalls()
	case run.ending != nil:
		s.finishTurn(run.ending)
	case run.asking != nil:
		return false
	default:
		s.nextStep()
	}
	return true
}

// currentTurn returns the turn that runs or is about to, or 0.
func (s *session) currentTurn() int64 {
	switch {
	case s.journal.Turn != nil:
		return s.journal.Turn.ID
	case len(s.journal.Queue) > 0:
		return s.journal.Queue[0].Turn
	default:
		return 0
	}
}

func (s *session) startNextTurn() bool {
	if len(s.journal.Queue) == 0 {
		return false
	}
	s.recordIn(s.currentTurn(), messages.TurnStarted{})
	if agent := s.journal.Turn.Options.Agent; agent != "" && agent != s.sys.AgentName(s.journal.State) {
		name, _ := json.Marshal(agent)
		s.record(messages.StateChanged{Changes: []messages.Change{{Op: messages.ChangeSet, Key: journal.AgentKey, Value: name}}})
	}
	s.startRun()
	return true
}

// continueTurn takes up a turn after an approval or a restart.
func (s *session) continueTurn() {
	inherited, limit := s.inherited, s.sys.Limits.Recoveries
	s.startRun()
	switch {
	case !inherited:
	case s.journal.Turn.Crashes() > limit:
		s.endTurn(messages.Errorf(messages.CodeCrashLoop, "the turn was given up, having lost its process after each of %d recoveries", limit))
	default:
		s.record(messages.TurnResumed{})
	}
}

func (s *session) startRun() {
	turn, run := s.journal.Turn, new(turnRun)
	s.run, s.inherited = run, false
	s.entry.counters.Running.Add(1)
	var sender *request
	if i := slices.IndexFunc(s.waiters, func(r *request) bool { return r.turn == turn.ID && r.Op == messages.OpSend }); i >= 0 {
		sender = s.waiters[i]
	}
	run.useSender(sender)
	name := s.sys.AgentName(s.journal.State)
	run.span = s.sys.Telemetry.StartTurn(run.values, s.entry.id, name, turn.Options.Trace)
	s.trackCalls()
	if agent, _ := s.sys.Agent(name); agent != nil && agent.Budget.TurnTime > 0 {
		run.deadline = s.now.Add(agent.Budget.TurnTime - turn.Worked)
		s.ringAt(run.deadline)
	}
}

// stopRun lets go of all that the turn has running. It records nothing.
func (s *session) stopRun(why *messages.Error) {
	run := s.run
	if run == nil {
		return
	}
	s.stopAsking()
	for i := range run.calls {
		run.calls[i].release(nil)
	}
	if run.alarm != nil {
		run.alarm.Stop()
	}
	run.span.End(why)
	s.run = nil
	s.entry.counters.Running.Add(-1)
}

// cancelTurn ends the given turn if it is running or queued.
func (s *session) cancelTurn(turn int64, why string) {
	failure := messages.Errorf(messages.CodeCancelled, "%s", why)
	switch {
	case s.journal.Running(turn):
		s.endTurn(failure)
	case s.journal.Queued(turn):
		s.recordIn(turn, messages.TurnEnded{Error: failure})
		s.tellWaitersOfEnd(turn, func(*request) *messages.Reply {
			reply := (&journal.Turn{ID: turn}).Reply()
			reply.Status, reply.Error = messages.StatusCancelled, new(*failure)
			return reply
		})
	}
}

// endTurn stops what is running. The turn ends once the calls that had already
// returned have committed.
func (s *session) endTurn(why *messages.Error) {
	if s.run == nil {
		s.startRun()
	}
	if s.run.ending == nil {
		s.run.ending = why
		s.stopAsking()
		for i := range s.run.calls {
			s.run.calls[i].interrupt()
		}
	}
}

func (s *session) finishTurn(failure *messages.Error) {
	turn := s.journal.Turn
	s.record(messages.TurnEnded{Error: failure})
	s.next.worked = append(s.next.worked, turn.Worked)
	s.stopRun(failure)
	s.tellWaitersOfEnd(turn.ID, func(*request) *messages.Reply { return turn.Reply() })
}

func (s *session) tellWaitersOfEnd(turn int64, reply func(*request) *messages.Reply) {
	s.answerWaiters(func(r *request) bool { return r.turn == turn }, reply)
}

func (s *session) suspendTurn() {
	s.record(messages.TurnSuspended{Pending: s.journal.Turn.Pending()})
	s.stopRun(nil)
}

func (s *session) tellWaitersOfApprovals() {
	turn := s.journal.Turn
	s.answerWaiters(func(*request) bool { return true }, func(r *request) *messages.Reply {
		if r.turn == turn.ID {
			return turn.Reply()
		}
		return &messages.Reply{
			Turn: r.turn, Status: messages.StatusAwaitingApproval, Queued: true,
			Calls: []messages.CallReport{}, Pending: turn.Pending(),
		}
	})
}

// ringAt makes sure that the alarm rings no later than at.
func (s *session) ringAt(at time.Time) {
	run := s.run
	switch {
	case run.alarm == nil:
		run.alarm = time.AfterFunc(at.Sub(s.now), func() { s.sys.send(s.self, alarmRang{run: run}) })
	case run.alarmAt.IsZero() || at.Before(run.alarmAt):
		run.alarm.Reset(at.Sub(s.now))
	default:
		return
	}
	run.alarmAt = at
}

func (s *session) alarmRang(run *turnRun) {
	if s.work == nil || s.run != run {
		return
	}
	run.alarmAt = time.Time{}
	if s.due(run.deadline) {
		s.endTurn(messages.Errorf(messages.CodeBudget, "the turn has used up its time budget"))
	}
	for i := range run.calls {
		if call := &run.calls[i]; s.due(call.deadline) {
			call.timeOut()
		}
	}
}

// due reports whether a deadline has passed. For one that is yet to come, it sets the alarm.
func (s *session) due(deadline time.Time) bool {
	if deadline.After(s.now) {
		s.ringAt(deadline)
		return false
	}
	return !deadline.IsZero()
}
