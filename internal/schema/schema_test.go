package schema_test

import (
	"encoding/json"
	"math/big"
	"net"
	"net/url"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/schema"
)

type (
	node struct {
		Kids []node `json:"kids,omitempty"`
	}
	Inner struct {
		A int `json:"a"`
		B int `json:"b"`
	}
	outer struct {
		A string `json:"a"`
		*Inner
	}
	box[T any] struct {
		V T `json:"v"`
	}
	tagged struct {
		Unit  string `json:"unit" jsonschema:"enum=c,enum=f,default=c"`
		Days  []int  `json:"days" jsonschema:"default=1,default=2"`
		Count int    `json:"count,string,omitempty"`
	}
)

// agrees checks that good passes the schema and decodes to want, and that bad does not pass.
func agrees[T any](t *testing.T, good string, want T, bad, complaint string) {
	t.Helper()
	derived, err := schema.For(reflect.TypeFor[box[T]]())
	require.NoError(t, err)
	validator, err := schema.Compile(derived)
	require.NoError(t, err)
	var got box[T]
	assert.NoError(t, validator.Validate([]byte(`{"v":`+good+`}`)))
	assert.NoError(t, schema.Decode([]byte(`{"v":`+good+`}`), &got))
	assert.Equal(t, want, got.V)
	assert.ErrorContains(t, validator.Validate([]byte(`{"v":`+bad+`}`)), complaint)
}

func TestSchemasAgreeWithDecoding(t *testing.T) {
	agrees(t, `3.0`, 3, `"three"`, `v: want an integer, got "three"`)
	agrees(t, `9007199254740993`, int64(9007199254740993), `1e999999999`, "exponent")
	agrees(t, `255`, uint8(255), `256`, "at most 255")
	agrees(t, `{}`, struct{}{}, `{"x":1}`, "v.x: unknown field")
	agrees(t, `{"kids":[{}]}`, node{Kids: []node{{}}}, `{"kids":[{"kids":1}]}`, "v.kids[0].kids: want an array")
	agrees(t, `{"a":"x","b":2}`, outer{"x", &Inner{B: 2}}, `{"a":1,"b":2}`, "v.a: want a string")
	agrees(t, `null`, (*int)(nil), `"x"`, "want an integer or null")
	agrees(t, `{"-1":true}`, map[int]bool{-1: true}, `{"x":true}`, `key "x"`)
	agrees(t, `[9007199254740993]`, any([]any{json.Number("9007199254740993")}), `{"a":1,"a":2}`, "v.a: want each key once")
	agrees(t, `[[1]]`, []json.RawMessage{[]byte("[1]")}, `1`, "want an array")
	agrees(t, `"2030-01-02T00:00:00Z"`, time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC), `1`, "want a string")
	agrees(t, `"90s"`, 90*time.Second, `90`, "want a string")
	agrees(t, `"aGk="`, []byte("hi"), `[1]`, "want a string")
	agrees(t, `"::1"`, net.IPv6loopback, `1`, "want a string")
	agrees(t, `"a://b"`, url.URL{Scheme: "a", Host: "b"}, `{}`, "want a string")
	agrees(t, `1e3`, *big.NewInt(1000), `1.5`, "want an integer")
	agrees(t, `0.10`, json.Number("0.10"), `"1"`, "want a number")
	agrees(t, `[1,2]`, [2]byte{1, 2}, `[1]`, "at least 2 items")
	agrees(t, `{"count":"4"}`, tagged{"c", []int{1, 2}, 4}, `{"unit":"k"}`, `want one of "c", "f", got "k"`)
	agrees(t, `{"days":[]}`, tagged{"c", []int{}, 0}, `{"count":4}`, "want a string")
}

func TestTagsAndTypesThatWouldMisleadAreRefused(t *testing.T) {
	for _, tag := range []reflect.StructTag{
		`jsonschema:"enum=a,b"`, `jsonschema:"description=Hello, world"`, `jsonschema:"pattern=^a{1,3}$"`,
		`jsonschema:"pattern=a\,b"`, `jsonschema:"maxLenght=3"`, `jsonschema:"The city"`, `jsonschema:"minimum=1"`,
	} {
		_, err := schema.For(reflect.StructOf([]reflect.StructField{{Name: "City", Type: reflect.TypeFor[string](), Tag: tag}}))
		assert.ErrorContains(t, err, "field City", tag)
	}
	_, err := schema.For(reflect.TypeFor[box[chan int]]())
	assert.ErrorContains(t, err, "chan int")
}

func TestKeysInAnotherCaseDoNotSlipPast(t *testing.T) {
	validator, err := schema.Compile([]byte(`{"properties":{"path":{"enum":["ok"]}}}`))
	require.NoError(t, err)
	assert.NoError(t, validator.Validate([]byte(`{"path":"ok","other":1}`)))
	assert.EqualError(t, validator.Validate([]byte(`{"path":"ok","Path":"no"}`)), `want the key "path", got "Path"`)
}

func TestReferencesAreNeverLoaded(t *testing.T) {
	_, err := schema.Compile([]byte(`{"$ref":"other.json"}`))
	assert.ErrorContains(t, err, "complete in itself")
}
