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
	data    []byte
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
	if c.format != format || len(c.encoded) > len(history) || !slices.Equal(c.encoded, history[:len(c.encoded)]) {
		c.format, c.encoded, c.data = format, nil, nil
	}
	size := 0
	for _, message := range history[len(c.encoded):] {
		size += message.Size()
	}
	c.data = slices.Grow(c.data, size)
	for i := len(c.encoded); i < len(history); i++ {
		c.data = appendMessage(c.data, history, i)
		c.encoded = append(c.encoded, history[i])
	}
	return slices.Clip(c.data)
}
