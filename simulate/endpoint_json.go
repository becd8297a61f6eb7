package simulate

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// The part of Chat Completions that the endpoint reads and writes.
type (
	chatRequest struct {
		Messages []chatMessage `json:"messages"`
		Stream   bool          `json:"stream"`
		Tools    []struct {
			Function struct {
				Name        string          `json:"name"`
				Description string          `json:"description"`
				Parameters  json.RawMessage `json:"parameters"`
			} `json:"function"`
		} `json:"tools"`
	}
	chatMessage struct {
		Role    messages.Role `json:"role,omitempty"`
		Content chatText      `json:"content,omitempty"`
		Calls   []chatCall    `json:"tool_calls,omitempty"`
		CallID  string        `json:"tool_call_id,omitempty"`
	}
	chatCall struct {
		Index    int          `json:"index"`
		ID       string       `json:"id"`
		Type     string       `json:"type"`
		Function chatFunction `json:"function"`
	}
	chatFunction struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	}
	completion struct {
		ID      string        `json:"id"`
		Object  string        `json:"object"`
		Created int64         `json:"created"`
		Model   string        `json:"model"`
		Choices [1]chatChoice `json:"choices"`
		Usage   *chatUsage    `json:"usage,omitempty"`
	}
	chatChoice struct {
		Index        int          `json:"index"`
		Delta        *chatMessage `json:"delta,omitempty"`
		Message      *chatMessage `json:"message,omitempty"`
		FinishReason *string      `json:"finish_reason"`
	}
	chatUsage struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
		Total  int64 `json:"total_tokens"`
	}
)

// chatText is content, which a request gives as a string or as a list of parts.
type chatText string

func (t *chatText) UnmarshalJSON(data []byte) error {
	content := gjson.ParseBytes(data)
	var text strings.Builder
	text.WriteString(content.Str)
	for _, part := range content.Get("#.text").Array() {
		text.WriteString(part.Str)
	}
	*t = chatText(text.String())
	return nil
}

func (r *chatRequest) request() *models.Request {
	request := new(models.Request)
	for _, tool := range r.Tools {
		request.Tools = append(request.Tools, &messages.ToolDefinition{
			Name: tool.Function.Name, Description: tool.Function.Description, Schema: tool.Function.Parameters,
		})
	}
	for _, sent := range r.Messages {
		message := &messages.Message{Role: sent.Role, Parts: []messages.Part{messages.TextPart(string(sent.Content))}}
		if sent.Role == messages.RoleTool {
			message.Parts, message.Result = nil, &messages.Result{CallID: sent.CallID, Parts: message.Parts}
		}
		for _, call := range sent.Calls {
			message.Calls = append(message.Calls, messages.Call{ID: call.ID, Name: call.Function.Name})
		}
		request.Messages = append(request.Messages, message)
	}
	return request
}

func chatCalls(reply *plannedReply) []chatCall {
	calls := make([]chatCall, len(reply.calls))
	for i, call := range reply.calls {
		calls[i] = chatCall{
			Index: i, ID: fmt.Sprintf("call_%x_%d", reply.key, i), Type: "function",
			Function: chatFunction{Name: call.Name, Arguments: string(call.Arguments)},
		}
	}
	return calls
}

func chunkOf(reply *plannedReply, delta chatMessage) completion {
	return completion{
		ID: fmt.Sprintf("chatcmpl-%x", reply.key), Object: "chat.completion.chunk", Created: time.Now().Unix(), Model: "simulated",
		Choices: [1]chatChoice{{Delta: &delta}},
	}
}

func lastChunk(reply *plannedReply) completion {
	chunk, usage, reason := chunkOf(reply, chatMessage{}), reply.usage(), "stop"
	if len(reply.calls) > 0 {
		reason = "tool_calls"
	}
	chunk.Choices[0].FinishReason = &reason
	chunk.Usage = &chatUsage{Input: usage.Input, Output: usage.Output, Total: usage.Total}
	return chunk
}

func wholeCompletion(reply *plannedReply) completion {
	whole := lastChunk(reply)
	whole.Object, whole.Choices[0].Delta = "chat.completion", nil
	whole.Choices[0].Message = &chatMessage{Role: messages.RoleAssistant, Content: chatText(reply.text), Calls: chatCalls(reply)}
	return whole
}
