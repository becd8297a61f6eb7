package models_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

var a, b, c = new(messages.User("a")), new(messages.User("b")), new(messages.User("c"))

// encode returns the encoding, and the part of it that had to be made anew.
func encode(cache *models.Cache, format string, history ...*messages.Message) (all []byte, made string) {
	all = cache.Encode(format, history, func(dst []byte, history []*messages.Message, i int) []byte {
		made += history[i].Text()
		return append(dst, history[i].Text()...)
	})
	return all, made
}

func TestCacheEncodesOnlyWhatIsNewAndOverwritesNothing(t *testing.T) {
	cache, returned := new(models.Cache), map[string][]byte{}
	for _, step := range []struct {
		format    string
		history   []*messages.Message
		all, made string
	}{
		{"x", []*messages.Message{a}, "a", "a"},
		{"x", []*messages.Message{a, b, c}, "abc", "bc"},
		{"x", []*messages.Message{a, c}, "ac", "c"},
		{"x", []*messages.Message{b}, "b", "b"},
		{"y", []*messages.Message{b, a}, "ba", "ba"},
	} {
		all, made := encode(cache, step.format, step.history...)
		assert.Equal(t, step.made, made)
		returned[step.all] = all
	}
	for want, got := range returned {
		assert.Equal(t, want, string(got))
	}
}

func TestAStandInLastsAsLongAsItsMessage(t *testing.T) {
	cache := new(models.Cache)
	replaceB := func(history []*messages.Message, i int) *messages.Message {
		return map[*messages.Message]*messages.Message{b: c}[history[i]]
	}
	encode(cache, "x", a, b)
	assert.True(t, cache.Revise(replaceB))
	assert.False(t, cache.Revise(replaceB))
	all, _ := encode(cache, "x", a, b, b)
	assert.Equal(t, "acb", string(all))
	all, _ = encode(cache, "x", a, a)
	assert.Equal(t, "aa", string(all))
}

func TestADerivedHistoryKeepsItsPointers(t *testing.T) {
	cache := new(models.Cache)
	clone := func(history []*messages.Message, i int) *messages.Message { return new(history[i].Clone()) }
	first, firstCache := cache.Derive([]*messages.Message{a}, clone)
	second, secondCache := cache.Derive([]*messages.Message{a, b}, clone)
	assert.Same(t, first[0], second[0])
	assert.Same(t, firstCache, secondCache)
	third, _ := cache.Derive([]*messages.Message{c}, clone)
	assert.Equal(t, []*messages.Message{c}, third)
}
