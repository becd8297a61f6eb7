package actors

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/agentruntime/agent-runtime/internal/feed"
	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/tools"
)

// Task is the arguments of a call to a sub-agent.
type Task struct {
	Task string `json:"task" jsonschema:"minLength=1" jsonschema_description:"What to do, with all that is needed for it. The agent sees nothing else of this conversation."`
}

// childLink follows a sub-agent's turn for its parent, as any caller would,
// while that turn is at work. All that it sends is safe to send again, so after
// an approval or a restart the parent simply makes a new link.
type childLink struct {
	call    *callRun // for the session actor only
	cancel  context.CancelFunc
	stopped chan struct{}

	session *session // sys and self only
	topic   *feed.Topic
	turn    int64
	callID  string
	answers []messages.ApprovalAnswered
	send    messages.Command
}

// delegate suspends the call behind a child session. The child's id derives
// from the call's key, so no second child can ever be started.
func (c *callRun) delegate() {
	s := c.s
	if limit := s.sys.Limits.AgentDepth; s.journal.Turn.Options.Depth >= limit {
		c.fail(messages.Errorf(messages.CodeUnavailable, "sub-agents are already nested to the limit of %d; do this task yourself", limit))
		return
	}
	identity := c.identity()
	s.record(messages.CallDelegated{Call: c.Call.Call, Child: ChildPrefix + identity.Key(), Agent: c.tool.Agent})
	c.linkToChild()
}

func (c *callRun) linkToChild() {
	s, turn, identity := c.s, c.s.journal.Turn, c.identity()
	if c.span == nil {
		c.span = s.run.span.StartCall(c.Call.Call)
	}
	ctx, cancel := context.WithCancel(c.span.In(s.run.values))
	var task Task
	if json.Unmarshal(c.Arguments, &task) != nil || task.Task == "" {
		task.Task = string(c.Arguments) // a tool with a schema of its own
	}
	link := &childLink{
		call: c, cancel: cancel, stopped: make(chan struct{}),
		session: s, topic: s.topic, turn: turn.ID, callID: c.ID, answers: c.Child.Answers,
		send: messages.Command{
			Op: messages.OpSend, Session: c.childID(), Waiting: identity.Blocked(),
			Message: new(messages.User(task.Task)), Wait: true, Detached: true, After: c.Child.Cursor,
			Options: &messages.Options{
				User: turn.Options.User, Key: c.ID, Agent: c.Child.Agent, Trace: telemetry.Carrier(ctx),
				Parent: s.entry.id.ID, Depth: turn.Options.Depth + 1, Approve: s.approvalList(),
			},
		},
	}
	c.phase, c.link = delegated, link
	s.whenSaved(func() { s.sys.dispatcher.Schedule(func() { link.run(ctx) }) })
}

func (c *callRun) childID() messages.SessionID {
	return messages.SessionID{Tenant: c.s.entry.id.Tenant, ID: c.Child.Session}
}

// run keeps trying for as long as a dead process could hold the child.
func (l *childLink) run(ctx context.Context) {
	defer close(l.stopped)
	sys := l.session.sys
	const pauses = 16
	reply, err := l.follow(ctx)
	for i := 0; i < 2*pauses && (errors.Is(err, stores.ErrInUse) || errors.Is(err, errStore)); i++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sys.Limits.LeaseTime / pauses):
		}
		reply, err = l.follow(ctx)
	}
	sys.send(l.session.self, childSettled{link: l, reply: reply, err: err})
}

var errStore = &messages.Error{Code: messages.CodeStore}

func (l *childLink) follow(ctx context.Context) (messages.Reply, error) {
	sys := l.session.sys
	for _, answer := range l.answers {
		_, err := sys.Router.Do(ctx, messages.Command{
			Op: messages.OpAnswer, Session: l.send.Session, Waiting: l.send.Waiting,
			Call: answer.CallID, Approve: answer.Approved, Reason: answer.Reason,
		}, nil)
		if err != nil && messages.AsError(err, "").Code != messages.CodeNotPending {
			return messages.Reply{}, err
		}
	}
	return sys.Router.Do(ctx, l.send, func(event messages.Event) bool {
		l.send.After = max(l.send.After, event.Seq)
		if event.Type == messages.EventUsage || event.Type == messages.EventApprovalRequested {
			sys.send(l.session.self, childReported{link: l, event: event})
		}
		l.topic.PublishChild(l.turn, l.callID, event)
		return true
	})
}

// childReported journals the child's usage and approvals as the parent's own.
func (s *session) childReported(report childReported) {
	c, event := report.link.call, report.event
	if c.link != report.link {
		return
	}
	cursor := &messages.ChildCursor{CallID: c.ID, Seq: event.Seq}
	if event.Type == messages.EventApprovalRequested {
		call := event.Call.Clone()
		call.ID = c.ID + journal.ChildSeparator + call.ID
		s.record(messages.ApprovalRequested{Call: &call, Child: cursor})
		return
	}
	s.record(messages.UsageCounted{Usage: *event.Usage, Child: cursor})
	if agent, _ := s.sys.Agent(s.journal.Turn.Agent); agent != nil {
		if problem := overTokens(agent.Budget, &s.journal); problem != nil {
			s.endTurn(problem)
		}
	}
}

func (s *session) childSettled(settled childSettled) {
	c, reply := settled.link.call, settled.reply
	switch {
	case c.link != settled.link:
	case errors.Is(settled.err, ErrClosed) && s.sys.closing.Load():
		// The parent is about to be halted too, and Resume will link again.
	case settled.err != nil:
		c.cancelChild()
		c.fail(outcomeUnknown("contact with the sub-agent was lost: " + settled.err.Error()))
	case reply.Status == messages.StatusAwaitingApproval:
		c.release(nil)
		c.phase = suspended
	case reply.Error != nil:
		c.fail(messages.Errorf(messages.CodeFailed, "the sub-agent gave no answer (%s), and may have done part of the task: %v", reply.Error.Code, reply.Error))
	default:
		c.finish(toolrun.Result(tools.Output{Parts: []messages.Part{messages.TextPart(reply.Text)}}, nil, s.sys.Limits.ResultBytes))
	}
}

// cancelChild waits for the link to stop, so that the cancel cannot overtake
// the message that starts the child. If the cancel is lost, the child stays as
// it is: nothing resumes a child but its parent.
func (c *callRun) cancelChild() {
	sys, link, identity := c.s.sys, c.link, c.identity()
	command := messages.Command{Op: messages.OpCancel, Session: c.childID(), Waiting: identity.Blocked()}
	c.s.whenSaved(func() {
		sys.dispatcher.Schedule(func() {
			if link != nil {
				<-link.stopped
			}
			_, _ = sys.Router.Do(sys.ctx, command, nil)
		})
	})
}

// linkedChildren returns the sub-agents' sessions that are at work.
func (s *session) linkedChildren() (children []messages.SessionID) {
	if s.run == nil {
		return nil
	}
	for i := range s.run.calls {
		if c := &s.run.calls[i]; c.link != nil {
			children = append(children, c.childID())
		}
	}
	return children
}
