package main

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/agentruntime/agent-runtime/bench/workload"
)

// sdkLoop is the loop that one writes by hand on openai-go's typed API. It runs
// the calls one after another, which is cheapest.
func sdkLoop(setup workload.Setup) (workload.Subject, error) {
	client := openai.NewClient(option.WithBaseURL(setup.URL), option.WithAPIKey("key"), option.WithHTTPClient(workload.PooledClient))
	open := sdkChat
	if setup.Wire == workload.Responses {
		open = sdkResponses
	}
	return workload.Subject{Open: func(history []string) (workload.Conversation, error) { return open(&client, history), nil }}, nil
}

var sdkSchema = map[string]any{
	"type": "object", "required": []string{"order", "days"}, "additionalProperties": false,
	"properties": map[string]any{
		"order": map[string]any{"type": "string", "description": "Order number"},
		"days":  map[string]any{"type": "integer", "description": "How far back to look"},
	},
}

func runTool(ctx context.Context, arguments string) string {
	var in workload.Input
	if err := json.Unmarshal([]byte(arguments), &in); err != nil {
		return err.Error()
	}
	text, _ := workload.Run(ctx, in)
	return text
}

func sdkChat(client *openai.Client, history []string) workload.Conversation {
	opening := openai.ChatCompletionNewParams{Model: "bench", Messages: slices.Concat(
		[]openai.ChatCompletionMessageParamUnion{openai.SystemMessage(workload.Instructions)},
		workload.Alternate(history, openai.UserMessage[string], openai.AssistantMessage[string]))}
	for i := range workload.Tools {
		opening.Tools = append(opening.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: workload.ToolName(i), Description: openai.String(workload.Description), Parameters: sdkSchema,
		}))
	}
	return workload.Conversation{Turn: func(ctx context.Context) (received int, _ error) {
		for params := opening; ; {
			var whole openai.ChatCompletionAccumulator
			stream := client.Chat.Completions.NewStreaming(ctx, params)
			for stream.Next() {
				chunk := stream.Current()
				if whole.AddChunk(chunk); len(chunk.Choices) > 0 {
					received += len(chunk.Choices[0].Delta.Content)
				}
			}
			if _ = stream.Close(); stream.Err() != nil || len(whole.Choices[0].Message.ToolCalls) == 0 {
				return received, stream.Err()
			}
			params.Messages = append(params.Messages, whole.Choices[0].Message.ToParam())
			for _, call := range whole.Choices[0].Message.ToolCalls {
				params.Messages = append(params.Messages, openai.ToolMessage(runTool(ctx, call.Function.Arguments), call.ID))
			}
		}
	}}
}

func sdkResponses(client *openai.Client, history []string) workload.Conversation {
	message := func(role responses.EasyInputMessageRole) func(string) responses.ResponseInputItemUnionParam {
		return func(text string) responses.ResponseInputItemUnionParam {
			return responses.ResponseInputItemParamOfMessage(text, role)
		}
	}
	opening := responses.ResponseNewParams{Model: "bench", Instructions: openai.String(workload.Instructions), Store: openai.Bool(false)}
	opening.Input.OfInputItemList = workload.Alternate(history, message(responses.EasyInputMessageRoleUser), message(responses.EasyInputMessageRoleAssistant))
	for i := range workload.Tools {
		tool := responses.ToolParamOfFunction(workload.ToolName(i), sdkSchema, false)
		tool.OfFunction.Description = openai.String(workload.Description)
		opening.Tools = append(opening.Tools, tool)
	}
	return workload.Conversation{Turn: func(ctx context.Context) (received int, _ error) {
		for params := opening; ; {
			var added []responses.ResponseInputItemUnionParam
			stream := client.Responses.NewStreaming(ctx, params)
			for stream.Next() {
				switch event := stream.Current(); {
				case event.Type == "response.output_text.delta":
					received += len(event.Delta)
				case event.Type == "response.output_item.done" && event.Item.Type == "function_call":
					call := event.Item.AsFunctionCall()
					output := responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(call.CallID)}
					output.Output.OfString = openai.String(runTool(ctx, call.Arguments))
					added = append(added, responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.CallID, call.Name),
						responses.ResponseInputItemUnionParam{OfFunctionCallOutput: &output})
				}
			}
			if _ = stream.Close(); stream.Err() != nil || added == nil {
				return received, stream.Err()
			}
			params.Input.OfInputItemList = append(params.Input.OfInputItemList, added...)
		}
	}}
}
