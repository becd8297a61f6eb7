package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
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
	root   *jsonschema.Schema
	shapes *shapeCache // nil if it would be of no use

	// Where validating needs a guard, it takes an idle one or compiles another.
	idle    chan *guard
	compile func() (*guard, error)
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
	draft := jsonschema.Draft2020
	first, err := compile(doc, draft)
	if err != nil {
		var olderErr error
		draft = jsonschema.Draft7
		if first, olderErr = compile(doc, draft); olderErr != nil {
			return nil, explainSchema(err, doc)
		}
	}
	v := &Validator{root: first.root, shapes: newShapeCache(first.root)}
	if first.needed() {
		v.idle = make(chan *guard, runtime.GOMAXPROCS(0))
		v.compile = func() (*guard, error) { return compile(doc, draft) }
	}
	return v, nil
}

// compile returns a guard that is not armed.
func compile(doc any, draft *jsonschema.Draft) (g *guard, err error) {
	g = new(guard)
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(nil)
	compiler.UseRegexpEngine(g.compilePattern)
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	if g.root, err = compiler.Compile(location); err != nil {
		return nil, err
	}
	requireExactCase(g.root)
	return g, nil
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
	if v.shapes == nil {
		return v.judge(data)
	}
	return v.shapes.validate(data, v.judge)
}

// judge asks the library.
func (v *Validator) judge(data []byte) error {
	doc, err := parse(data)
	if err != nil {
		return err
	}
	if v.idle == nil {
		return explain(v.root.Validate(doc), doc, v.root)
	}
	var g *guard
	select {
	case g = <-v.idle:
	default:
		if g, err = v.compile(); err != nil {
			return err
		}
		g.arm()
	}
	err = g.validate(doc, len(data))
	select {
	case v.idle <- g:
	default:
	}
	return explain(err, doc, v.root)
}

// WantsObject reports whether the schema's root says "type": "object".
func (v *Validator) WantsObject() bool {
	return v.root.Types != nil && slices.Equal(v.root.Types.ToStrings(), []string{"object"})
}
