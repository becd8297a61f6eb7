package simulate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/calculator"
	"github.com/agentruntime/agent-runtime/tools/preferences"
	"github.com/agentruntime/agent-runtime/tools/todo"
)

// useBuiltInWorkload runs the calculator, to-do and preference tools for real. Beside
// them are three fakes: one that is safe to repeat, one that is not, and one that needs approval.
func (c *Config) useBuiltInWorkload() {
	type order struct {
		OrderID string `json:"order_id"`
	}
	type mail struct {
		Email   string `json:"email"`
		Subject string `json:"subject"`
	}
	c.Tools = slices.Concat(todo.Tools(), preferences.Tools(), []tools.Tool{
		calculator.New(),
		tools.New("order_status", "Where an order is now", onlyFaked[order], tools.Idempotent()),
		tools.New("send_email", "Sends a mail to the customer", onlyFaked[mail]),
		tools.New("refund_order", "Pays an order back", onlyFaked[order], tools.NeedsApproval()),
	})
	c.Pure = slices.Concat(c.Pure, []string{"calculator", "*_todo*", "*_preference*"})
	arguments := map[string][]json.RawMessage{"complete_todo": {json.RawMessage(`{"id":1}`)}}
	maps.Copy(arguments, c.Arguments)
	c.Arguments = arguments
	c.Agents = []runtime.Agent{{Prepare: func(_ context.Context, step *runtime.Step) error {
		if step.State.Same(messages.State{}, todo.Key.Name()) { // the list is empty
			step.Hide("complete_todo")
		}
		return nil
	}}}
	if c.Faults > 0 { // so that a hang ends by a real timeout
		c.Limits.ToolTimeout = cmp.Or(c.Limits.ToolTimeout, time.Second+c.Latency)
	}
}

func onlyFaked[In any](context.Context, In) (string, error) {
	return "", errors.New("this tool of the built-in workload exists only as a fake")
}
