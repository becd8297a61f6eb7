package answer_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/internal/answer"
)

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a": 1}`, "```json\n[1]\n```", "```\n\"``` inside\"\n```", "```", "three"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := answer.JSON(text)
		if err == nil {
			assert.True(t, json.Valid(value))
			assert.Contains(t, text, string(value))
		}
		assert.True(t, err == nil || !json.Valid([]byte(text)))
	})
}
