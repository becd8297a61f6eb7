package openai

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

const (
	// needsSignature marks calls that have no signature as coming from elsewhere.
	needsSignature wire.Quirks = 1 << iota
	// needsReasoning sends reasoning_content with every assistant message.
	needsReasoning
	refusesReasoning
	needsCompletionTokens
	refusesStreamOptions
)

var chatLessons = []wire.Lesson{
	{Quirk: needsSignature, Refusal: regexp.MustCompile(`(?i)thought.signature`)},
	{Quirk: needsReasoning, Refusal: regexp.MustCompile(`(?i)reasoning_content.*(passed back|missing|required)|missing.*reasoning_content`)},
	{Quirk: refusesReasoning, Refusal: regexp.MustCompile(`(?i)\breasoning(_content)?\b.*(unsupported|not permitted)`)},
	{Quirk: needsCompletionTokens, Refusal: regexp.MustCompile(`(?i)use .?max_completion_tokens`)},
	{Quirk: refusesStreamOptions, Refusal: regexp.MustCompile(`stream_options`)},
}

const (
	foreignSignature = `,"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}}`
	imagesFollow     = "(The images of this result follow.)"
)

// chat is the Chat Completions protocol.
type chat struct {
	*config
	tools wire.Tools
}

func newChat(c *config) *chat {
	return &chat{c, wire.Tools{Before: `{"type":"function","function":{`, SchemaField: "parameters", After: `}}`}}
}

func (*chat) Lessons() []wire.Lesson { return chatLessons }

func (c *chat) Opening(quirks wire.Quirks) ([]byte, error) {
	limitField := "max_tokens" // some servers ignore the newer name without a word
	if c.hosted || quirks.Has(needsCompletionTokens) {
		limitField = "max_completion_tokens"
	}
	fields := map[string]any{}
	if c.MaxTokens > 0 {
		fields[limitField] = c.MaxTokens
	}
	if c.effort != "" {
		fields["reasoning_effort"] = c.effort
	}
	if !quirks.Has(refusesStreamOptions) {
		fields["stream_options"] = map[string]bool{"include_usage": true}
	}
	return c.Config.Opening(fields)
}

func (c *chat) Encode(body *wire.Body, request *models.Request, dialect wire.Dialect) {
	c.tools.Encode(body, request.Tools)
	body.Raw(`,"messages":[`)
	if request.Instructions != "" {
		body.Raw(`{"role":"system","content":`)
		body.Quote(request.Instructions)
		body.Raw(`}`)
	}
	body.Elements(request.Cache.Encode(dialect.Format, request.Messages, chatHistory(dialect).appendMessage))
	body.Raw(`]`)
	encodeChoice(body, c.Choice(request), `{"type":"function","function":{"name":`, `}}`)
	body.Raw(`}`)
}

type chatHistory wire.Dialect

func (h chatHistory) appendMessage(dst []byte, history []*messages.Message, i int) []byte {
	switch message := history[i]; message.Role {
	case messages.RoleAssistant:
		return h.appendAssistant(dst, message)
	case messages.RoleTool:
		return h.appendResults(dst, wire.Results(history, i, h.Endpoint))
	default:
		return h.appendUser(dst, wire.Content(message), i > 0 && history[i-1].Role != messages.RoleAssistant)
	}
}

// appendUser puts an assistant message first if the user would speak out of
// turn, which strict chat templates refuse.
func (h chatHistory) appendUser(dst []byte, parts []messages.Part, outOfTurn bool) []byte {
	if outOfTurn {
		dst = h.appendAssistant(dst, &messages.Message{})
	}
	return append(chatParts.appendContent(append(dst, `,{"role":"user","content":`...), parts), '}')
}

// appendResults moves images to a user message, since a tool message takes only text.
func (h chatHistory) appendResults(dst []byte, results []wire.Result) []byte {
	var images []messages.Part
	for _, result := range results {
		parts := result.Parts
		if own := wire.Images(parts); own != nil {
			images = append(append(images, messages.TextPart("The images of the result of tool call "+result.ID+":")), own...)
			parts = append(slices.Clip(parts), messages.TextPart(imagesFollow))
		}
		dst = wire.Field(dst, `,{"role":"tool","tool_call_id":`, result.ID)
		dst = append(wire.Field(dst, `,"content":`, wire.JoinText(parts)), '}')
	}
	if images != nil {
		dst = h.appendUser(dst, images, true)
	}
	return dst
}

func (h chatHistory) appendAssistant(dst []byte, message *messages.Message) []byte {
	echo := wire.Replay(message, h.Endpoint)
	var texts []string
	for _, item := range echo.Items {
		if item.Kind == wire.ItemText {
			texts = append(texts, item.Text)
		}
	}
	dst = wire.Field(dst, `,{"role":"assistant","content":`, strings.Join(texts, "\n"))
	if echo.Reasoning != "" && !h.Quirks.Has(refusesReasoning) {
		dst = wire.Field(wire.Field(dst, ",", echo.Reasoning), ":", message.Reasoning())
	}
	if echo.Reasoning != reasoningContent && h.Quirks.Has(needsReasoning) {
		dst = append(dst, `,"reasoning_content":""`...)
	}
	for _, item := range echo.Items {
		if item.Kind == wire.ItemOpaque {
			dst = wire.Members(dst, item.Data)
		}
	}
	return append(h.appendCalls(dst, echo.Items), '}')
}

func (h chatHistory) appendCalls(dst []byte, items []wire.Item) []byte {
	first := true
	for _, item := range items {
		if item.Kind != wire.ItemCall {
			continue
		}
		before := `,{"id":`
		if first {
			before = `,"tool_calls":[{"id":`
		}
		dst = wire.Field(dst, before, item.ID)
		dst = wire.Field(dst, `,"type":"function","function":{"name":`, wire.Name(item.Call.Name))
		dst = wire.Quote(append(dst, `,"arguments":`...), wire.Arguments(item.Call))
		dst = wire.Members(append(dst, '}'), item.Data)
		if first && item.Data == nil && h.Quirks.Has(needsSignature) {
			dst = append(dst, foreignSignature...)
		}
		dst, first = append(dst, '}'), false
	}
	if !first {
		dst = append(dst, ']')
	}
	return dst
}
