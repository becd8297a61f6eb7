package openai

import (
	"cmp"
	"fmt"
	"strings"

	json "github.com/goccy/go-json"
	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

const reasoningContent = "reasoning_content"

type chatChunk struct {
	Choices [1]struct {
		Index        int             `json:"index"`
		Delta        chatDelta       `json:"delta"`
		Message      *chatDelta      `json:"message"` // from a server that does not stream
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *usage          `json:"usage"`
	Error json.RawMessage `json:"error"`
	// Message is set only on an error that has no wrapper.
	Message json.RawMessage `json:"message"`
}

type chatDelta struct {
	Content          chatContent     `json:"content"`
	Refusal          string          `json:"refusal"`
	Reasoning        *string         `json:"reasoning"`
	ReasoningContent *string         `json:"reasoning_content"`
	ReasoningDetails []detail        `json:"reasoning_details"`
	ToolCalls        []callDelta     `json:"tool_calls"`
	ExtraContent     json.RawMessage `json:"extra_content"`
}

// chatContent is a string, or a list of text and thinking parts.
type chatContent struct {
	text     wire.Text
	thinking string
}

func (c *chatContent) UnmarshalJSON(data []byte) error {
	if len(data) == 0 || data[0] != '[' {
		return c.text.UnmarshalJSON(data)
	}
	var text, thinking strings.Builder
	for _, part := range gjson.ParseBytes(data).Array() {
		text.WriteString(part.Get("text").Str)
		for _, thought := range part.Get("thinking").Array() {
			thinking.WriteString(cmp.Or(thought.Str, thought.Get("text").Str))
		}
	}
	c.text, c.thinking = wire.Text(text.String()), thinking.String()
	return nil
}

type chatDecoder struct {
	reply    *wire.Reply
	chunk    chatChunk
	template template

	text, reasoning strings.Builder
	reasoningField  string
	details         details
	extra           json.RawMessage
	calls           callList
	finish          string
	done            bool
}

func (*chat) NewDecoder(reply *wire.Reply) wire.Decoder { return &chatDecoder{reply: reply} }

func (d *chatDecoder) Event(name, data []byte) (wire.Step, error) {
	if text, ok := d.template.match(data); ok {
		d.addText(string(text))
		return wire.Progress, nil
	}
	switch {
	case string(data) == "[DONE]":
		d.done = true
		return wire.Done, nil
	case string(name) == "error" || data[0] == '[':
		return 0, wire.StreamError(data)
	case string(name) == "ping":
		return wire.KeepAlive, nil
	}
	d.chunk = chatChunk{}
	if err := wire.Decode(data, &d.chunk); err != nil {
		return 0, err
	}
	choice := &d.chunk.Choices[0]
	if wire.Present(d.chunk.Error) || wire.Present(d.chunk.Message) {
		return 0, wire.StreamError(data)
	}
	if wire.Present(choice.Error) {
		return 0, wire.StreamError(choice.Error)
	}
	d.chunk.Usage.report(d.reply)
	if choice.Index != 0 {
		return wire.Progress, nil
	}
	d.finish = cmp.Or(choice.FinishReason, d.finish)
	if choice.Message != nil && len(choice.Message.ToolCalls)+len(choice.Message.Content.text) > 0 && d.isEmpty() {
		for i := range choice.Message.ToolCalls {
			choice.Message.ToolCalls[i].Index = new(i)
		}
		return wire.Progress, d.add(choice.Message)
	}
	if d.chunk.Usage == nil && choice.FinishReason == "" && choice.Message == nil && choice.Delta.isOnlyText() {
		d.template.learn(data, string(choice.Delta.Content.text))
	}
	return wire.Progress, d.add(&choice.Delta)
}

func (delta *chatDelta) isOnlyText() bool {
	return delta.Content.text != "" && delta.Content.thinking == "" && delta.Refusal == "" &&
		(delta.Reasoning == nil || *delta.Reasoning == "") && (delta.ReasoningContent == nil || *delta.ReasoningContent == "") &&
		len(delta.ReasoningDetails)+len(delta.ToolCalls)+len(delta.ExtraContent) == 0
}

func (d *chatDecoder) addText(text string) {
	d.text.WriteString(text)
	d.reply.Emit(models.DeltaText, text)
}

func (d *chatDecoder) isEmpty() bool { return d.text.Len() == 0 && len(d.calls) == 0 }

func (d *chatDecoder) add(delta *chatDelta) error {
	thought := delta.Content.thinking
	if delta.ReasoningContent != nil {
		thought, d.reasoningField = cmp.Or(*delta.ReasoningContent, thought), reasoningContent
	}
	if delta.Reasoning != nil {
		thought, d.reasoningField = cmp.Or(thought, *delta.Reasoning), cmp.Or(d.reasoningField, "reasoning")
	}
	d.reasoning.WriteString(thought)
	d.reply.Emit(models.DeltaReasoning, thought)

	d.addText(string(delta.Content.text) + delta.Refusal)

	if wire.Present(delta.ExtraContent) {
		d.extra = delta.ExtraContent
	}
	for _, fragment := range delta.ReasoningDetails {
		if err := d.details.add(fragment); err != nil {
			return err
		}
	}
	for i := range delta.ToolCalls {
		if err := d.calls.add(&delta.ToolCalls[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *chatDecoder) End() error {
	// The reasons are an open set, and "stop" can come with calls.
	switch reason := strings.ToLower(d.finish); {
	case reason == "" && !d.done:
		return wire.ErrCut
	case reason == "error", reason == "abort", reason == "insufficient_system_resource", reason == "network_error",
		strings.Contains(reason, "malformed_function_call"):
		return fmt.Errorf("the server gave up on the reply (%s)", reason)
	case reason == "length", reason == "model_length", reason == "max_tokens", reason == "repetition",
		strings.HasPrefix(reason, "content_filter"):
		d.reply.CutBy = reason
	}
	d.reply.AddReasoning(d.reasoning.String(), d.reasoningField)
	d.reply.AddText(d.text.String(), nil)
	for _, call := range d.calls {
		if call.name != "" || len(call.arguments) > 0 {
			d.reply.AddCall(call.id, call.name, call.arguments, member("extra_content", call.extra))
		}
	}
	if d.extra != nil {
		d.reply.AddOpaque(member("extra_content", d.extra))
	}
	if len(d.details) > 0 {
		joined, err := d.details.encode()
		if err != nil {
			return err
		}
		d.reply.AddOpaque(member("reasoning_details", joined))
	}
	return nil
}

// member returns an object with one member, or nil if there is no value.
func member(name string, value []byte) []byte {
	if value == nil {
		return nil
	}
	return append(append(append(wire.Field(nil, "{", name), ':'), value...), '}')
}
