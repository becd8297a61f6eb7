package schema

import (
	"encoding"
	"encoding/json"
	"net/url"
	"reflect"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
)

var plainTargets sync.Map // reflect.Type → bool

// isPlain reports whether the library alone, if it succeeds, decodes into the
// struct t just what it would with [decodeSpecial], once t's own defaults are set.
func isPlain(t reflect.Type) bool {
	known, ok := plainTargets.Load(t)
	if !ok {
		known = t.Kind() == reflect.Struct && holdsOnlyPlain(t, map[reflect.Type]bool{})
		plainTargets.Store(t, known)
	}
	return known.(bool)
}

func holdsOnlyPlain(t reflect.Type, seen map[reflect.Type]bool) bool {
	if len(seen) > 0 && t.Kind() == reflect.Struct && len(presetsOf(t)) > 0 {
		return false
	}
	if seen[t] {
		return true
	}
	seen[t] = true
	switch reflect.New(t).Interface().(type) {
	case *json.Number, *time.Duration, *url.URL, json.Unmarshaler, jsonv2.UnmarshalerFrom, encoding.TextUnmarshaler:
		return false
	}
	switch t.Kind() {
	case reflect.Interface:
		return false
	case reflect.Map:
		return holdsOnlyPlain(t.Key(), seen) && holdsOnlyPlain(t.Elem(), seen)
	case reflect.Array:
		return t.Elem().Kind() != reflect.Uint8 && holdsOnlyPlain(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice:
		return holdsOnlyPlain(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if f, _ := parseField(field); f.quoted() || !holdsOnlyPlain(field.Type, seen) {
				return false
			}
		}
	}
	return true
}
