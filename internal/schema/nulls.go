package schema

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// OmitNulls leaves out, at any depth, each optional property that is null where
// the schema allows no null. Models write that for "not given". All other bytes
// are kept, and so is data that is not valid JSON.
func (v *Validator) OmitNulls(data json.RawMessage) json.RawMessage {
	if !bytes.Contains(data, []byte("null")) || !jsontext.Value(data).IsValid() {
		return data
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(slices.Clip(data)))
	return appendWithoutNulls(make([]byte, 0, len(data)), dec, describedBy(v.root))
}

// appendWithoutNulls copies the next value, which is known to be valid.
func appendWithoutNulls(out []byte, dec *jsontext.Decoder, d described) []byte {
	kind := dec.PeekKind()
	if len(d) == 0 || kind != '{' && kind != '[' {
		value, _ := dec.ReadValue()
		return append(out, value...)
	}
	_, _ = dec.ReadToken()
	out = append(out, byte(kind))
	inner, first := d.items(), len(out)
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		start := len(out)
		if start > first {
			out = append(out, ',')
		}
		if kind == '{' {
			quoted, _ := dec.ReadValue()
			name, _ := jsontext.AppendUnquote(nil, quoted)
			out = append(append(out, quoted...), ':')
			if inner = d.member(string(name)); dec.PeekKind() == 'n' && d.optional(string(name)) && inner.refusesNull() {
				_ = dec.SkipValue()
				out = out[:start]
				continue
			}
		}
		out = appendWithoutNulls(out, dec, inner)
	}
	end, _ := dec.ReadToken()
	return append(out, byte(end.Kind()))
}

// described is all the schemas that may apply to one value.
type described []*jsonschema.Schema

func describedBy(roots ...*jsonschema.Schema) described {
	all := slices.Collect(reachable(&jsonschema.Schema{AnyOf: roots}, func(s *jsonschema.Schema) []*jsonschema.Schema {
		return append(slices.Concat(s.AllOf, s.AnyOf, s.OneOf), s.Ref)
	}))
	return all[1:]
}

func (d described) items() described {
	var roots []*jsonschema.Schema
	for _, s := range d {
		if older, _ := s.Items.(*jsonschema.Schema); len(s.PrefixItems) == 0 {
			roots = append(roots, older, s.Items2020)
		}
	}
	return describedBy(roots...)
}

func (d described) member(name string) described {
	var roots []*jsonschema.Schema
	for _, s := range d {
		other, _ := s.AdditionalProperties.(*jsonschema.Schema)
		if declared := s.Properties[name]; declared != nil {
			roots = append(roots, declared)
		} else if len(s.PatternProperties) == 0 {
			roots = append(roots, other)
		}
	}
	return describedBy(roots...)
}

func (d described) optional(name string) bool {
	return slices.ContainsFunc(d, func(s *jsonschema.Schema) bool { return s.Properties[name] != nil }) &&
		!slices.ContainsFunc(d, func(s *jsonschema.Schema) bool { return slices.Contains(s.Required, name) })
}

// refusesNull is false if any alternative might take a null, which may then mean something.
func (d described) refusesNull() bool {
	return !slices.ContainsFunc(d, func(s *jsonschema.Schema) bool {
		switch {
		case s.Types != nil:
			return slices.Contains(s.Types.ToStrings(), "null")
		case s.Enum != nil:
			return slices.Contains(s.Enum.Values, nil)
		case s.Const != nil:
			return *s.Const == nil
		}
		return s.Ref == nil && len(s.AllOf)+len(s.AnyOf)+len(s.OneOf) == 0
	})
}
