package actors

import (
	"context"
	"math"
	"slices"

	"github.com/agentruntime/agent-runtime/internal/answer"
	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/internal/summary"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// maxCompactions bounds the attempts to make one request fit.
const maxCompactions = 4

// nextStep asks the model for its next reply, or first for a summary.
func (s *session) nextStep() {
	agent, problem := s.sys.Agent(s.sys.AgentName(s.journal.State))
	if problem == nil {
		problem = overLimit(agent, &s.journal)
	}
	if problem != nil {
		s.finishTurn(problem)
		return
	}
	s.admitSteering()
	run, turn := s.run, s.journal.Turn
	job := &modelJob{
		session: s, agent: agent, turnSpan: run.span, state: s.journal.State,
		request: models.Request{Session: s.entry.id, User: turn.Options.User},
		summary: s.planSummary(agent),
	}
	if job.summary == nil && run.overflowed {
		s.finishTurn(messages.Errorf(messages.CodeOverflow, "the request is too long for the model, and no summary can make it fit"))
		return
	}
	job.ctx, job.cancel = context.WithCancel(run.span.In(run.values))
	run.asking = job
	window, seq := slices.Clip(s.journal.Window), s.journal.Seq
	s.whenSaved(func() {
		if run.asking != job {
			return
		}
		if s.cache == nil {
			s.cache = new(models.Cache)
		}
		if job.summary == nil {
			job.request.Messages, job.request.Cache = window, s.cache
			job.request.OnDelta = s.topic.BeginDraft(turn.ID, seq).Add
		}
		s.sys.modelRunner.Schedule(job.run)
	})
}

func overLimit(agent *Agent, session *journal.Session) *messages.Error {
	if session.Turn.Steps >= agent.MaxSteps {
		return messages.Errorf(messages.CodeMaxSteps, "the model gave no answer within the limit of %d steps", agent.MaxSteps)
	}
	return overTokens(agent.Budget, session)
}

func overTokens(budget Budget, session *journal.Session) *messages.Error {
	if problem := spent("turn", session.Turn.Usage, budget.TurnTokens); problem != nil {
		return problem
	}
	return spent("session", session.Usage, budget.SessionTokens)
}

func spent(who string, usage messages.Usage, limit int64) *messages.Error {
	if limit <= 0 || usage.Total < limit {
		return nil
	}
	return messages.Errorf(messages.CodeBudget, "the %s has used %d tokens, and its budget is %d", who, usage.Total, limit)
}

// steers reports whether a message asks to join the running turn, and would
// lose none of its options by that.
func (s *session) steers(options *messages.Options) bool {
	return options != nil && options.WhenBusy == messages.BusySteer &&
		options.User == s.journal.Turn.Options.User && options.AnswerSchema == nil &&
		(options.Agent == "" || options.Agent == s.sys.AgentName(s.journal.State))
}

// admitSteering moves the queued messages that steer into the turn.
func (s *session) admitSteering() {
	turn := s.journal.Turn
	for _, queued := range s.journal.Queue {
		if !s.steers(queued.Options) {
			continue
		}
		s.record(messages.Steered{Queued: queued.Turn})
		for _, r := range s.waiters {
			if r.turn == queued.Turn {
				r.turn, r.startedIt = turn.ID, false
			}
		}
	}
}

// planSummary returns the compaction that must come before the next request, if any.
func (s *session) planSummary(agent *Agent) *summary.Job {
	run, window := s.run, s.journal.Window
	room := math.MaxInt32
	if agent.Window > 0 {
		room = agent.Window * journal.BytesPerToken
	}
	switch {
	case run.refusal != nil, run.overflowed && run.compactions < maxCompactions:
		room = min(room, s.journal.Weight())
	case run.compactions > 0 || agent.Window <= 0 || s.journal.Tokens() < agent.Window*4/5:
		return nil
	}
	// The summary and the messages kept take up to a quarter each, so the next
	// compaction is a long way off.
	cut := summary.Cut(window, room/4)
	if run.refusal != nil {
		cut = summary.PastImages(window)
	}
	if cut == 0 {
		return nil
	}
	job := &summary.Job{Old: window[:cut], Piece: room / 2}
	if question := s.journal.Turn.Message; !slices.Contains(window[cut:], question) {
		job.Question = question
	}
	return job
}

func (s *session) stopAsking() {
	if job := s.run.asking; job != nil {
		job.cancel()
		s.run.asking = nil
		s.topic.DropDraft()
	}
}

func (s *session) modelAnswered(job *modelJob) {
	if s.work == nil || s.run == nil || s.run.asking != job {
		return
	}
	switch {
	case job.summary != nil:
		s.summaryAnswered(job)
	case job.failure == nil:
		s.modelReplied(job)
	case job.failure.Code == messages.CodeOverflow:
		s.stopAsking()
		s.run.overflowed = true
	case summary.MayBlameImage(job.failure) && summary.PastImages(s.journal.Window) > 0:
		s.stopAsking()
		s.run.refusal = job.failure
	default:
		s.finishTurn(job.failure)
	}
}

func (s *session) summaryAnswered(job *modelJob) {
	s.stopAsking()
	s.countUsage(job.summary.Usage)
	s.run.compactions++
	switch {
	case job.failure == nil:
		s.run.overflowed, s.run.refusal = false, nil
		s.record(messages.Compacted{Summary: job.summary.Summary, Dropped: len(job.summary.Old)})
	case s.run.refusal != nil:
		s.finishTurn(s.run.refusal)
	case s.run.overflowed: // otherwise the request may fit even so
		s.finishTurn(job.failure)
	}
}

func (s *session) modelReplied(job *modelJob) {
	run, turn, response := s.run, s.journal.Turn, job.response
	if count, limit := len(response.Message.Calls), s.sys.Limits.CallsPerReply; count > limit {
		s.countUsage(response.Usage)
		s.finishTurn(messages.Errorf(messages.CodeTooLarge, "the model asked for %d calls in one reply, over the limit of %d", count, limit))
		return
	}
	job.cancel()
	run.asking, run.compactions, run.overflowed = nil, 0, false
	message, refusals := s.sys.digest(&response.Message, job.offer)
	s.record(messages.ModelReplied{Message: message, Agent: job.agent.Name, Took: job.took.Microseconds(), Truncated: response.Truncated})
	s.countUsage(response.Usage)
	s.trackCalls()
	for i, refusal := range refusals {
		if refusal != nil {
			run.calls[i].finish(refusal)
		}
	}
	switch limit := job.agent.Budget.TurnCalls; {
	case len(message.Calls) == 0:
		s.takeFinalAnswer(message)
	case limit > 0 && len(turn.Calls) > limit:
		s.endTurn(messages.Errorf(messages.CodeBudget, "the turn asks for %d tool calls, and its budget is %d", len(turn.Calls), limit))
	}
}

func (s *session) takeFinalAnswer(message *messages.Message) {
	turn := s.journal.Turn
	var problem error
	if want := turn.Options.AnswerSchema; want != nil {
		problem = s.sys.answers.Check(want, message.Text())
	}
	switch {
	case problem == nil:
		s.finishTurn(nil)
	case turn.Corrections < s.sys.Limits.Corrections:
		s.record(messages.MessageAdded{Message: new(messages.User(answer.Correction(problem)))})
	default:
		s.finishTurn(messages.Errorf(messages.CodeInvalidAnswer, "the answer is still invalid after %d corrections: %v", turn.Corrections, problem))
	}
}

func (s *session) countUsage(usage messages.Usage) {
	if usage != (messages.Usage{}) {
		usage.Total = max(usage.Total, usage.Input+usage.Output)
		s.record(messages.UsageCounted{Usage: usage})
		s.next.usage = s.next.usage.Plus(usage)
	}
}
