package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// defaults caches, by struct type, the presets of its fields.
var defaults sync.Map

// setDefaults fills a struct before the given members are decoded over it.
func setDefaults(target reflect.Value) error {
	for _, preset := range presetsOf(target.Type()) {
		field := target
		for _, i := range preset.index {
			if field.Kind() == reflect.Pointer && field.IsNil() {
				field.Set(reflect.New(field.Type().Elem()))
			}
			field = reflect.Indirect(field).Field(i)
		}
		if err := Decode(preset.value, field.Addr().Interface()); err != nil {
			return err
		}
	}
	return nil
}

type preset struct {
	index []int
	value json.RawMessage
}

func presetsOf(t reflect.Type) []preset {
	if cached, ok := defaults.Load(t); ok {
		return cached.([]preset)
	}
	var presets []preset
	fields, _ := fieldsOf(t) // For reports what is wrong with a type
	for _, f := range fields {
		if value, err := f.defaultValue(); err == nil && value != nil {
			presets = append(presets, preset{f.Index, value})
		}
	}
	defaults.Store(t, presets)
	return presets
}

// defaultValue returns the default in the field's tag as JSON, or nil.
func (f field) defaultValue() (json.RawMessage, error) {
	var values []string
	for _, keyword := range f.keywords {
		if value, ok := strings.CutPrefix(keyword, "default="); ok {
			values = append(values, strings.ReplaceAll(value, `\,`, ","))
		}
	}
	if values == nil {
		return nil, nil
	}
	// A tag does not say whether 5 is text or a number, or is a list's only item.
	quoted, _ := json.Marshal(values)
	candidates := []string{string(quoted[1 : len(quoted)-1]), strings.Join(values, ",")}
	if t := pointee(f.Type); t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
		candidates = append(candidates, string(quoted), "["+candidates[1]+"]")
	}
	for _, candidate := range candidates {
		if Decode(json.RawMessage(candidate), reflect.New(f.Type).Interface()) == nil {
			return json.RawMessage(candidate), nil
		}
	}
	return nil, fmt.Errorf("jsonschema tag: the default %s is not a valid %v", candidates[0], f.Type)
}
