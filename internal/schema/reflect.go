// Package schema derives JSON Schemas from Go types, validates JSON against
// schemas, and decodes it so that a value means what its schema says.
package schema

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/invopop/jsonschema"
)

// For returns the schema of the JSON that [Decode] accepts for t. Types are
// inlined unless they contain themselves. A type that JSON cannot carry, or a
// tag that would have no effect, is an error that names the field.
func For(t reflect.Type) (encoded json.RawMessage, err error) {
	if t == nil {
		return nil, errors.New("want a type, got nil")
	}
	defer func() {
		if cause := recover(); cause != nil { // from a type's own schema method
			encoded, err = nil, fmt.Errorf("%v: deriving the schema panicked: %v", t, cause)
		}
	}()
	g := generator{root: pointee(t), refs: map[reflect.Type]string{}, defs: jsonschema.Definitions{}}
	root, err := g.schemaOf(t)
	if err != nil {
		return nil, err
	}
	if root.Type == "object" && root.Properties == nil {
		root.Properties = jsonschema.NewProperties() // OpenAI refuses a root without
	}
	if len(g.defs) > 0 {
		root.Definitions = g.defs
	}
	if encoded, err = json.Marshal(root); err != nil {
		return nil, fmt.Errorf("%v: %w", t, err)
	}
	return tidy(jsontext.Value(encoded))
}

// generator walks types itself, because the library's walk overflows the stack
// on cycles and disagrees with decoding. The library supplies the schema model
// and reads the tags.
type generator struct {
	root reflect.Type
	open []reflect.Type          // the types being described, outermost first
	refs map[reflect.Type]string // names in defs of the types that contain themselves
	defs jsonschema.Definitions
}

func (g *generator) schemaOf(t reflect.Type) (*jsonschema.Schema, error) {
	t = pointee(t)
	if slices.Contains(g.open, t) || g.refs[t] != "" {
		return g.refer(t), nil
	}
	g.open = append(g.open, t)
	s, err := g.describe(t)
	g.open = g.open[:len(g.open)-1]
	if err != nil {
		return nil, err
	}
	if custom, ok := reflect.New(t).Interface().(interface{ JSONSchemaExtend(*jsonschema.Schema) }); ok {
		custom.JSONSchemaExtend(s)
	}
	if name := g.refs[t]; name != "" {
		g.defs[name] = s
		return g.refer(t), nil
	}
	return s, nil
}

func (g *generator) refer(t reflect.Type) *jsonschema.Schema {
	if t == g.root {
		return &jsonschema.Schema{Ref: "#"}
	}
	if g.refs[t] == "" {
		// Numbered, since Go's names can repeat or hold brackets.
		g.refs[t] = "type" + strconv.Itoa(len(g.refs)+1)
	}
	return &jsonschema.Schema{Ref: "#/$defs/" + g.refs[t]}
}

// describe goes by the type's methods first, as decoding does.
func (g *generator) describe(t reflect.Type) (*jsonschema.Schema, error) {
	switch value := reflect.New(t).Interface().(type) {
	case interface{ JSONSchema() *jsonschema.Schema }:
		return clone(value.JSONSchema())
	case interface{ JSONSchemaAlias() any }:
		return g.schemaOf(reflect.TypeOf(value.JSONSchemaAlias()))
	case *time.Time:
		return &jsonschema.Schema{Type: "string", Format: "date-time"}, nil
	case *time.Duration:
		return &jsonschema.Schema{Type: "string", Description: "A duration such as 90s or 1h30m."}, nil
	case *url.URL:
		return &jsonschema.Schema{Type: "string", Format: "uri-reference"}, nil
	case *big.Int:
		return &jsonschema.Schema{Type: "integer"}, nil
	case *json.Number:
		return &jsonschema.Schema{Type: "number"}, nil
	case *json.RawMessage:
		return anything(), nil
	case encoding.TextUnmarshaler:
		return &jsonschema.Schema{Type: "string"}, nil
	case json.Unmarshaler, jsonv2.UnmarshalerFrom:
		return nil, fmt.Errorf("%v decodes itself, so its schema is unknown: give it a JSONSchema or JSONSchemaAlias method", t)
	}
	return g.describeKind(t)
}

func (g *generator) describeKind(t reflect.Type) (*jsonschema.Schema, error) {
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}, nil
	case kind == reflect.String:
		return &jsonschema.Schema{Type: "string"}, nil
	case kind == reflect.Float32, kind == reflect.Float64:
		return &jsonschema.Schema{Type: "number"}, nil
	case isInteger(t):
		return integer(t), nil
	case kind == reflect.Interface && t.NumMethod() == 0:
		return anything(), nil
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}, nil
	case kind == reflect.Slice, kind == reflect.Array:
		return g.describeList(t)
	case kind == reflect.Map:
		return g.describeMap(t)
	case kind == reflect.Struct:
		return g.describeStruct(t)
	}
	return nil, fmt.Errorf("JSON cannot be decoded into %v: want a string, number, bool, struct, slice, map or any", t)
}

func (g *generator) describeList(t reflect.Type) (*jsonschema.Schema, error) {
	items, err := g.schemaOf(t.Elem())
	s := &jsonschema.Schema{Type: "array", Items: items}
	if t.Kind() == reflect.Array {
		s.MinItems, s.MaxItems = new(uint64(t.Len())), new(uint64(t.Len()))
	}
	return s, err
}

func (g *generator) describeMap(t reflect.Type) (*jsonschema.Schema, error) {
	values, err := g.schemaOf(t.Elem())
	s := &jsonschema.Schema{Type: "object", AdditionalProperties: values}
	switch key := t.Key(); {
	case key.Kind() == reflect.String, reflect.PointerTo(key).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
	case isInteger(key) && key != reflect.TypeFor[time.Duration]():
		s.PropertyNames = &jsonschema.Schema{Pattern: integerPattern(key)}
	default:
		return nil, fmt.Errorf("%v: want map keys that are strings or integers", t)
	}
	return s, err
}

func (g *generator) describeStruct(t reflect.Type) (*jsonschema.Schema, error) {
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, err
	}
	s := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
	for _, field := range fields {
		property, err := g.schemaOf(field.Type)
		if err == nil {
			property, err = field.annotate(property)
		}
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Name, err)
		}
		s.Properties.Set(field.name, property)
		if field.required() {
			s.Required = append(s.Required, field.name)
		}
	}
	return s, nil
}

// integer leaves out 64-bit bounds, which would only distract a model.
func integer(t reflect.Type) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "integer"}
	low, high := bounds(t)
	if t.Bits() < 64 {
		s.Minimum, s.Maximum = json.Number(strconv.FormatInt(low, 10)), json.Number(strconv.FormatUint(high, 10))
	} else if low == 0 {
		s.Minimum = "0"
	}
	return s
}

func bounds(t reflect.Type) (low int64, high uint64) {
	high = ^uint64(0) >> (64 - t.Bits())
	if t.Kind() >= reflect.Uint {
		return 0, high
	}
	return -1 << (t.Bits() - 1), high >> 1
}

func integerPattern(t reflect.Type) string {
	if t.Kind() >= reflect.Uint {
		return "^(0|[1-9][0-9]*)$"
	}
	return "^(0|-?[1-9][0-9]*)$"
}

func isInteger(t reflect.Type) bool { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Uintptr }

// anything encodes as {}. The zero schema would be true, which some servers refuse.
func anything() *jsonschema.Schema { return &jsonschema.Schema{Extras: map[string]any{}} }

// clone keeps tags from changing a schema that its type hands out again.
func clone(s *jsonschema.Schema) (*jsonschema.Schema, error) {
	if s == nil {
		return nil, errors.New("its JSONSchema method returned nil")
	}
	copied := *s
	copied.Enum, copied.Examples = slices.Clip(s.Enum), slices.Clip(s.Examples)
	copied.Extras = maps.Clone(s.Extras)
	if s.Items != nil {
		copied.Items, _ = clone(s.Items)
	}
	return &copied, nil
}

// pointee strips pointers. It gives up on a pointer type that points to itself.
func pointee(t reflect.Type) reflect.Type {
	for range 8 {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	return t
}

// tidy undoes the library's escaping of <, > and &.
func tidy(encoded jsontext.Value) (json.RawMessage, error) {
	err := encoded.Format()
	return json.RawMessage(encoded), err
}
