package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Fits checks that t is a map, or a struct whose every field is a property
// that schema declares. A misspelt field would always decode as zero.
func Fits(t reflect.Type, schema json.RawMessage) error {
	if _, err := For(t); err != nil {
		return err
	}
	if t = pointee(t); t.Kind() == reflect.Map {
		return nil
	}
	if t.Kind() != reflect.Struct {
		return fmt.Errorf("want a struct or a map for the arguments, got %v", t)
	}
	validator, err := Compile(schema)
	if err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	fields, err := fieldsOf(t)
	for _, f := range fields {
		if validator.root.Properties[f.name] == nil {
			return fmt.Errorf("field %s: the tool's schema has no property %q", f.Name, f.name)
		}
	}
	return err
}
