package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// One schema that a server dislikes fails the whole request, so each is put in a
// form that all accept. That can only loosen it: the runtime validates arguments
// against the original. Members keep their order, which models follow.

var (
	refusedAtRoot = []string{"oneOf", "anyOf", "allOf", "enum", "not"}
	holdsSchemas  = []string{"items", "prefixItems", "oneOf", "anyOf", "allOf"}
	namesSchemas  = []string{"properties", "patternProperties", "$defs", "definitions"}
)

// appendRootSchema gives the root a type and properties. Keywords that are
// refused there move to its description, and their branches lend their properties.
func appendRootSchema(dst, schema []byte) []byte {
	var root gjson.Result
	if gjson.ValidBytes(schema) {
		root = gjson.ParseBytes(schema)
	}
	dst = append(dst, `{"type":"object","properties":{`...)
	listed := map[string]bool{}
	for _, properties := range root.Get(`[properties,allOf.#.properties,anyOf.#.properties,oneOf.#.properties]|@flatten`).Array() {
		for name, property := range members(properties) {
			if !listed[name] {
				listed[name] = true
				dst = appendSchema(appendKey(dst, name), property)
			}
		}
	}
	dst = append(dst, '}')

	description := root.Get("description").Str
	for keyword, value := range members(root) {
		if slices.Contains(refusedAtRoot, keyword) {
			description += "\nThe arguments must also satisfy " + keyword + ": " + value.Raw
		} else if keyword != "type" && keyword != "properties" && keyword != "description" {
			dst = appendKeyword(dst, keyword, value)
		}
	}
	if description != "" {
		dst = Field(dst, `,"description":`, strings.TrimSpace(description))
	}
	return append(dst, '}')
}

// appendSchema spells true as {}, and gives every array its items. It also takes
// a list of schemas.
func appendSchema(dst []byte, schema gjson.Result) []byte {
	switch {
	case schema.Type == gjson.True:
		return append(dst, "{}"...)
	case schema.IsArray():
		return List(dst, schema.Array(), appendSchema)
	case !schema.IsObject():
		return append(dst, schema.Raw...)
	}
	dst = append(dst, '{')
	for keyword, value := range members(schema) {
		dst = appendKeyword(dst, keyword, value)
	}
	isArray := slices.ContainsFunc(schema.Get("type").Array(), func(kind gjson.Result) bool { return kind.Str == "array" })
	if isArray && !schema.Get("items").Exists() {
		dst = append(dst, `,"items":{}`...)
	}
	return append(dst, '}')
}

func appendKeyword(dst []byte, keyword string, value gjson.Result) []byte {
	dst = appendKey(dst, keyword)
	switch {
	case slices.Contains(holdsSchemas, keyword), keyword == "additionalProperties" && value.IsObject():
		return appendSchema(dst, value)
	case slices.Contains(namesSchemas, keyword):
		dst = append(dst, '{')
		for name, schema := range members(value) {
			dst = appendSchema(appendKey(dst, name), schema)
		}
		return append(dst, '}')
	}
	return append(dst, value.Raw...)
}

func appendKey(dst []byte, key string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(Quote(dst, key), ':')
}

func members(object gjson.Result) func(yield func(string, gjson.Result) bool) {
	return func(yield func(string, gjson.Result) bool) {
		if object.IsObject() {
			object.ForEach(func(key, value gjson.Result) bool { return yield(key.Str, value) })
		}
	}
}
