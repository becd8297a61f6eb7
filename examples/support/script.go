package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

var (
	orderNumber = regexp.MustCompile(`\b\d{4}\b`)
	oneTimeCode = regexp.MustCompile(`\b\d{6}\b`)
)

// scriptedModel plays both agents. It goes by keywords, the last result and the tools on offer.
func scriptedModel() models.Model {
	return scripted.Func(func(request *models.Request) scripted.Step {
		return nextStep(request).WithUsage(messages.Usage{Input: 400, Output: 40})
	})
}

func nextStep(request *models.Request) scripted.Step {
	var said, number string
	for _, message := range request.Messages {
		if message.Role == messages.RoleUser {
			said = strings.ToLower(message.Text())
			if found := orderNumber.FindString(said); found != "" {
				number = found
			}
		}
	}
	code, result := oneTimeCode.FindString(said), request.Last().Result

	switch {
	case result != nil && result.Name == "verify_identity" && offers(request, "refund") && number != "":
		return call("refund", "order", number)
	case result != nil && result.Error != nil:
		return scripted.Text("Sorry, " + result.Error.Message)
	case result != nil:
		return scripted.Text(result.Text())
	case offers(request, "read_policy"):
		return scripted.Calls(scripted.Call("read_policy", "{}"))
	case code != "":
		return call("verify_identity", "code", code)
	case strings.Contains(said, "policy"):
		return call("policy_expert", "task", "How long do customers have to return goods?")
	case !orderNumber.MatchString(said):
		return scripted.Text("I am a script. Ask about the policy, about order 1017, or for a refund of it.")
	case !strings.Contains(said, "refund"):
		return call("get_order", "order", number)
	case offers(request, "refund"):
		return call("refund", "order", number)
	default:
		return scripted.Text("Please give me the code that we sent to your phone.")
	}
}

func call(tool, argument, value string) scripted.Step {
	return scripted.Calls(scripted.Call(tool, fmt.Sprintf("{%q: %q}", argument, value)))
}

func offers(request *models.Request, name string) bool {
	return slices.ContainsFunc(request.Tools, func(tool *messages.ToolDefinition) bool { return tool.Name == name })
}
