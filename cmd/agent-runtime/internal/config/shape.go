package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// checkShape compares a node with the type that it will be decoded into, so
// that an error has its line and speaks of keys rather than of Go types. It
// also writes out shorthands, and makes a section that has no value an empty one.
//
// The tags of a field are "required", "oneof", "shorthand" for the key that a
// plain value in place of the section stands for, and "unset" for what a missing
// list means, where that is not the same as an empty one.
func checkShape(node *yaml.Node, want reflect.Type, path string) error {
	if node.Kind == yaml.AliasNode {
		*node = *node.Alias // a copy, since the anchor may be used as another type too
	}
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	custom := reflect.PointerTo(want).Implements(reflect.TypeFor[yaml.Unmarshaler]())
	switch kind := want.Kind(); {
	case kind == reflect.Struct && !custom:
		return checkSection(node, want, path)
	case kind == reflect.Interface:
		return nil
	case isNull(node) && (kind == reflect.Map || kind == reflect.Slice):
		return nil
	case kind == reflect.Map:
		return eachEntry(node, path, func(key, value *yaml.Node) error {
			return checkShape(value, want.Elem(), join(path, key.Value))
		})
	case kind == reflect.Slice:
		return checkList(node, want.Elem(), path)
	default:
		return checkValue(node, want, path)
	}
}

func checkSection(node *yaml.Node, want reflect.Type, path string) error {
	fields, names := fieldsOf(want)
	if isNull(node) {
		*node = yaml.Node{Kind: yaml.MappingNode, Line: node.Line}
	}
	if node.Kind == yaml.ScalarNode && fields[names[0]].Tag.Get("shorthand") != "" {
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: names[0], Line: node.Line}
		*node = yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{key, new(*node)}}
	}
	given := map[string]bool{}
	err := eachEntry(node, path, func(key, value *yaml.Node) error {
		field, known := fields[key.Value]
		if !known {
			return problem(key, path, "unknown key %q; want one of %s", key.Value, strings.Join(names, ", "))
		}
		if unset := field.Tag.Get("unset"); unset != "" && isNull(value) {
			return problem(key, join(path, key.Value), "the list is missing; write [] for none, or leave the key out for %s", unset)
		}
		err := checkShape(value, field.Type, join(path, key.Value))
		if choices := strings.Fields(field.Tag.Get("oneof")); err == nil && len(choices) > 0 && !slices.Contains(choices, value.Value) {
			return problem(value, join(path, key.Value), "want one of %s, got %q", strings.Join(choices, ", "), value.Value)
		}
		given[key.Value] = value.Value != ""
		return err
	})
	for _, name := range names {
		if err == nil && !given[name] && fields[name].Tag.Get("required") != "" {
			return problem(node, path, "the key %q is missing or empty", name)
		}
	}
	return err
}

func fieldsOf(section reflect.Type) (fields map[string]reflect.StructField, names []string) {
	fields = map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(section) {
		if name := field.Tag.Get("yaml"); name != "" && !field.Anonymous {
			fields[name], names = field, append(names, name)
		}
	}
	return fields, names
}

// eachEntry visits a mapping's entries, with those that "<<" merges in.
func eachEntry(node *yaml.Node, path string, visit func(key, value *yaml.Node) error) error {
	if node = cmp.Or(node.Alias, node); node.Kind != yaml.MappingNode {
		return problem(node, path, "want keys with values, as in {key: value}")
	}
	for entry := range slices.Chunk(node.Content, 2) {
		key, value := entry[0], entry[1]
		if key.ShortTag() != "!!merge" {
			if err := visit(key, value); err != nil {
				return err
			}
			continue
		}
		merged := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			merged = value.Content
		}
		for _, other := range merged {
			if err := eachEntry(other, path, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkList(node *yaml.Node, item reflect.Type, path string) error {
	if node.Kind != yaml.SequenceNode {
		return problem(node, path, "want a list, as in [one, two]")
	}
	for i, element := range node.Content {
		if err := checkShape(element, item, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

func checkValue(node *yaml.Node, want reflect.Type, path string) error {
	switch {
	case node.Kind != yaml.ScalarNode:
		return problem(node, path, "want a single value; put text in quotes if it starts with { or [, or holds a colon")
	case isNull(node):
		return problem(node, path, "the value is missing")
	}
	target := reflect.New(want)
	if custom, ok := target.Interface().(yaml.Unmarshaler); ok {
		if err := custom.UnmarshalYAML(node); err != nil {
			return problem(node, path, "%w", err)
		}
		return nil
	}
	switch err, value := node.Decode(target.Interface()), target.Elem(); {
	case value.CanInt() && (err != nil || node.ShortTag() != "!!int" || value.Int() < 0):
		return problem(node, path, "want a whole number, 0 or more, got %q", node.Value)
	case value.CanFloat() && (err != nil || !(value.Float() >= 0)):
		return problem(node, path, "want a number, 0 or more, got %q", node.Value)
	case value.Kind() == reflect.Bool && err != nil:
		return problem(node, path, "want true or false, got %q", node.Value)
	case value.Kind() == reflect.String:
		node.Tag = "!!str" // so that a name such as 4.10 stays as written
	}
	return nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func problem(node *yaml.Node, path, format string, args ...any) error {
	if path != "" {
		path += ": "
	}
	return fmt.Errorf("line %d: %s%w", node.Line, path, fmt.Errorf(format, args...))
}
