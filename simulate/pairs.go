package simulate

import (
	"fmt"

	"github.com/agentruntime/agent-runtime/messages"
)

// checkPairs makes sure that each call has exactly one result, directly after it and in call order.
func checkPairs(history []*messages.Message) error {
	var open []messages.Call
	for i, message := range history {
		switch isResult := message.Role == messages.RoleTool && message.Result != nil; {
		case isResult && len(open) == 0:
			return fmt.Errorf("message %d is a result for %q, which no call awaits", i, message.Result.CallID)
		case len(open) > 0 && (!isResult || message.Result.CallID != open[0].ID):
			return fmt.Errorf("message %d should be the result of call %q to %s", i, open[0].ID, open[0].Name)
		case isResult:
			open = open[1:]
		default:
			open = message.Calls
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("call %q to %s has no result", open[0].ID, open[0].Name)
	}
	return nil
}
