package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
)

// New makes a tool from a function. In, a struct or a map, gives the schema of
// the arguments. A string result goes to the model as it is, an [Output] is
// taken as it is, and any other result becomes JSON for both model and host.
//
// fn is called from many goroutines at once. A bad definition is an error at
// registration.
func New[In, Out any](name, description string, fn func(context.Context, In) (Out, error), opts ...Option) Tool {
	t := tool{spec: Spec{Name: name, Description: description}, input: reflect.TypeFor[In]()}
	t.spec.Schema, t.err = schema.For(t.input)
	if fn == nil {
		t.err = errNoFunction
	}
	t.spec.Decodes = func(arguments json.RawMessage) error {
		_, err := decode[In](arguments)
		return err
	}
	t.run = func(ctx context.Context, arguments json.RawMessage) (Output, error) {
		in, err := decode[In](arguments)
		if err != nil {
			return Output{}, err
		}
		return outputOf(fn(ctx, in))
	}
	return t.with(opts)
}

// Raw makes a tool whose schema is given as JSON. fn gets arguments that have
// passed it, and must not change them. Its result is treated as in [New].
func Raw(name, description string, schema json.RawMessage, fn func(context.Context, json.RawMessage) (any, error), opts ...Option) Tool {
	t := tool{spec: Spec{Name: name, Description: description, Schema: slices.Clone(schema)}}
	if fn == nil {
		t.err = errNoFunction
	}
	t.run = func(ctx context.Context, arguments json.RawMessage) (Output, error) {
		return outputOf(fn(ctx, arguments))
	}
	return t.with(opts)
}

// With returns a tool like base, with more options. It leaves base unchanged.
// A nil base, or one whose Spec method panics, is an error at registration.
func With(base Tool, opts ...Option) Tool {
	if own, ok := base.(*tool); ok {
		return own.with(opts)
	}
	var t tool
	if t.spec, t.err = specOf(base); t.err == nil {
		t.run = base.Call
	}
	return t.with(opts)
}

// specOf calls t.Spec, and turns a nil tool or a panic into an error.
func specOf(t Tool) (spec Spec, err error) {
	if t == nil {
		return spec, errors.New("want a tool, got nil")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Spec method of %T panicked: %v", t, cause)
		}
	}()
	return t.Spec()
}

// Text returns an output that holds only text.
func Text(text string) Output { return Output{Parts: []messages.Part{messages.TextPart(text)}} }

var errNoFunction = errors.New("want a function, got nil")

// tool is immutable once its options are applied.
type tool struct {
	spec     Spec
	err      error        // the first fault in the definition
	input    reflect.Type // nil unless made by New
	run      Handler
	attempts int
}

// with works on a copy of the tool.
func (t tool) with(opts []Option) *tool {
	for _, opt := range opts {
		if t.err == nil && opt != nil {
			t.err = opt(&t)
		}
	}
	return &t
}

func (t *tool) Spec() (Spec, error) {
	spec := t.spec
	spec.Schema = slices.Clone(spec.Schema)
	return spec, t.err
}

func (t *tool) Call(ctx context.Context, arguments json.RawMessage) (Output, error) {
	switch {
	case t.err != nil:
		return Output{}, t.err
	case t.attempts > 1:
		return t.retry(ctx, arguments)
	}
	return t.run(ctx, arguments)
}

func decode[In any](arguments json.RawMessage) (in In, err error) {
	if err := schema.Decode(arguments, &in); err != nil {
		return in, Errorf(messages.CodeInvalidArguments, "%w", err)
	}
	return in, nil
}

func outputOf[Out any](result Out, err error) (Output, error) {
	if err != nil {
		return Output{}, err
	}
	switch result := any(result).(type) {
	case string:
		return Text(result), nil
	case Output:
		return result, nil
	case *Output:
		if result == nil {
			return Output{}, nil
		}
		return *result, nil
	}
	return jsonOutput(result)
}

func jsonOutput[Out any](result Out) (Output, error) {
	data, err := marshal(result)
	if err != nil {
		return Output{}, Errorf(messages.CodeFailed, "the tool ran, but its result cannot be written as JSON: %w", err)
	}
	output := Text(string(data))
	output.Data = data
	return output, nil
}

// marshal leaves <, > and & as they are.
func marshal[T any](value T) (json.RawMessage, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	// By pointer, so that marshalers with pointer receivers, like big.Int's, apply.
	err := encoder.Encode(&value)
	return bytes.TrimSpace(encoded.Bytes()), err
}
