// Package messages holds the plain data that the runtime's parts exchange:
// conversation messages, tool definitions, session state, journal records,
// events, commands and error codes. Nothing here does I/O.
//
// A value that has entered a journal is shared and must not be changed. What
// the runtime package hands to a host is a copy.
package messages

import (
	"encoding/json"
	"slices"
	"strings"
)

// Role says who a message is from. Instructions are not a message.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a conversation. An assistant message with Calls is
// followed by one tool message for each call, in the same order.
type Message struct {
	Role Role `json:"role"`
	// Parts is the content of a user or assistant message.
	Parts []Part `json:"parts,omitempty"`
	// Calls are the tool calls that an assistant message asks for.
	Calls []Call `json:"calls,omitempty"`
	// Result is the content of a tool message.
	Result *Result `json:"result,omitempty"`
	// Echo is what the provider wants back with this assistant message.
	Echo *Echo `json:"echo,omitempty"`
}

// PartKind says what a [Part] holds.
type PartKind string

// The kinds of part.
const (
	PartText      PartKind = "text"
	PartReasoning PartKind = "reasoning"
	PartImage     PartKind = "image"
)

// Part is a piece of a message or of a result.
type Part struct {
	Kind  PartKind `json:"kind"`
	Text  string   `json:"text,omitempty"`
	Image *Image   `json:"image,omitempty"`
}

// Image is an encoded picture, such as a PNG file's bytes.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// Echo is provider data, such as signed reasoning, that must be sent back
// unchanged, and only to the endpoint that it came from.
type Echo struct {
	Endpoint string          `json:"endpoint"`
	Data     json.RawMessage `json:"data"`
}

// TextPart returns a part that holds text.
func TextPart(text string) Part { return Part{Kind: PartText, Text: text} }

// ImagePart returns a part that holds an image.
func ImagePart(mediaType string, data []byte) Part {
	return Part{Kind: PartImage, Image: &Image{MediaType: mediaType, Data: data}}
}

// User returns a user message with the given text.
func User(text string) Message { return Message{Role: RoleUser, Parts: []Part{TextPart(text)}} }

// Assistant returns an assistant message with the given text.
func Assistant(text string) Message {
	return Message{Role: RoleAssistant, Parts: []Part{TextPart(text)}}
}

// Text returns the message's text as a model reads it, without reasoning.
func (m Message) Text() string {
	if m.Result != nil {
		return m.Result.Text()
	}
	return join(m.Parts, PartText)
}

// Reasoning returns the reasoning that the model showed, if any.
func (m Message) Reasoning() string { return join(m.Parts, PartReasoning) }

// Images returns the images of the message, or of its result.
func (m Message) Images() []*Image {
	parts := m.Parts
	if m.Result != nil {
		parts = m.Result.Parts
	}
	var images []*Image
	for _, part := range parts {
		if part.Image != nil {
			images = append(images, part.Image)
		}
	}
	return images
}

// Clone returns a copy that shares no mutable memory with m.
func (m Message) Clone() Message {
	m.Parts = CloneParts(m.Parts)
	m.Calls = CloneCalls(m.Calls)
	if m.Result != nil {
		m.Result = new(m.Result.Clone())
	}
	if m.Echo != nil {
		m.Echo = &Echo{Endpoint: m.Echo.Endpoint, Data: slices.Clone(m.Echo.Data)}
	}
	return m
}

// Size estimates the bytes that the message holds in memory.
func (m Message) Size() int {
	const overhead = 80
	size := overhead + partsSize(m.Parts)
	for i := range m.Calls {
		size += m.Calls[i].size()
	}
	if m.Result != nil {
		size += m.Result.size()
	}
	if m.Echo != nil {
		size += len(m.Echo.Data)
	}
	return size
}

// CloneParts returns a copy that shares no mutable memory with parts.
func CloneParts(parts []Part) []Part {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if part.Image != nil {
			parts[i].Image = &Image{MediaType: part.Image.MediaType, Data: slices.Clone(part.Image.Data)}
		}
	}
	return parts
}

func partsSize(parts []Part) (size int) {
	const overhead = 48
	for _, part := range parts {
		size += overhead + len(part.Text)
		if part.Image != nil {
			size += len(part.Image.Data)
		}
	}
	return size
}

func join(parts []Part, kind PartKind) string {
	if len(parts) == 1 && parts[0].Kind == kind {
		return parts[0].Text
	}
	var texts []string
	for _, part := range parts {
		if part.Kind == kind {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}
