package simulate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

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
	if c.Faults == 0 { // the model cannot know an item's id, so many such calls would fail
		c.Tools = slices.DeleteFunc(c.Tools, func(tool tools.Tool) bool {
			spec, _ := tool.Spec()
			return spec.Name == "complete_todo"
		})
		return
	}
	c.Limits.ToolTimeout = cmp.Or(c.Limits.ToolTimeout, time.Second+c.Latency) // so that a hang ends by a real timeout
}

func onlyFaked[In any](context.Context, In) (string, error) {
	return "", errors.New("this tool of the built-in workload exists only as a fake")
}
