package openai

import (
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

// usage has the fields of both APIs. A server sets one of each pair.
type usage struct {
	Prompt            int64        `json:"prompt_tokens"`
	Input             int64        `json:"input_tokens"`
	Completion        int64        `json:"completion_tokens"`
	Output            int64        `json:"output_tokens"`
	Total             int64        `json:"total_tokens"`
	PromptDetails     usageDetails `json:"prompt_tokens_details"`
	InputDetails      usageDetails `json:"input_tokens_details"`
	CompletionDetails usageDetails `json:"completion_tokens_details"`
	OutputDetails     usageDetails `json:"output_tokens_details"`
}

type usageDetails struct {
	Cached    int64 `json:"cached_tokens"`
	Reasoning int64 `json:"reasoning_tokens"`
}

// report replaces the reply's usage: servers that send it twice send totals.
func (u *usage) report(reply *wire.Reply) {
	if u == nil {
		return
	}
	counted := messages.Usage{
		Input:     max(u.Prompt, u.Input, 0),
		Cached:    max(u.PromptDetails.Cached, u.InputDetails.Cached, 0),
		Output:    max(u.Completion, u.Output, 0),
		Reasoning: max(u.CompletionDetails.Reasoning, u.OutputDetails.Reasoning, 0),
		Total:     max(u.Total, 0),
	}
	if counted.Total == counted.Input+counted.Output+counted.Reasoning {
		counted.Output += counted.Reasoning // this server counts reasoning beside the output
	}
	reply.Usage = counted
}
