package wire

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	json "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/messages"
)

// Quote appends text as a JSON string.
func Quote[T ~string | ~[]byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // it reports invalid UTF-8, having replaced it
	return dst
}

// Field appends JSON text, such as `,"name":`, and then value as a string.
func Field(dst []byte, before, value string) []byte { return Quote(append(dst, before...), value) }

// List appends a JSON array.
func List[T any](dst []byte, elements []T, appendElement func([]byte, T) []byte) []byte {
	dst = append(dst, '[')
	for i, element := range elements {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendElement(dst, element)
	}
	return append(dst, ']')
}

// Members appends the members of a JSON object to an open one that has some already.
func Members(dst, object []byte) []byte {
	if len(object) < 2 || object[0] != '{' {
		return dst
	}
	if members := bytes.TrimSpace(object[1 : len(object)-1]); len(members) > 0 {
		dst = append(append(dst, ','), members...)
	}
	return dst
}

// Base64 appends an image's bytes inside a JSON string.
func Base64(dst []byte, image *messages.Image) []byte {
	return base64.StdEncoding.AppendEncode(dst, image.Data)
}

// Arguments returns a call's arguments if they are a JSON object, and otherwise
// an empty one: many servers refuse a history that holds anything else.
func Arguments(call *messages.Call) []byte {
	arguments := bytes.TrimSpace(call.Arguments)
	if bytes.HasPrefix(arguments, []byte("{")) && utf8.Valid(arguments) && json.Valid(arguments) {
		return arguments
	}
	return []byte("{}")
}

// Decode reads an event's JSON.
func Decode[T any](data []byte, into *T) error {
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("malformed event in the stream: %w", err)
	}
	return nil
}

// EventType returns an event's name or, from a server that names none, its "type".
func EventType(name, data []byte) []byte {
	if len(name) > 0 && string(name) != "message" {
		return name
	}
	return []byte(gjson.GetBytes(data, "type").Str)
}

// Present reports whether a field was there, and not null.
func Present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

// Text is a JSON string's content, or the JSON of any other value but null.
// Servers send a call's arguments in both ways.
type Text string

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		var buffer [64]byte
		text, _ := jsontext.AppendUnquote(buffer[:0], data) // as in Quote
		*t = Text(text)
	} else if Present(data) {
		*t = Text(data)
	}
	return nil
}
