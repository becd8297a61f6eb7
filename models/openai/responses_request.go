package openai

import (
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

const refusesInclude wire.Quirks = 1

var responsesLessons = []wire.Lesson{
	{Quirk: refusesInclude, Refusal: regexp.MustCompile(`(?i)encrypted content is not supported|['"]include['"]`)},
}

// responses is the Responses protocol, used without server-side state.
type responses struct {
	*config
	tools wire.Tools
}

func newResponses(c *config) *responses {
	// Unless strict is given, the server makes optional arguments required.
	return &responses{c, wire.Tools{Before: `{"type":"function",`, SchemaField: "parameters", After: `,"strict":false}`}}
}

func (*responses) Lessons() []wire.Lesson { return responsesLessons }

func (r *responses) Opening(quirks wire.Quirks) ([]byte, error) {
	fields := map[string]any{"store": false}
	if r.MaxTokens > 0 {
		fields["max_output_tokens"] = r.MaxTokens
	}
	if r.effort != "" {
		fields["reasoning"] = map[string]string{"effort": r.effort}
	}
	if !quirks.Has(refusesInclude) {
		fields["include"] = []string{"reasoning.encrypted_content"}
	}
	return r.Config.Opening(fields)
}

func (r *responses) Encode(body *wire.Body, request *models.Request, dialect wire.Dialect) {
	r.tools.Encode(body, request.Tools)
	if request.Instructions != "" {
		body.Raw(`,"instructions":`)
		body.Quote(request.Instructions)
	}
	body.Raw(`,"input":[`)
	body.Elements(request.Cache.Encode(dialect.Format, request.Messages, responsesHistory(dialect).appendMessage))
	body.Raw(`]`)
	encodeChoice(body, r.Choice(request), `{"type":"function","name":`, `}`)
	body.Raw(`}`)
}

type responsesHistory wire.Dialect

func (h responsesHistory) appendMessage(dst []byte, history []*messages.Message, i int) []byte {
	switch message := history[i]; message.Role {
	case messages.RoleAssistant:
		for _, item := range wire.Replay(message, h.Endpoint).Items {
			dst = appendOutputItem(append(dst, ','), item)
		}
	case messages.RoleTool:
		for _, result := range wire.Results(history, i, h.Endpoint) {
			dst = wire.Field(dst, `,{"type":"function_call_output","call_id":`, result.ID)
			dst = append(responsesParts.appendContent(append(dst, `,"output":`...), result.Parts), '}')
		}
	default:
		dst = append(responsesParts.appendContent(append(dst, `,{"role":"user","content":`...), wire.Content(message)), '}')
	}
	return dst
}

func appendOutputItem(dst []byte, item wire.Item) []byte {
	switch {
	case item.Kind == wire.ItemOpaque:
		return append(dst, item.Data...)
	case item.Kind == wire.ItemCall:
		dst = wire.Field(dst, `{"type":"function_call","call_id":`, item.ID)
		dst = wire.Field(dst, `,"name":`, wire.Name(item.Call.Name))
		dst = wire.Quote(append(dst, `,"arguments":`...), wire.Arguments(item.Call))
	case gjson.GetBytes(item.Data, "id").Exists():
		dst = wire.Field(dst, `{"type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":`, item.Text)
		dst = append(dst, `,"annotations":[]}]`...)
	default:
		dst = wire.Field(dst, `{"role":"assistant","content":`, item.Text)
	}
	return append(wire.Members(dst, item.Data), '}')
}
