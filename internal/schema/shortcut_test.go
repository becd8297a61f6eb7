package schema

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// dice writes schemas and documents from so few words that shapes often recur.
type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) several(most int, one func() string) string {
	items := make([]string, d.IntN(most+1))
	for i := range items {
		items[i] = one()
	}
	return strings.Join(items, ",")
}

func (d dice) document(depth int) string {
	switch roll := d.IntN(4); {
	case depth > 0 && roll < 2:
		return "{" + d.several(2, func() string {
			return d.pick(`"a"`, `"a"`, `"a"`, `"b"`, `"A"`, `"\u0061"`) + ":" + d.document(depth-1)
		}) + "}"
	case depth > 0 && roll == 2:
		return "[" + d.several(2, func() string { return d.document(depth - 1) }) + "]"
	}
	return d.pick(`""`, `"x"`, `"yy"`, `"::1"`, "\"\xff\"", `"\ud800"`, `0`, `1`, `2`, `-3`, `1.0`, `1.5`, `2.50`, `1e2`, `1e-2`, `1e9999`,
		`01`, `1 1`, `true`, `false`, `null`)
}

func (d dice) schema(depth int) string {
	if depth == 0 || d.IntN(4) == 0 {
		return "{" + d.pick(``, `"type":"integer"`, `"type":"string"`, `"type":["number","object"]`, `"enum":["x",1,{"a":1}]`,
			`"const":[2]`, `"minimum":1`, `"maximum":1`, `"exclusiveMinimum":1`, `"exclusiveMaximum":2`, `"multipleOf":2`,
			`"minLength":1`, `"minLength":2`, `"maxLength":1`, `"pattern":"x"`, `"format":"ipv6"`, `"uniqueItems":true`,
			`"required":["a"]`, `"minItems":2`, `"maxProperties":1`, `"additionalProperties":false`) + "}"
	}
	child := func() any { return d.schema(depth - 1) }
	return "{" + fmt.Sprintf(d.pick(
		`"properties":{"a":%s,"b":%s}`, `"properties":{"a":%s,"b":%s}`, `"properties":{"b":%s},"additionalProperties":%s`,
		`"patternProperties":{"a":%s},"propertyNames":%s`, `"items":%s,"contains":%s`, `"prefixItems":[%s],"unevaluatedItems":%s`,
		`"anyOf":[%s,%s]`, `"oneOf":[%s,%s]`, `"allOf":[%s],"not":%s`, `"if":%s,"then":%s`, `"if":%s,"else":%s`,
		`"dependentSchemas":{"a":%s},"unevaluatedProperties":%s`, `"dependencies":{"a":%s},"items":[%s]`,
		`"properties":{"a":{"$ref":"#"},"b":%s},"not":%s`, `"items":{"$ref":"#"},"anyOf":[%s,%s]`,
		`"if":{"properties":{"a":{"$ref":"#"}}},"then":%s,"else":{"properties":{"a":{"$ref":"#"},"b":%s}}`,
	), child(), child()) + "}"
}

// sameVerdicts compares the cache and the guard with the bare library.
func sameVerdicts(t *testing.T, schema string, documents ...string) {
	v, err := Compile([]byte(schema))
	if err != nil {
		return
	}
	for _, document := range documents {
		doc, want := parse([]byte(document))
		if want == nil {
			want = v.root.Validate(doc)
		}
		if got := v.Validate([]byte(document)); (got == nil) != (want == nil) {
			t.Fatalf("%s against %s: want %v, got %v", document, schema, want, got)
		}
	}
}

func FuzzShortcutsNeverChangeAVerdict(f *testing.F) {
	for seed := range uint64(120) {
		f.Add(seed, `{"a":"x"}`, `{"a":"y"}`)
	}
	f.Fuzz(func(t *testing.T, seed uint64, first, second string) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		documents := []string{first, second}
		for range 200 {
			documents = append(documents, d.document(3))
		}
		sameVerdicts(t, d.schema(3), documents...)
	})
}

func TestOnlyANewShapeReachesTheLibrary(t *testing.T) {
	v, err := Compile([]byte(`{"properties":{"city":{"type":"string","minLength":1},"unit":{"enum":["c","f"]}}}`))
	require.NoError(t, err)
	asked := func(document string) (asked bool) {
		require.NoError(t, v.shapes.validate([]byte(document), func([]byte) error { asked = true; return nil }))
		return asked
	}
	require.True(t, asked(`{"city":"Oslo","unit":"c"}`))
	require.False(t, asked(`{"city": "`+strings.Repeat("a", 1<<20)+`", "unit": "c"}`))
	require.True(t, asked(`{"city":"Oslo","unit":"f"}`))
}

type plainStruct struct {
	A *plainStruct     `json:"a"`
	B []uint8          `json:"b"`
	C map[string]int8  `json:"c"`
	D [2]float32       `json:"d"`
	E []map[int]string `json:"e"`
}

type plainWithDefault struct {
	A     []uint `json:"a" jsonschema:"default=7"`
	B     int    `json:"b" jsonschema:"default=3"`
	Other plainStruct
}

func sameDecoding[T any](t *testing.T, data []byte) {
	require.True(t, isPlain(reflect.TypeFor[T]()))
	var got, want T
	err := jsonv2.Unmarshal(data, &want, decoding)
	require.Equal(t, err == nil, Decode(data, &got) == nil, "%s", data)
	if err == nil {
		require.Equal(t, want, got, "%s", data)
	}
}

func FuzzPlainStructsDecodeAsWithHooks(f *testing.F) {
	f.Add([]byte(`{"Other":{"a":{"b":"aGk="},"c":{"x":1,"y":3.0},"d":[1,2.5],"e":[{"1":"x"}]}}`))
	d := dice{rand.New(rand.NewPCG(1, 0))}
	for range 200 {
		f.Add([]byte(d.document(2)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		sameDecoding[plainStruct](t, data)
		sameDecoding[plainWithDefault](t, data)
	})
}
