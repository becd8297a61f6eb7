package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	einoopenai "github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"

	"github.com/agentruntime/agent-runtime/bench/workload"
)

func einoReact(setup workload.Setup) (workload.Subject, error) {
	chat, tools, err := einoParts(setup)
	if err != nil {
		return workload.Subject{}, err
	}
	agent, err := react.NewAgent(context.Background(), &react.AgentConfig{ToolCallingModel: chat, ToolsConfig: tools})
	opening := []*schema.Message{schema.SystemMessage(workload.Instructions)}
	return einoSubject(opening, func(ctx context.Context, input []*schema.Message) (int, error) {
		if setup.Wire == workload.InProcess {
			answer, err := agent.Generate(ctx, input)
			if err != nil {
				return 0, err
			}
			return len(answer.Content), nil
		}
		stream, err := agent.Stream(ctx, input)
		if err != nil {
			return 0, err
		}
		return readEino(stream)
	}), err
}

func einoADK(setup workload.Setup) (workload.Subject, error) {
	chat, tools, err := einoParts(setup)
	if err != nil {
		return workload.Subject{}, err
	}
	agent, err := adk.NewChatModelAgent(context.Background(), &adk.ChatModelAgentConfig{
		Name: "bench", Description: "bench", Instruction: workload.Instructions, Model: chat, ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: tools},
	})
	runner := adk.NewRunner(context.Background(), adk.RunnerConfig{Agent: agent, EnableStreaming: setup.Wire != workload.InProcess})
	return einoSubject(nil, func(ctx context.Context, input []*schema.Message) (received int, err error) {
		events := runner.Run(ctx, input)
		for event, more := events.Next(); more && err == nil; event, more = events.Next() {
			switch {
			case event.Err != nil:
				err = event.Err
			case event.Output.MessageOutput.IsStreaming:
				received, err = readEino(event.Output.MessageOutput.MessageStream)
			default:
				received = len(event.Output.MessageOutput.Message.Content)
			}
		}
		return received, err
	}), err
}

func einoParts(setup workload.Setup) (model.ToolCallingChatModel, compose.ToolsNodeConfig, error) {
	var tools compose.ToolsNodeConfig
	for i := range workload.Tools {
		tool, err := utils.InferTool(workload.ToolName(i), workload.Description, workload.Run)
		if err != nil {
			return nil, tools, err
		}
		tools.Tools = append(tools.Tools, tool)
	}
	if setup.Wire == workload.InProcess {
		return newEinoModel(setup.Gate), tools, nil
	}
	chat, err := einoopenai.NewChatModel(context.Background(), &einoopenai.ChatModelConfig{
		APIKey: "key", BaseURL: setup.URL, Model: "bench", HTTPClient: workload.PooledClient,
	})
	return chat, tools, err
}

func einoSubject(opening []*schema.Message, turn func(context.Context, []*schema.Message) (int, error)) workload.Subject {
	return workload.Subject{Open: func(history []string) (workload.Conversation, error) {
		input := slices.Concat(opening, workload.Alternate(history, schema.UserMessage, func(text string) *schema.Message { return schema.AssistantMessage(text, nil) }))
		return workload.Conversation{Turn: func(ctx context.Context) (int, error) { return turn(ctx, slices.Clip(input)) }}, nil
	}}
}

func readEino(stream *schema.StreamReader[*schema.Message]) (received int, _ error) {
	defer stream.Close()
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return received, nil
		}
		if err != nil {
			return 0, err
		}
		received += len(chunk.Content)
	}
}

// einoModel is the in-process model. The methods that it lacks are never called.
type einoModel struct {
	model.ToolCallingChatModel
	gate  func()
	calls []schema.ToolCall
}

func newEinoModel(gate func()) *einoModel {
	m := &einoModel{gate: gate}
	for i := range workload.Calls {
		m.calls = append(m.calls, schema.ToolCall{ID: fmt.Sprint("call_", i), Function: schema.FunctionCall{Name: workload.ToolName(i), Arguments: workload.Arguments}})
	}
	return m
}

func (m *einoModel) WithTools([]*schema.ToolInfo) (model.ToolCallingChatModel, error) { return m, nil }

func (m *einoModel) Generate(_ context.Context, input []*schema.Message, _ ...model.Option) (*schema.Message, error) {
	if m.gate != nil {
		m.gate()
	}
	if input[len(input)-1].Role == schema.Tool {
		return schema.AssistantMessage(workload.Answer, nil), nil
	}
	return schema.AssistantMessage("", m.calls), nil
}
