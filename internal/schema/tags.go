package schema

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
)

// annotate applies the field's tags to the schema of its type.
func (f field) annotate(s *jsonschema.Schema) (*jsonschema.Schema, error) {
	if f.quoted() {
		if err := quoteNumber(s, pointee(f.Type)); err != nil {
			return nil, err
		}
	}
	for _, keyword := range f.keywords {
		if err := checkKeyword(keyword, s); err != nil {
			return nil, fmt.Errorf("jsonschema tag: %w", err)
		}
	}
	ofType := s.Description
	applyTag(f.Tag, s)
	if preset, err := f.defaultValue(); err != nil {
		return nil, err
	} else if preset != nil && s.Type == "array" {
		s.Default = preset // the library makes every item a string
	}
	if s.Description == "" || ofType == "" {
		s.Description += ofType
	} else {
		s.Description = strings.TrimSuffix(s.Description, ".") + ". " + ofType
	}
	if !f.nullable() || s.Type == "" && s.Ref == "" && s.Enum == nil {
		return s, nil
	}
	nullable := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, {Type: "null"}}, Description: s.Description}
	s.Description = ""
	return nullable, nil
}

// quoteNumber describes a field with the json option "string".
func quoteNumber(s *jsonschema.Schema, t reflect.Type) error {
	switch {
	case s.Type == "integer" && isInteger(t):
		s.Pattern = integerPattern(t)
	case s.Type == "number" && t.Kind() != reflect.String:
		s.Pattern = `^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`
	case s.Type == "boolean":
		s.Enum = []any{"true", "false"}
	default:
		return fmt.Errorf(`the json option "string" is for numbers and bools, not %v`, t)
	}
	s.Type, s.Minimum, s.Maximum = "string", "", ""
	return nil
}

// applyTag has the library read a tag into s, as the only field of a struct.
func applyTag(tag reflect.StructTag, s *jsonschema.Schema) {
	holder := reflect.StructOf([]reflect.StructField{{Name: "Field", Type: reflect.TypeFor[int](), Tag: `json:"field" ` + tag}})
	reflector := jsonschema.Reflector{DoNotReference: true, Mapper: func(t reflect.Type) *jsonschema.Schema {
		if t == holder {
			return nil
		}
		return s
	}}
	reflector.ReflectFromType(holder)
}

// checkKeyword refuses what the library would silently ignore, by trying the
// keyword alone on a blank schema of the same type.
func checkKeyword(keyword string, s *jsonschema.Schema) error {
	name, value, _ := strings.Cut(keyword, "=")
	switch {
	case keyword == "required", keyword == "nullable", keyword == "type="+s.Type:
		return nil
	case s.Type != "" && (name == "type" || strings.HasSuffix(name, "of_type")):
		return fmt.Errorf("%q contradicts the Go type, which decodes from a JSON %s", keyword, s.Type)
	case name == "uniqueItems" && value != "true":
		return fmt.Errorf("%q: want uniqueItems=true", keyword)
	case name == "pattern":
		if _, err := new(guard).compilePattern(value); err != nil {
			return err
		}
	}
	probe := blank(s)
	applyTag(reflect.StructTag(fmt.Sprintf("jsonschema:%q", keyword)), probe)
	if reflect.DeepEqual(probe, blank(s)) {
		return fmt.Errorf(`%q has no effect on this field: want keyword=value, as in "minimum=1,enum=2,enum=3"; `+
			`write a comma in a value as \\, and put prose in a jsonschema_description tag`, keyword)
	}
	return nil
}

func blank(s *jsonschema.Schema) *jsonschema.Schema {
	if s.Type == "array" && s.Items != nil {
		return &jsonschema.Schema{Type: s.Type, Items: &jsonschema.Schema{Type: s.Items.Type}}
	}
	return &jsonschema.Schema{Type: s.Type}
}

var keywordPattern = regexp.MustCompile(`(?:\\,|[^,])+`)

// splitKeywords cuts at unescaped commas, and keeps the escapes.
func splitKeywords(tag string) []string { return keywordPattern.FindAllString(tag, -1) }

var tagKeyPattern = regexp.MustCompile(`(?:^|[\s",])(json|jsonschema\w*): ?"`)

// checkTagSyntax finds the tags that package reflect would treat as absent.
func checkTagSyntax(tag reflect.StructTag) error {
	for _, match := range tagKeyPattern.FindAllStringSubmatch(string(tag), -1) {
		key := match[1]
		if !slices.Contains([]string{"json", "jsonschema", "jsonschema_description", "jsonschema_extras"}, key) {
			return fmt.Errorf("unknown tag %s: want jsonschema, jsonschema_description or jsonschema_extras", key)
		}
		if _, ok := tag.Lookup(key); !ok {
			return fmt.Errorf(`its %s tag is malformed: want key:"value" pairs apart by spaces, with backslashes doubled`, key)
		}
	}
	return nil
}
