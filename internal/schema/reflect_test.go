package schema_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/invopop/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/schema"
)

type (
	level   int
	octet   byte
	opaque  struct{}
	colour  string
	seconds float64
)

func (l level) MarshalText() ([]byte, error) { return []byte(strings.Repeat("*", int(l))), nil }

func (l *level) UnmarshalText(text []byte) error {
	if strings.Trim(string(text), "*") != "" {
		return errors.New("want stars")
	}
	*l = level(len(text))
	return nil
}

func (*opaque) UnmarshalJSON([]byte) error { return nil }
func (seconds) JSONSchemaAlias() any       { return 0 }

func (colour) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Enum: []any{"red", "blue"}}
}

func schemaOf[T any](t testing.TB) string {
	t.Helper()
	derived, err := schema.For(reflect.TypeFor[T]())
	require.NoError(t, err)
	return string(derived)
}

func TestSchemasAreInlinedInFieldOrder(t *testing.T) {
	type described struct {
		Z box[bool] `json:"z" jsonschema_description:"One, <two>"`
		A []any     `json:"a,omitzero"`
		M string    `json:"m,omitempty" jsonschema:"required,pattern=^a{1\\,3}$"`
		X int       `json:"-"`
	}
	want := `{"properties":{"z":{"properties":{"v":{"type":"boolean"}},"additionalProperties":false,"type":"object","required":["v"],` +
		`"description":"One, <two>"},"a":{"items":{},"type":"array"},"m":{"type":"string","pattern":"^a{1,3}$"}},` +
		`"additionalProperties":false,"type":"object","required":["z","m"]}`
	assert.Equal(t, want, schemaOf[described](t))
}

func TestEveryObjectRootHasProperties(t *testing.T) {
	assert.JSONEq(t, `{"type":"object","properties":{},"additionalProperties":false}`, schemaOf[struct{}](t))
	assert.JSONEq(t, `{"type":"object","properties":{},"additionalProperties":{}}`, schemaOf[map[string]any](t))
}

func TestARecursiveRootRefersToItself(t *testing.T) {
	derived := schemaOf[*node](t)
	assert.JSONEq(t, `{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#"}}},"additionalProperties":false}`, derived)
	assert.True(t, compiled(t, derived).WantsObject())
}

func TestTypesOfOneNameStayApart(t *testing.T) {
	type first = node
	type node struct {
		Next *node `json:"next"`
	}
	type both struct {
		A first `json:"a"`
		B node  `json:"b"`
	}
	agrees(t, `{"a":{"kids":[]},"b":{"next":{}}}`, both{first{Kids: []first{}}, node{&node{}}}, `{"a":{},"b":{"kids":[]}}`, "v.b.kids: unknown field")
}

func TestATypesOwnMethodsDecideItsSchema(t *testing.T) {
	agrees(t, `"**"`, level(2), `2`, "want a string")
	agrees(t, `{"*":1}`, map[level]int{1: 1}, `[]`, "want an object")
	agrees(t, `"red"`, colour("red"), `"green"`, `want one of "red", "blue"`)
	agrees(t, `2`, seconds(2), `2.5`, "want an integer")
	agrees(t, `[1]`, []octet{1}, `"AQ=="`, "want an array")
}

func TestATaggedEmbeddedStructIsNested(t *testing.T) {
	type wrapper struct {
		Inner `json:"in"`
	}
	agrees(t, `{"in":{"a":1,"b":2}}`, wrapper{Inner{1, 2}}, `{"a":1,"b":2}`, "v.in: required")
}

func TestTypesThatJSONCannotFillAreRefused(t *testing.T) {
	type Left struct{ Name string }
	type Right struct{ Name string }
	for want, goType := range map[string]reflect.Type{
		"two fields named": reflect.TypeFor[struct {
			Left
			Right
		}](),
		"decodes itself":     reflect.TypeFor[box[opaque]](),
		"no exported fields": reflect.TypeFor[struct{ hidden int }](),
		"map keys":           reflect.TypeFor[map[float64]int](),
		"func()":             reflect.TypeFor[box[func()]](),
		"into error":         reflect.TypeFor[box[error]](),
	} {
		_, err := schema.For(goType)
		assert.ErrorContains(t, err, want)
	}
}

func decodeError[T any](value string) error {
	return schema.Decode([]byte(`{"v":`+value+`}`), new(box[T]))
}

func TestDecodingErrorsNameTheField(t *testing.T) {
	assert.ErrorContains(t, decodeError[time.Time](`"tomorrow"`), `v: want a date and time such as`)
	assert.ErrorContains(t, decodeError[[]time.Duration](`["1s","2 days"]`), `v[1]: want a duration`)
	assert.ErrorContains(t, decodeError[int64](`9223372036854775808`), "v: want an integer from -9223372036854775808 to")
	assert.ErrorContains(t, decodeError[float32](`1e39`), "v: want a valid float32")
	assert.ErrorContains(t, decodeError[level](`"x"`), "want stars")
}

func TestOlderDraftsKeepTheirMeaning(t *testing.T) {
	for _, c := range []struct{ schema, good, bad, complaint string }{
		{`{"$schema":"http://json-schema.org/draft-04/schema#","minimum":1,"exclusiveMinimum":true}`, `2`, `1`, "more than 1"},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","format":"date"}`, `"2030-01-31"`, `"soon"`, "the format date"},
		{`{"$schema":"https://json-schema.org/draft/2019-09/schema","$recursiveAnchor":true,"type":"array","items":{"$recursiveRef":"#"}}`,
			`[[]]`, `[[1]]`, "[0][0]: want an array"},
		{`{"items":[{"$ref":"#/definitions/n"}],"definitions":{"n":{"type":"integer"}}}`, `[1,"x"]`, `["x"]`, "[0]: want an integer"},
	} {
		validator := compiled(t, c.schema)
		assert.NoError(t, validator.Validate([]byte(c.good)))
		assert.ErrorContains(t, validator.Validate([]byte(c.bad)), c.complaint)
	}
}

func FuzzAnyArgumentsGetAShortAnswer(f *testing.F) {
	type everything struct {
		Tree   *node             `json:"tree"`
		Tagged *tagged           `json:"tagged"`
		Times  map[int]time.Time `json:"times,omitempty"`
		Any    any               `json:"any,omitempty"`
	}
	validator := compiled(f, schemaOf[everything](f))
	f.Add([]byte(`{"tree":{"kids":[{}]},"tagged":{"unit":"f","count":"1"},"times":{"1":"2030-01-02T00:00:00Z"},"any":[1e3]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		refused := validator.Validate(data)
		require.True(t, refused != nil || json.Valid(data))
		if err := errors.Join(refused, schema.Decode(data, new(everything))); err != nil {
			require.Less(t, len(err.Error()), 6000)
		}
	})
}

func FuzzAnySchemaCompilesOrIsRefused(f *testing.F) {
	f.Add(`{"anyOf":`+operators+`}`, `{"op":"abs","of":{"of":[]}}`)
	f.Add(`{"not":{"$ref":"#"},"propertyNames":{"$ref":"#"},"allOf":[{"$ref":"#"}]}`, `{"a":1}`)
	f.Fuzz(func(t *testing.T, source, document string) {
		if validator, err := schema.Compile([]byte(source)); err == nil {
			first, second := validator.Validate([]byte(document)), validator.Validate([]byte(document))
			require.Equal(t, first == nil, second == nil)
		}
	})
}
