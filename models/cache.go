package models

import (
	"slices"
	"sync"

	"github.com/agentruntime/agent-runtime/messages"
)

// Cache keeps a session's history in a provider's encoding, so that a request
// encodes only the messages that are new. The zero value is empty, and a nil
// Cache encodes everything each time. It is safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	format  string
	encoded []*messages.Message
	ends    []int // where each message ends in data
	data    []byte
	revised []*messages.Message // stands in for the start of encoded
	derived *derivation
}

// derivation is a history rewritten by a wrapper, with a cache of its own.
type derivation struct {
	source, result []*messages.Message
	cache          Cache
}

// Encode returns the concatenated encodings of history. The bytes never change
// afterwards, so a transport may read them at leisure.
//
// format must differ between encodings. appendMessage appends history[i] to
// dst, and its output may depend on history[:i+1] only.
func (c *Cache) Encode(
	format string, history []*messages.Message,
	appendMessage func(dst []byte, history []*messages.Message, i int) []byte,
) []byte {
	if c == nil {
		c = new(Cache)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.format != format {
		c.format, c.encoded, c.ends, c.data, c.revised = format, nil, nil, nil, nil
	}
	c.keep(commonPrefix(c.encoded, history))
	c.encoded = append(c.encoded, history[len(c.encoded):]...)
	if len(c.revised) > 0 {
		history = slices.Concat(c.revised, history[len(c.revised):])
	}
	size := 0
	for _, message := range history[len(c.ends):] {
		size += message.Size()
	}
	c.data = slices.Grow(c.data, size)
	for i := len(c.ends); i < len(history); i++ {
		c.data = appendMessage(c.data, history, i)
		c.ends = append(c.ends, len(c.data))
	}
	return slices.Clip(c.data)
}

// keep forgets all but the first n messages.
func (c *Cache) keep(n int) {
	c.encoded, c.revised = slices.Delete(c.encoded, n, len(c.encoded)), c.revised[:min(n, len(c.revised))]
	if n >= len(c.ends) {
		return
	}
	c.ends = c.ends[:n]
	if n == 0 {
		c.data = nil
	} else {
		c.data = slices.Clip(c.data[:c.ends[n-1]]) // so that no byte is overwritten
	}
}

// Revise makes [Cache.Encode] use stand-ins for messages that it has encoded,
// so that one which a provider refuses does not fail every later request. They
// last until the format or those messages change. standIn returns nil to keep
// history[i], and Revise reports whether it replaced any.
func (c *Cache) Revise(standIn func(history []*messages.Message, i int) *messages.Message) (changed bool) {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	history := slices.Concat(c.revised, c.encoded[len(c.revised):])
	for i := range history {
		if message := standIn(history, i); message != nil {
			history[i], changed = message, true
		}
	}
	if changed {
		c.revised, c.ends, c.data = history, nil, nil
	}
	return changed
}

// Derive is for a wrapper that rewrites the history. It rewrites only the new
// messages, and returns the result with the cache to pass on beside it.
//
// rewrite returns what history[i] becomes, or nil to leave it out. That may
// depend on history[:i+1] only, and one Cache serves one such function.
func (c *Cache) Derive(
	history []*messages.Message, rewrite func(history []*messages.Message, i int) *messages.Message,
) ([]*messages.Message, *Cache) {
	if c == nil {
		c = new(Cache)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.derived == nil || commonPrefix(c.derived.source, history) < len(c.derived.source) {
		c.derived = new(derivation)
	}
	d := c.derived
	for i := len(d.source); i < len(history); i++ {
		if message := rewrite(history, i); message != nil {
			d.result = append(d.result, message)
		}
		d.source = append(d.source, history[i])
	}
	return slices.Clip(d.result), &d.cache
}

func commonPrefix(a, b []*messages.Message) int {
	n := min(len(a), len(b))
	for i := range n {
		if a[i] != b[i] {
			return i
		}
	}
	return n
}
