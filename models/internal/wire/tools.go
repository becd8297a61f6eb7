package wire

import (
	"slices"
	"sync"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// maxToolBytes bounds a [Tools] cache, which cannot tell when a tool is gone.
const maxToolBytes = 16 << 20

// Tools encodes each tool definition once for all of a model's sessions.
type Tools struct {
	// A definition is Before, its name and description, SchemaField, its schema, and After.
	Before, SchemaField, After string

	mu      sync.RWMutex
	encoded map[*messages.ToolDefinition][]byte
	size    int
}

// Encode adds the "tools" field, unless there are none.
func (t *Tools) Encode(body *Body, definitions []*messages.ToolDefinition) {
	if len(definitions) == 0 {
		return
	}
	body.Raw(`,"tools":[`)
	for _, definition := range definitions {
		body.Elements(t.element(definition))
	}
	body.Raw(`]`)
}

func (t *Tools) element(definition *messages.ToolDefinition) []byte {
	t.mu.RLock()
	element := t.encoded[definition]
	t.mu.RUnlock()
	if element != nil {
		return element
	}
	element = Field(nil, ","+t.Before+`"name":`, Name(definition.Name))
	if definition.Description != "" {
		element = Field(element, `,"description":`, definition.Description)
	}
	element = appendRootSchema(append(element, `,"`+t.SchemaField+`":`...), definition.Schema)
	element = append(element, t.After...)

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.size += len(element); t.encoded == nil || t.size > maxToolBytes {
		t.encoded, t.size = map[*messages.ToolDefinition][]byte{}, len(element)
	}
	t.encoded[definition] = element
	return element
}

// The tool choices that are not a tool's name.
const (
	choiceAuto     = "auto"
	ChoiceNone     = "none"
	ChoiceRequired = "required"
)

// Choice returns the tool choice for one request: "" for the server's default,
// [ChoiceNone], [ChoiceRequired], or the wire name of a tool on offer. A call is
// forced only in answer to the user, or the model could never end its turn.
func (c *Config) Choice(request *models.Request) string {
	history := request.Messages
	switch choice := c.ToolChoice; {
	case choice == "" || choice == choiceAuto || len(request.Tools) == 0:
		return ""
	case choice == ChoiceNone:
		return choice
	case len(history) > 0 && history[len(history)-1].Role != messages.RoleUser:
		return ""
	case choice == ChoiceRequired:
		return choice
	case slices.ContainsFunc(request.Tools, func(tool *messages.ToolDefinition) bool { return tool.Name == choice }):
		return Name(choice)
	}
	return ""
}
