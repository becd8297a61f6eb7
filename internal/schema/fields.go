package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// field is a struct field that JSON can set. Its Index starts at the outermost struct.
type field struct {
	reflect.StructField
	name     string   // in JSON
	options  []string // of the json tag
	keywords []string // of the jsonschema tag
}

// fieldsOf flattens embedded structs as decoding does: of two fields with one
// name, the shallower wins. Where decoding would drop both, it fails.
func fieldsOf(t reflect.Type) ([]field, error) {
	all, err := collectFields(t, nil, nil)
	if err != nil {
		return nil, err
	}
	var fields []field
	for i, f := range all {
		if slices.ContainsFunc(all, func(other field) bool { return other.name == f.name && len(other.Index) < len(f.Index) }) {
			continue
		}
		if slices.ContainsFunc(all[:i], func(other field) bool { return other.name == f.name && len(other.Index) == len(f.Index) }) {
			return nil, fmt.Errorf("%v has two fields named %q at the same depth: rename one in its json tag", t, f.name)
		}
		if !slices.Contains(f.keywords, "-") {
			fields = append(fields, f)
		}
	}
	return fields, nil
}

func collectFields(t reflect.Type, index []int, outer []reflect.Type) ([]field, error) {
	if slices.Contains(outer, t) {
		return nil, nil
	}
	var fields []field
	for declared := range t.Fields() {
		if declared.Tag.Get("json") == "-" {
			continue
		}
		declared.Index = slices.Concat(index, declared.Index)
		f, err := parseField(declared)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", declared.Name, err)
		}
		if f.name != "" {
			fields = append(fields, f)
		} else if f.Anonymous {
			promoted, err := collectFields(pointee(f.Type), f.Index, append(outer, t))
			if err != nil {
				return nil, err
			}
			fields = append(fields, promoted...)
		}
	}
	if len(fields) == 0 && t.NumField() > 0 && index == nil && !hasJSONTag(t) {
		return nil, fmt.Errorf("%v has no exported fields, so JSON cannot set it", t)
	}
	return fields, nil
}

func hasJSONTag(t reflect.Type) bool {
	return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return f.Tag.Get("json") != "" })
}

// parseField leaves the name empty for a field that is unexported or flattened.
func parseField(declared reflect.StructField) (field, error) {
	if err := checkTagSyntax(declared.Tag); err != nil {
		return field{}, err
	}
	jsonTag := strings.Split(declared.Tag.Get("json"), ",")
	f := field{StructField: declared, name: jsonTag[0], options: jsonTag[1:], keywords: splitKeywords(declared.Tag.Get("jsonschema"))}
	for _, option := range f.options {
		if !slices.Contains([]string{"omitempty", "omitzero", "string"}, option) {
			return f, fmt.Errorf("json option %q: want omitempty, omitzero or string", option)
		}
	}
	isStruct := pointee(f.Type).Kind() == reflect.Struct
	switch {
	case strings.ContainsAny(f.name, "\\'\"`"):
		return f, fmt.Errorf("json name %q: want no quotes or backslashes", f.name)
	case f.Anonymous && f.name == "" && !isStruct:
		return f, fmt.Errorf("%v is embedded but is not a struct: name it in a json tag", f.Type)
	case f.Anonymous && !f.IsExported() && f.Type.Kind() == reflect.Pointer:
		return f, fmt.Errorf("decoding cannot allocate the unexported %v: embed it by value, or export it", f.Type)
	case f.Anonymous && isStruct:
	case !f.IsExported() && declared.Tag.Get("json") != "":
		return f, fmt.Errorf("it has a json tag but is unexported, so JSON cannot set it")
	case f.IsExported() && f.name == "":
		f.name = f.Name
	}
	return f, nil
}

func (f field) required() bool {
	optional := f.Type.Kind() == reflect.Pointer || f.hasDefault() ||
		slices.Contains(f.options, "omitempty") || slices.Contains(f.options, "omitzero")
	return !optional || slices.Contains(f.keywords, "required")
}

func (f field) quoted() bool { return slices.Contains(f.options, "string") }

func (f field) nullable() bool {
	return f.Type.Kind() == reflect.Pointer || slices.Contains(f.keywords, "nullable")
}

func (f field) hasDefault() bool {
	return slices.ContainsFunc(f.keywords, func(keyword string) bool { return strings.HasPrefix(keyword, "default=") })
}
