package wire

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSchemasTakeAFormThatEveryServerAccepts(t *testing.T) {
	for schema, want := range map[string]string{
		``:                  `{"type":"object","properties":{}}`,
		`{"type":"object"}`: `{"type":"object","properties":{}}`,
		`{"properties":{"z":{"type":"array"},"a":true},"additionalProperties":false}`:         `{"type":"object","properties":{"z":{"type":"array","items":{}},"a":{}},"additionalProperties":false}`,
		`{"properties":{"type":{"default":{"type":"array"},"maximum":9007199254740993}}}`:     `{"type":"object","properties":{"type":{"default":{"type":"array"},"maximum":9007199254740993}}}`,
		`{"$defs":{"d":{"anyOf":[{"type":["array","null"]},{"type":"array","items":true}]}}}`: `{"type":"object","properties":{},"$defs":{"d":{"anyOf":[{"type":["array","null"],"items":{}},{"type":"array","items":{}}]}}}`,
		`{"properties":{"a":{}},"oneOf":[{"properties":{"a":true,"b":{}}}]}`: `{"type":"object","properties":{"a":{},"b":{}},` +
			`"description":"The arguments must also satisfy oneOf: [{\"properties\":{\"a\":true,\"b\":{}}}]"}`,
	} {
		assert.Equal(t, want, string(appendRootSchema(nil, []byte(schema))))
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(`{"properties":{"a":{"type":"array"}},"anyOf":[{"properties":{"b":true}}],"$defs":{"c":{"items":[true]}}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		encoded := appendRootSchema(nil, []byte(schema))
		assert.True(t, json.Valid(encoded), "%s", encoded)
	})
}

func TestNamesAreLegalAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("a", 127), map[string]bool{}
	for _, name := range []string{"", "a.b", "a_b", "a/b", "3d", "_3d", "-x", "天気", "天候", long + "1", long + "2"} {
		assert.Regexp(t, `^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`, Name(name))
		assert.False(t, seen[Name(name)], name)
		seen[Name(name)] = true
	}
	assert.Equal(t, "get-weather_2", Name("get-weather_2"))
}
