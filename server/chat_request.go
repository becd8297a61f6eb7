package server

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/invopop/jsonschema"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
)

// chatRequest has the fields of OpenAI's request that are honoured or refused.
// The rest tune a model, which is the agent's business.
type chatRequest struct {
	Model         string        `json:"model" jsonschema_description:"An agent's name."`
	Messages      []chatMessage `json:"messages"`
	User          string        `json:"user,omitempty"`
	Stream        bool          `json:"stream,omitempty"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage,omitempty"`
	} `json:"stream_options,omitzero"`

	Tools          []struct{} `json:"tools,omitempty" jsonschema_description:"Refused: tools run on the server."`
	Functions      []struct{} `json:"functions,omitempty" jsonschema_description:"Refused likewise."`
	N              int        `json:"n,omitempty" jsonschema:"maximum=1"`
	ResponseFormat struct {
		Type string `json:"type" jsonschema:"enum=text"`
	} `json:"response_format,omitzero"`
}

func (*chatRequest) ignoresUnknownFields() {}

type chatMessage struct {
	Role      string      `json:"role" jsonschema:"enum=system,enum=developer,enum=user,enum=assistant"`
	Content   chatContent `json:"content"`
	ToolCalls []struct{}  `json:"tool_calls,omitempty" jsonschema_description:"Refused: tools run on the server."`
}

// chatContent is a list of parts, or in JSON also a string.
type chatContent []chatPart

type chatPart struct {
	Type     string `json:"type" jsonschema:"enum=text,enum=image_url"`
	Text     string `json:"text,omitempty"`
	ImageURL struct {
		URL string `json:"url" jsonschema_description:"A data: URL in base64."`
	} `json:"image_url,omitzero"`
}

func (c *chatContent) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		return json.UnmarshalDecode(decoder, (*[]chatPart)(c))
	}
	*c = chatContent{{Type: "text"}}
	return json.UnmarshalDecode(decoder, &(*c)[0].Text)
}

func (chatContent) JSONSchemaExtend(list *jsonschema.Schema) {
	*list = jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, new(*list)}}
}

const noClientTools = "the agent runs its own tools on the server, and cannot call a client's"

func unsupported(format string, args ...any) error {
	return messages.Errorf(codeUnsupported, format, args...)
}

// check refuses what cannot be ignored without a wrong answer.
func (r *chatRequest) check() error {
	switch format := r.ResponseFormat.Type; {
	case len(r.Tools)+len(r.Functions) > 0:
		return unsupported("%s; leave out tools and functions", noClientTools)
	case r.N > 1:
		return unsupported("n is %d; want 1", r.N)
	case format != "" && format != "text":
		return unsupported("response_format is %q; want text", schema.Excerpt(format))
	default:
		return nil
	}
}

// clientInstructions introduces a system or developer message. It becomes part
// of a user message, since a client must not replace the agent's instructions.
const clientInstructions = "Instructions from the chat application:"

// conversation splits the messages into the history, and what follows the last
// answer. Neighbours in one role are merged, since some models need roles to alternate.
func (r *chatRequest) conversation() (history []messages.Message, latest messages.Message, err error) {
	for i, given := range r.Messages {
		message, err := given.convert()
		switch n := len(history); {
		case err != nil:
			return nil, latest, fmt.Errorf("messages[%d]: %w", i, err)
		case len(message.Parts) == 0:
		case n > 0 && history[n-1].Role == message.Role:
			history[n-1].Parts = append(history[n-1].Parts, message.Parts...)
		default:
			history = append(history, message)
		}
	}
	last := len(history) - 1
	if last < 0 || history[last].Role != messages.RoleUser {
		return nil, latest, invalid("messages must end with a user message that has content")
	}
	return history[:last], history[last], nil
}

func (m *chatMessage) convert() (messages.Message, error) {
	if m.Role == "tool" || m.Role == "function" || len(m.ToolCalls) > 0 {
		return messages.Message{}, unsupported("%s; leave out tool calls and their results", noClientTools)
	}
	parts, err := m.Content.parts()
	switch m.Role {
	case "user", "assistant":
		return messages.Message{Role: messages.Role(m.Role), Parts: parts}, err
	case "system", "developer":
		if len(parts) > 0 {
			parts = slices.Concat([]messages.Part{messages.TextPart(clientInstructions)}, parts, []messages.Part{messages.TextPart("---")})
		}
		return messages.Message{Role: messages.RoleUser, Parts: parts}, err
	default:
		return messages.Message{}, invalid("the role is %q; want system, developer, user or assistant", schema.Excerpt(m.Role))
	}
}

func (c chatContent) parts() (parts []messages.Part, err error) {
	for _, part := range c {
		switch {
		case part.Type == "image_url":
			image, err := imageFrom(part.ImageURL.URL)
			if err != nil {
				return nil, err
			}
			parts = append(parts, image)
		case part.Type != "text":
			return nil, unsupported("a part has the type %q; want text or image_url", schema.Excerpt(part.Type))
		case part.Text != "":
			parts = append(parts, messages.TextPart(part.Text))
		}
	}
	return parts, nil
}

func imageFrom(url string) (messages.Part, error) {
	rest, isData := strings.CutPrefix(url, "data:")
	mediaType, encoded, isBase64 := strings.Cut(rest, ";base64,")
	if !isData || !isBase64 {
		return messages.Part{}, unsupported(`the server fetches no image; want a URL that starts like "data:image/png;base64,"`)
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return messages.Part{}, invalid("an image's URL holds %v", err)
	}
	return messages.ImagePart(strings.ToLower(mediaType), data), nil
}
