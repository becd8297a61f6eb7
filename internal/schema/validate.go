package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxSchemaBytes bounds compiling, which takes quadratic time.
	maxSchemaBytes = 256 << 10
	// location names the schema for the library. Nothing is loaded from it.
	location = "schema:///root"
)

// Validator checks JSON against one schema. It is safe for concurrent use.
type Validator struct {
	root *jsonschema.Schema
}

// Compile accepts drafts 4 to 2020-12. Without $schema it tries 2020-12, then
// draft 7. A $ref to a file or URL is an error: nothing is ever loaded.
func Compile(schema json.RawMessage) (*Validator, error) {
	if len(schema) > maxSchemaBytes {
		return nil, fmt.Errorf("want a schema of at most %d bytes, got %d", maxSchemaBytes, len(schema))
	}
	doc, err := parse(schema)
	if err != nil {
		return nil, err
	}
	root, err := compile(doc, jsonschema.Draft2020)
	if err != nil {
		var olderErr error
		if root, olderErr = compile(doc, jsonschema.Draft7); olderErr != nil {
			return nil, explainSchema(err, doc)
		}
	}
	requireExactCase(root)
	return &Validator{root: root}, nil
}

func compile(doc any, draft *jsonschema.Draft) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(nil)
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

func explainSchema(err error, doc any) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("want a schema that is complete in itself, got a reference to %s", show(load.URL))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return explain(invalid.Err, doc, nil)
	}
	return errors.New(shorten(err.Error(), maxProblemLength))
}

// Validate returns nil if data satisfies the schema. Otherwise its error, of
// bounded length, names the fields that are wrong and what would be right.
func (v *Validator) Validate(data json.RawMessage) error {
	doc, err := parse(data)
	if err != nil {
		return err
	}
	if err := v.root.Validate(doc); err != nil {
		return explain(err, doc, v.root)
	}
	return nil
}

// WantsObject reports whether the schema's root says "type": "object".
func (v *Validator) WantsObject() bool {
	return v.root.Types != nil && slices.Equal(v.root.Types.ToStrings(), []string{"object"})
}
