package anthropic

import (
	"regexp"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

const refusesCaching wire.Quirks = 1

var lessons = []wire.Lesson{{Quirk: refusesCaching, Refusal: regexp.MustCompile(`cache_control`)}}

// protocol is the Messages API.
type protocol struct {
	*config
	tools wire.Tools
}

func newProtocol(c *config) *protocol {
	return &protocol{c, wire.Tools{Before: `{`, SchemaField: "input_schema", After: `}`}}
}

func (*protocol) Lessons() []wire.Lesson { return lessons }

func (p *protocol) Opening(quirks wire.Quirks) ([]byte, error) {
	fields := map[string]any{"max_tokens": p.outputLimit()}
	if p.effort != "" {
		fields["output_config"] = map[string]string{"effort": p.effort}
	}
	switch p.thinking {
	case adaptive:
		fields["thinking"] = map[string]string{"type": adaptive, "display": "summarized"}
	case budgeted:
		fields["thinking"] = map[string]any{"type": budgeted, "budget_tokens": p.budget}
	}
	if !p.noCaching && !quirks.Has(refusesCaching) {
		// At the top level this marks the last block, so no message is ever rewritten.
		fields["cache_control"] = map[string]string{"type": "ephemeral"}
	}
	return p.Config.Opening(fields)
}

func (p *protocol) Encode(body *wire.Body, request *models.Request, dialect wire.Dialect) {
	p.tools.Encode(body, request.Tools)
	if strings.TrimSpace(request.Instructions) != "" {
		body.Raw(`,"system":[{"type":"text","text":`)
		body.Quote(request.Instructions)
		if !p.noCaching {
			// This mark caches the tools and instructions for all sessions.
			body.Raw(`,"cache_control":{"type":"ephemeral"}`)
		}
		body.Raw(`}]`)
	}
	body.Raw(`,"messages":[`)
	body.Elements(request.Cache.Encode(dialect.Format, request.Messages, encoder(dialect).appendMessage))
	body.Raw(`]`)
	switch choice := p.Choice(request); choice {
	case "":
	case wire.ChoiceNone:
		body.Raw(`,"tool_choice":{"type":"none"}`)
	case wire.ChoiceRequired:
		body.Raw(`,"tool_choice":{"type":"any"}`)
	default:
		body.Raw(`,"tool_choice":{"type":"tool","name":"` + choice + `"}`)
	}
	body.Raw(`}`)
}

type encoder wire.Dialect

// appendMessage may put two user messages in a row, which the server joins.
func (e encoder) appendMessage(dst []byte, history []*messages.Message, i int) []byte {
	switch message := history[i]; message.Role {
	case messages.RoleAssistant:
		dst = wire.List(append(dst, `,{"role":"assistant","content":`...), wire.Replay(message, e.Endpoint).Items, appendItem)
	case messages.RoleTool:
		results := wire.Results(history, i, e.Endpoint)
		if results == nil {
			return dst
		}
		dst = wire.List(append(dst, `,{"role":"user","content":`...), results, appendResult)
	default:
		dst = wire.List(append(dst, `,{"role":"user","content":`...), wire.Content(message), appendPart)
	}
	return append(dst, '}')
}

func appendItem(dst []byte, item wire.Item) []byte {
	switch item.Kind {
	case wire.ItemOpaque:
		return append(dst, item.Data...)
	case wire.ItemCall:
		dst = wire.Field(dst, `{"type":"tool_use","id":`, item.ID)
		dst = wire.Field(dst, `,"name":`, wire.Name(item.Call.Name))
		return append(append(append(dst, `,"input":`...), wire.Arguments(item.Call)...), '}')
	}
	return appendPart(dst, messages.TextPart(item.Text))
}

func appendResult(dst []byte, result wire.Result) []byte {
	dst = wire.Field(dst, `{"type":"tool_result","tool_use_id":`, result.ID)
	if result.Failed {
		dst = append(dst, `,"is_error":true`...)
	}
	return append(wire.List(append(dst, `,"content":`...), result.Parts, appendPart), '}')
}

func appendPart(dst []byte, part messages.Part) []byte {
	if part.Image == nil {
		return append(wire.Field(dst, `{"type":"text","text":`, part.Text), '}')
	}
	dst = wire.Field(dst, `{"type":"image","source":{"type":"base64","media_type":`, part.Image.MediaType)
	return append(wire.Base64(append(dst, `,"data":"`...), part.Image), `"}}`...)
}
