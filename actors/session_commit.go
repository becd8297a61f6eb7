package actors

import (
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

// commitGrace is how long an ending turn waits for an Update function.
const commitGrace = 500 * time.Millisecond

// commit applies a returned call's changes to the state as it is now. Update
// functions are the tool's code, so they run on a tool actor.
func (c *callRun) commit() {
	s, staged := c.s, c.outcome.staged
	if !staged.RunsToolCode() {
		changes, _, err := staged.Commit(s.journal.State)
		c.conclude(changes, err)
		return
	}
	c.phase = committing
	if s.run.ending != nil {
		c.allow(commitGrace)
	} else {
		c.allow(s.sys.timeoutOf(c.tool))
	}
	c.assign(&toolJob{task: resolveUpdates, call: c.outcome.call, staged: staged, base: s.journal.State})
}

// maxResolves bounds how often a commit starts over because the host wrote to
// the same keys while its Update functions ran.
const maxResolves = 64

func (c *callRun) updatesResolved(job *toolJob) {
	c.resolves++
	switch {
	case job.result != nil:
		c.conclude(nil, job.result.Error)
	case job.staged.Unaffected(job.base, c.s.journal.State):
		c.conclude(job.changes, nil)
	case c.resolves < maxResolves:
		c.phase = returned
	default:
		c.fail(conflict("other writers kept changing the same keys", c.outcome.result))
	}
}

// conclude records the changes together with the result, or else a conflict.
func (c *callRun) conclude(changes []messages.Change, err error) {
	if err == nil {
		err = c.s.checkChanges(changes)
	}
	if err != nil {
		c.fail(conflict(err.Error(), c.outcome.result))
		return
	}
	c.s.record(messages.StateChanged{CallID: c.ID, Changes: changes})
	c.finish(c.outcome.result)
}
