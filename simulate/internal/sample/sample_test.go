package sample_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/simulate/internal/sample"
)

// requiring returns a schema that an empty object, the last resort, does not satisfy.
func requiring(property string) json.RawMessage {
	return json.RawMessage(`{"type":"object","required":["v"],"additionalProperties":false,"properties":{"v":` + property + `},
		"$defs":{"a/b":{"type":"object","required":["n"],"properties":{"n":{"type":"integer"},"kids":{"type":"array","items":{"$ref":"#/$defs/a~1b"}}}}}}`)
}

var properties = []string{
	`true`,
	`{"const":{"a":[1]}}`,
	`{"enum":["x",2,null]}`,
	`{"type":["null","boolean"]}`,
	`{"type":"integer","minimum":1000,"maximum":1000}`,
	`{"type":"integer","exclusiveMaximum":-50}`,
	`{"type":"integer","multipleOf":250,"exclusiveMinimum":0}`,
	`{"type":"integer","const":9007199254740993}`,
	`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":0.001}`,
	`{"type":"number","multipleOf":0.1}`,
	`{"type":"string","minLength":300,"maxLength":300}`,
	`{"type":"string","maxLength":0}`,
	`{"type":"string","pattern":"^(ORD|RET)-[0-9]{6}[a-f]?$"}`,
	`{"type":"string","pattern":"^\\\\p{Han}+$","minLength":12}`,
	`{"type":"string","pattern":"^[^@]+@.+$","examples":["wrong"]}`,
	`{"type":"string","format":"date","maxLength":4}`,
	`{"type":"array","minItems":4,"uniqueItems":true,"items":{"type":"integer"}}`,
	`{"type":"array","prefixItems":[{"type":"integer"},{"type":"boolean"}],"items":false}`,
	`{"type":"array","contains":{"const":7}}`,
	`{"type":"object","additionalProperties":{"type":"integer"},"minProperties":2}`,
	`{"$ref":"#/$defs/a~1b"}`,
	`{"oneOf":[{"type":"integer"},{"$ref":"#/$defs/a~1b"}]}`,
	`{"allOf":[{"required":["a"],"properties":{"a":{"type":"integer"}}},{"properties":{"a":{"minimum":90}}}]}`,
	`{"type":"integer","not":{"enum":[1,2,3,4,5]}}`,
}

func assertValid(t *testing.T, document json.RawMessage) {
	validator, err := schema.Compile(document)
	require.NoError(t, err, "%s", document)
	for _, guess := range sample.For(document) {
		assert.NoError(t, validator.Validate(guess), "%s", document)
	}
}

func TestSamplesSatisfyTheirSchema(t *testing.T) {
	for _, property := range properties {
		assertValid(t, requiring(property))
		assert.Equal(t, sample.For(requiring(property)), sample.For(requiring(property)))
	}
}

// The schemas are from the Berkeley Function Calling Leaderboard.
func TestSamplesSatisfyTheLeaderboardsSchemas(t *testing.T) {
	cases, err := os.ReadFile(testenv.SharedData(t, "bfcl", "BFCL_v4_parallel_multiple.json"))
	require.NoError(t, err)
	types := strings.NewReplacer(`"type": "dict"`, `"type": "object"`, `"type": "float"`, `"type": "number"`,
		`"type": "tuple"`, `"type": "array"`, `"type": "any"`, `"$comment": "any"`)
	schemas := gjson.GetBytes(cases, "..#.function.#.parameters|@flatten").Array()
	require.Greater(t, len(schemas), 400)
	for _, parameters := range schemas {
		assertValid(t, json.RawMessage(types.Replace(parameters.Raw)))
	}
}

func TestAnImpossibleSchemaGetsAnEmptyObject(t *testing.T) {
	for _, document := range []json.RawMessage{
		requiring(`false`), requiring(`{"$ref":"#"}`), requiring(`{"type":"array","minItems":1e9}`), json.RawMessage("nonsense"), nil,
	} {
		assert.Equal(t, []json.RawMessage{json.RawMessage("{}")}, sample.For(document))
	}
}

func TestTheCacheFollowsAReplacedSchema(t *testing.T) {
	var cache sample.Cache
	assert.JSONEq(t, `{"v":1}`, string(cache.Of("tool", requiring(`{"const":1}`))[0]))
	assert.JSONEq(t, `{"v":2}`, string(cache.Of("tool", requiring(`{"const":2}`))[0]))
}

func FuzzSamplesAreJSON(f *testing.F) {
	for _, property := range properties {
		f.Add(property)
	}
	f.Fuzz(func(t *testing.T, property string) {
		for _, guess := range sample.For(requiring(property)) {
			assert.True(t, json.Valid(guess))
		}
	})
}
