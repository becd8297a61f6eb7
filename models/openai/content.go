package openai

import (
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

// partFormat is how one API spells a text part and an image part.
type partFormat struct{ beforeText, beforeImage, afterImage string }

var (
	chatParts      = partFormat{`{"type":"text","text":`, `{"type":"image_url","image_url":{"url":`, `}}`}
	responsesParts = partFormat{`{"type":"input_text","text":`, `{"type":"input_image","image_url":`, `,"detail":"auto"}`}
)

// appendContent writes text as a string, which every server takes, and a list
// of parts only if there are images.
func (f partFormat) appendContent(dst []byte, parts []messages.Part) []byte {
	if wire.Images(parts) == nil {
		return wire.Quote(dst, wire.JoinText(parts))
	}
	return wire.List(dst, parts, f.appendPart)
}

func (f partFormat) appendPart(dst []byte, part messages.Part) []byte {
	if part.Image == nil {
		return append(wire.Field(dst, f.beforeText, part.Text), '}')
	}
	dst = append(dst, f.beforeImage+`"data:`+part.Image.MediaType+";base64,"...)
	return append(append(wire.Base64(dst, part.Image), '"'), f.afterImage...)
}

// encodeChoice adds the tool choice. A tool's name goes between before and after.
func encodeChoice(body *wire.Body, choice, before, after string) {
	switch choice {
	case "":
	case wire.ChoiceNone, wire.ChoiceRequired:
		body.Raw(`,"tool_choice":`)
		body.Quote(choice)
	default:
		body.Raw(`,"tool_choice":` + before)
		body.Quote(choice)
		body.Raw(after)
	}
}
