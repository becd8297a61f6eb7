// Package toolrun holds the steps around a tool's function: checking its
// definition, normalizing and validating arguments, and making a result. The
// actors and tooltest share them. Panics and timeouts are left to the caller.
package toolrun

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// The default limits on a call.
const (
	DefaultMaxArgumentBytes = 1 << 20
	DefaultMaxArgumentDepth = 128
	DefaultMaxResultBytes   = 128 << 10
)

// Tool is a tool whose definition has been checked. It is immutable.
type Tool struct {
	tools.Spec
	// Definition is what a model is shown.
	Definition *messages.ToolDefinition
	// Impl is the tool itself. Like Validate and Screen, it takes a null for an
	// optional argument as that argument left out.
	Impl tools.Tool

	validator *schema.Validator
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

// Compile checks a tool's name, options and schema. Its errors name the tool,
// and have the code "invalid_request".
func Compile(impl tools.Tool) (*Tool, error) {
	spec, err := tools.With(impl).Spec() // With makes an error of a nil tool or a panic
	t := &Tool{Spec: spec, Impl: impl}
	if err == nil {
		err = t.compile()
	}
	if err != nil {
		return nil, messages.Errorf(messages.CodeInvalidRequest, "tool %q: %w", schema.Excerpt(spec.Name), err)
	}
	return t, nil
}

func (t *Tool) compile() (err error) {
	switch {
	case !namePattern.MatchString(t.Name):
		return errors.New("want a name of 1 to 128 letters, digits, '_', '-' or '.'")
	case t.Timeout < 0:
		return fmt.Errorf("want a Timeout of 0 or more, got %v", t.Timeout)
	case t.MaxConcurrent < 0:
		return fmt.Errorf("want a MaxConcurrent of 0 or more, got %d", t.MaxConcurrent)
	}
	if t.validator, err = schema.Compile(t.Schema); err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	if !t.validator.WantsObject() {
		return errors.New(`want arguments that are an object: a struct or map as input, or "type": "object" at the schema's root`)
	}
	t.Impl = withoutNulls{t.Impl, t.validator}
	var compact bytes.Buffer
	if err := json.Compact(&compact, t.Schema); err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	t.Schema = compact.Bytes()
	description := validText(t.Description)
	if t.Timeout > 0 {
		description = strings.TrimSpace(fmt.Sprintf("%s\n\nA call times out after %v.", description, t.Timeout))
	}
	t.Definition = &messages.ToolDefinition{Name: t.Name, Description: description, Schema: t.Schema}
	return nil
}

// Validate checks arguments against the schema, then with the tool's own Check,
// which is the tool's code and so may block or panic. The error's code is
// "invalid_arguments" unless Check chose another.
func (t *Tool) Validate(ctx context.Context, arguments json.RawMessage) *messages.Error {
	arguments = t.validator.OmitNulls(arguments)
	err := t.validator.Validate(arguments)
	if err == nil && t.Check != nil {
		err = t.Check(ctx, arguments)
	}
	if err == nil {
		return nil
	}
	return failure(err, messages.CodeInvalidArguments, DefaultMaxResultBytes)
}

// Screen says whether the tool wants a person to approve arguments that passed
// [Tool.Validate]. It first refuses those that Call could not decode, so that
// nobody is asked about a call that cannot run.
func (t *Tool) Screen(ctx context.Context, arguments json.RawMessage) (needsApproval bool, problem *messages.Error) {
	arguments = t.validator.OmitNulls(arguments)
	if t.Decodes != nil {
		if err := t.Decodes(arguments); err != nil {
			return false, failure(err, messages.CodeInvalidArguments, DefaultMaxResultBytes)
		}
	}
	return t.NeedsApproval != nil && t.NeedsApproval(ctx, arguments), nil
}

// withoutNulls gives a tool the arguments that were validated.
type withoutNulls struct {
	tools.Tool
	validator *schema.Validator
}

func (w withoutNulls) Call(ctx context.Context, arguments json.RawMessage) (tools.Output, error) {
	return w.Tool.Call(ctx, w.validator.OmitNulls(arguments))
}
