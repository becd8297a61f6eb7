// Command fantasy takes Fantasy's samples for the peers command. It is a module
// of its own because Fantasy builds only with an older openai-go.
package main

import (
	"context"
	"fmt"

	"charm.land/fantasy"
	fantasyopenai "charm.land/fantasy/providers/openai"

	"github.com/agentruntime/agent-runtime/bench/workload"
)

func main() { workload.SampleIfAsked(func(string) workload.Builder { return fantasyAgent }) }

func fantasyAgent(setup workload.Setup) (workload.Subject, error) {
	model, err := newFantasyModel(setup)
	if err != nil {
		return workload.Subject{}, err
	}
	var tools []fantasy.AgentTool
	for i := range workload.Tools {
		tools = append(tools, fantasy.NewParallelAgentTool(workload.ToolName(i), workload.Description,
			func(ctx context.Context, in workload.Input, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
				text, err := workload.Run(ctx, in)
				return fantasy.NewTextResponse(text), err
			}))
	}
	agent := fantasy.NewAgent(model, fantasy.WithSystemPrompt(workload.Instructions), fantasy.WithTools(tools...))
	return workload.Subject{Open: func(history []string) (workload.Conversation, error) {
		input := workload.Alternate(history, fantasyMessage(fantasy.MessageRoleUser), fantasyMessage(fantasy.MessageRoleAssistant))[:len(history)]
		return workload.Conversation{Turn: func(ctx context.Context) (received int, _ error) {
			if setup.Wire == workload.InProcess {
				result, err := agent.Generate(ctx, fantasy.AgentCall{Prompt: workload.Question, Messages: input})
				if err != nil {
					return 0, err
				}
				return len(result.Response.Content.Text()), nil
			}
			_, err := agent.Stream(ctx, fantasy.AgentStreamCall{Prompt: workload.Question, Messages: input, OnTextDelta: func(_, text string) error {
				received += len(text)
				return nil
			}})
			return received, err
		}}, nil
	}}, nil
}

func fantasyMessage(role fantasy.MessageRole) func(string) fantasy.Message {
	return func(text string) fantasy.Message {
		return fantasy.Message{Role: role, Content: []fantasy.MessagePart{fantasy.TextPart{Text: text}}}
	}
}

func newFantasyModel(setup workload.Setup) (fantasy.LanguageModel, error) {
	if setup.Wire != workload.InProcess {
		provider, err := fantasyopenai.New(fantasyopenai.WithBaseURL(setup.URL), fantasyopenai.WithAPIKey("key"), fantasyopenai.WithHTTPClient(workload.PooledClient))
		if err != nil {
			return nil, err
		}
		return provider.LanguageModel(context.Background(), "bench")
	}
	model := &fantasyModel{gate: setup.Gate}
	for i := range workload.Calls {
		model.calls = append(model.calls, fantasy.ToolCallContent{ToolCallID: fmt.Sprint("call_", i), ToolName: workload.ToolName(i), Input: workload.Arguments})
	}
	return model, nil
}

// fantasyModel is the in-process model. The methods that it lacks are never called.
type fantasyModel struct {
	fantasy.LanguageModel
	gate  func()
	calls fantasy.ResponseContent
}

func (m *fantasyModel) Generate(_ context.Context, call fantasy.Call) (*fantasy.Response, error) {
	if m.gate != nil {
		m.gate()
	}
	if call.Prompt[len(call.Prompt)-1].Role == fantasy.MessageRoleTool {
		return &fantasy.Response{Content: fantasy.ResponseContent{fantasy.TextContent{Text: workload.Answer}}, FinishReason: fantasy.FinishReasonStop}, nil
	}
	return &fantasy.Response{Content: m.calls, FinishReason: fantasy.FinishReasonToolCalls}, nil
}
