// Package sample makes up arguments that satisfy a JSON Schema.
package sample

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/internal/schema"
)

const (
	wanted, attempts = 32, 256
	maxCached        = 4096
)

// Cache remembers the samples of each tool. The zero value is empty, and it is
// safe for concurrent use.
type Cache struct {
	tools sync.Map // name → *entry
	added atomic.Int64
}

type entry struct {
	schema  json.RawMessage
	samples func() []json.RawMessage
}

// Of is [For], worked out once for as long as the tool keeps its schema.
func (c *Cache) Of(tool string, schema json.RawMessage) []json.RawMessage {
	if known, found := c.tools.Load(tool); found && bytes.Equal(known.(*entry).schema, schema) {
		return known.(*entry).samples()
	}
	if c.added.Add(1)%maxCached == 0 {
		c.tools.Clear()
	}
	made := &entry{schema: schema, samples: sync.OnceValue(func() []json.RawMessage { return For(schema) })}
	c.tools.Store(tool, made)
	return made.samples()
}

// For returns some values that the schema accepts, always the same ones. It
// guesses and then validates, so if no guess passes it returns just an empty object.
func For(document json.RawMessage) []json.RawMessage {
	var samples []json.RawMessage
	if validator, err := schema.Compile(document); err == nil {
		g := &guesser{Rand: rand.New(rand.NewPCG(1, 1)), root: gjson.ParseBytes(document)}
		for attempt := 0; attempt < attempts && len(samples) < wanted; attempt++ {
			g.budget, g.takesHints = maxValues, attempt < attempts/2 || samples != nil && g.takesHints
			guess, err := json.Marshal(g.value("", 0, g.root))
			if err == nil && validator.Validate(guess) == nil {
				samples = append(samples, guess)
			}
		}
	}
	if samples == nil {
		return []json.RawMessage{json.RawMessage("{}")}
	}
	return samples
}
