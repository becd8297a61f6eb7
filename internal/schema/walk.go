package schema

import (
	"iter"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// subschemas yields root and, once each, the schemas that it applies.
func subschemas(root *jsonschema.Schema) iter.Seq[*jsonschema.Schema] {
	return reachable(root, func(s *jsonschema.Schema) []*jsonschema.Schema {
		return slices.AppendSeq(append(unnamedChildren(s), s.PropertyNames), maps.Values(s.Properties))
	})
}

func reachable(root *jsonschema.Schema, children func(*jsonschema.Schema) []*jsonschema.Schema) iter.Seq[*jsonschema.Schema] {
	return func(yield func(*jsonschema.Schema) bool) {
		seen := map[*jsonschema.Schema]bool{nil: true}
		for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
			s := queue[0]
			if seen[s] {
				continue
			}
			seen[s] = true
			if !yield(s) {
				return
			}
			queue = append(queue, children(s)...)
		}
	}
}

// isDynamic reports whether s refers to a schema that is known only while validating.
func isDynamic(s *jsonschema.Schema) bool { return s.DynamicRef != nil || s.RecursiveRef != nil }

// unnamedChildren leaves out "properties" and "propertyNames". It may include nils.
func unnamedChildren(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems)
	all = append(all, s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else,
		s.UnevaluatedProperties, s.Contains, s.Items2020, s.UnevaluatedItems)
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	all = slices.AppendSeq(all, maps.Values(s.PatternProperties))
	all = slices.AppendSeq(all, maps.Values(s.DependentSchemas))
	for _, either := range slices.AppendSeq([]any{s.AdditionalProperties, s.Items, s.AdditionalItems}, maps.Values(s.Dependencies)) {
		switch child := either.(type) {
		case *jsonschema.Schema:
			all = append(all, child)
		case []*jsonschema.Schema:
			all = append(all, child...)
		}
	}
	return all
}
