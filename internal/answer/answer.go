// Package answer checks a model's final text against the schema that the
// caller asked for.
package answer

import (
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/agentruntime/agent-runtime/internal/schema"
)

// Request is the text that asks a model for an answer in this schema.
func Request(want json.RawMessage) string {
	return "Give your final answer as one JSON value and nothing else. It must satisfy this JSON Schema: " + string(want)
}

// Correction is the text that asks a model to answer again.
func Correction(problem error) string {
	return "That answer was refused: " + problem.Error() + "\nAnswer again, with the corrected JSON only."
}

// JSON returns the JSON value that text consists of, or that its code
// fence holds.
func JSON(text string) (json.RawMessage, error) {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text), nil
	}
	_, fenced, _ := strings.Cut(text, "```")
	if end := strings.LastIndex(fenced, "```"); end >= 0 {
		if value := []byte(strings.TrimPrefix(fenced[:end], "json")); json.Valid(value) {
			return value, nil
		}
	}
	return nil, errors.New("want one JSON value, got other text")
}

// Checker validates answers. It remembers the last few schemas, since a
// program asks for the same types again and again. The zero value is ready.
type Checker struct {
	recent [16]atomic.Pointer[compiled]
	next   atomic.Uint32
}

type compiled struct {
	source    string
	validator *schema.Validator
}

// Check says what is wrong with text as an answer in the schema want.
func (c *Checker) Check(want json.RawMessage, text string) error {
	validator, err := c.Compile(want)
	if err != nil {
		return err
	}
	value, err := JSON(text)
	if err != nil {
		return err
	}
	if err := validator.Validate(value); err != nil {
		return err
	}
	return decodes(want, value)
}

// Compile returns the schema's validator.
func (c *Checker) Compile(want json.RawMessage) (*schema.Validator, error) {
	for i := range c.recent {
		if known := c.recent[i].Load(); known != nil && known.source == string(want) {
			return known.validator, nil
		}
	}
	validator, err := schema.Compile(want)
	if err == nil {
		c.recent[c.next.Add(1)%uint32(len(c.recent))].Store(&compiled{string(want), validator})
	}
	return validator, err
}
