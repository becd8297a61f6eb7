package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/schema"
)

func TestOnlyNullsThatCanMeanNothingElseAreOmitted(t *testing.T) {
	validator, err := schema.Compile([]byte(`{"type": "object", "required": ["needed"], "properties": {
		"needed": {"type": "string"}, "n": {"type": "integer"}, "choice": {"enum": ["a"]},
		"nullable": {"type": ["string", "null"]}, "either": {"anyOf": [{"type": "string"}, {}]}, "any": {},
		"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}, "list": {"type": "array", "items": {"$ref": "#"}},
		"map": {"type": "object", "additionalProperties": {"$ref": "#"}}}}`))
	require.NoError(t, err)
	for given, want := range map[string]string{
		`{"n":null}`: `{}`,
		`{"\u006e":null,"needed":"nul\u006c","choice":null,"any":9007199254740993}`: `{"needed":"nul\u006c","any":9007199254740993}`,
		`{"next":{"n":null,"list":[{"n":null},null,{"n":1.0}]}}`:                    `{"next":{"list":[{},null,{"n":1.0}]}}`,
		`{"map":{"a":null,"b":{"n":null}},"list":null}`:                             `{"map":{"a":null,"b":{}}}`,
	} {
		assert.Equal(t, want, string(validator.OmitNulls([]byte(given))))
	}
	for _, kept := range []string{
		`{"needed":null}`, `{"unknown":null}`, `{"nullable":null,"either":null,"next":null}`,
		`{"any":null}`, `{"any":{"n":null}}`, `{"n":null,"n":1}`, `{"n":null`, `null`,
	} {
		assert.Equal(t, kept, string(validator.OmitNulls([]byte(kept))))
	}
}
