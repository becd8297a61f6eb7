package journal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
)

// ChildSeparator joins a delegated call's id to the id of its child's call.
const ChildSeparator = "."

// Call is what the journal knows of one call.
type Call struct {
	*messages.Call
	// Result is nil until the call has finished.
	Result *messages.Result
	// Child is set once the call is delegated to a sub-agent.
	Child *Child
	// Asked is set while the call waits for a person, and Approved after a yes.
	Asked, Approved bool
	// Started is set from the moment at which the call may have run.
	Started bool
}

// Child is a parent's knowledge of a sub-agent's session.
type Child struct {
	Session, Agent string
	// Cursor is the last of the child's records that the parent has acted on.
	Cursor int64
	// Answers are for the child's approvals, by the child's own call ids. They
	// are safe to deliver again.
	Answers []messages.ApprovalAnswered

	pending []messages.Call
}

// Find returns the index in Step of the unfinished call that id names or lies
// within, or -1.
func (t *Turn) Find(id string) int {
	own, _, _ := strings.Cut(id, ChildSeparator)
	step := t.Step()
	for i := range step {
		if step[i].Result == nil && step[i].ID == own {
			return i
		}
	}
	return -1
}

// Pending returns copies of the calls that wait for a person, sub-agents' included.
func (t *Turn) Pending() []messages.Call {
	pending := []messages.Call{}
	for _, call := range t.Step() {
		switch {
		case call.Result != nil:
		case call.Asked:
			pending = append(pending, call.Clone())
		case call.Child != nil:
			pending = append(pending, messages.CloneCalls(call.Child.pending)...)
		}
	}
	return pending
}

func idOf(call *messages.Call) string {
	if call == nil {
		return ""
	}
	return call.ID
}

func (t *Turn) applyToCall(id string, fact messages.Fact) error {
	i := t.Find(id)
	if i < 0 {
		return fmt.Errorf("call %q is not open", id)
	}
	call := &t.Step()[i]
	if finished, ok := fact.(messages.CallFinished); ok {
		call.Result = finished.Result
		return nil
	}
	if call.Child != nil {
		call.Child.apply(fact)
		return nil
	}
	switch fact := fact.(type) {
	case messages.ApprovalRequested:
		call.Asked = true
	case messages.ApprovalAnswered:
		call.Asked, call.Approved = false, fact.Approved
	case messages.CallStarted:
		call.Started = true
	case messages.CallDelegated:
		call.Started, call.Child = true, &Child{Session: fact.Child, Agent: fact.Agent}
	}
	return nil
}

func (c *Child) apply(fact messages.Fact) {
	switch fact := fact.(type) {
	case messages.UsageCounted:
		c.Cursor = fact.Child.Seq
	case messages.ApprovalRequested:
		if fact.Child != nil {
			c.Cursor = fact.Child.Seq
		}
		c.pending = append(c.pending, *fact.Call)
	case messages.ApprovalAnswered:
		c.pending = slices.DeleteFunc(c.pending, func(call messages.Call) bool { return call.ID == fact.CallID })
		_, fact.CallID, _ = strings.Cut(fact.CallID, ChildSeparator)
		c.Answers = append(c.Answers, fact)
	}
}
