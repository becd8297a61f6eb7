package server

import (
	"bytes"
	"errors"
	"net/http"
	"reflect"

	json "github.com/go-json-experiment/json"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
)

// limitBody refuses a body that says it is too long, and cuts off one that turns out to be.
func (x *exchange) limitBody() error {
	if x.r.ContentLength > x.server.bodyLimit {
		return x.bodyTooLarge()
	}
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, x.server.bodyLimit)
	return nil
}

func (x *exchange) bodyTooLarge() error {
	return messages.Errorf(messages.CodeTooLarge, "the body is over the limit of %d bytes", x.server.bodyLimit)
}

// decode reads the body as JSON, whatever its Content-Type says. The library that
// encodes responses decodes no faster, and takes six times a long text in memory.
func (x *exchange) decode(into any) error {
	if err := x.limitBody(); err != nil {
		return err
	}
	body := newBuffer()
	defer recycle(body)
	body.Grow(int(min(max(x.r.ContentLength, 0), pooledBytes/2)) + bytes.MinRead)
	if _, err := body.ReadFrom(x.r.Body); err != nil {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return x.bodyTooLarge()
		}
		return invalid("the body could not be read: %v", err)
	}
	_, lenient := into.(interface{ ignoresUnknownFields() })
	err := json.Unmarshal(bytes.TrimPrefix(body.Bytes(), []byte("\uFEFF")), into, json.RejectUnknownMembers(!lenient))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return explain(wrong)
	}
	if err != nil {
		return invalid("the body is not valid JSON: %v", errors.Unwrap(err))
	}
	return nil
}

// explain rewords an error that speaks of Go types.
func explain(wrong *json.SemanticError) error {
	field := schema.Excerpt(string(wrong.JSONPointer))
	switch {
	case field == "" || wrong.GoType == nil:
		return invalid("the body is JSON of the wrong kind; want an object")
	case errors.Is(wrong, json.ErrUnknownName):
		return invalid("the body has the unknown field %s; /openapi.json lists the fields", field)
	default:
		return invalid("the body has a wrong value at %s; want %s", field, wanted(wrong.GoType))
	}
}

// wanted names the JSON that a field of type t takes.
func wanted(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[[]byte]():
		return "a string in base64"
	case t == reflect.TypeFor[[]chatPart]():
		return "a string or a list"
	case kind == reflect.String:
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Struct:
		return "an object"
	default:
		return "a whole number"
	}
}
