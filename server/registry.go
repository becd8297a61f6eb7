package server

import (
	"encoding/json"
	"errors"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

type toolList struct {
	Tools []runtime.ToolInfo `json:"tools"`
}

func listTools(x *exchange, _ none) (toolList, error) {
	tools, err := x.tenant().Tools(x.r.Context())
	return toolList{Tools: tools}, err
}

// callTool answers a refusal with an error, and a tool's own failure with its report.
func callTool(x *exchange, arguments json.RawMessage) (messages.CallReport, error) {
	result, err := x.tenant().Call(x.r.Context(), x.text(toolName), arguments)
	if err != nil {
		switch result.Error.Code {
		case messages.CodeUnknownTool, messages.CodeInvalidArguments, messages.CodePermissionDenied:
			return messages.CallReport{}, err
		case messages.CodeUnavailable:
			if errors.Is(err, runtime.ErrClosed) {
				return messages.CallReport{}, errDraining
			}
		}
	}
	return messages.Report(messages.Call{ID: result.CallID, Name: result.Name, Arguments: arguments}, &result), nil
}

// service is what the console needs to know before it shows anything.
type service struct {
	Tenant string         `json:"tenant"`
	Demo   string         `json:"demo,omitempty" jsonschema_description:"The label of a demo."`
	Agents []agentSummary `json:"agents" jsonschema_description:"The first takes new sessions."`
}

type agentSummary struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

func describeService(x *exchange, _ none) (service, error) {
	described := service{Tenant: x.tenantName, Demo: x.server.demoLabel}
	for _, agent := range x.server.rt.Agents() {
		described.Agents = append(described.Agents, agentSummary{Name: agent.Name, Description: agent.Description})
	}
	return described, nil
}
