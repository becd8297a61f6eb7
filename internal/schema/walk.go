package schema

import (
	"iter"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// subschemas yields root and, once each, the schemas that it applies.
func subschemas(root *jsonschema.Schema) iter.Seq[*jsonschema.Schema] {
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

// children may include nils.
func children(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems)
	all = append(all, s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.PropertyNames,
		s.UnevaluatedProperties, s.Contains, s.Items2020, s.UnevaluatedItems)
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	all = slices.AppendSeq(all, maps.Values(s.Properties))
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
