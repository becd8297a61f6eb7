package toolrun

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
)

// NormalizeArguments returns what a model wrote as a compact JSON object in
// valid UTF-8, in memory of its own. Nothing, or null, means {}. For anything
// else, or past a limit, it returns {} with an "invalid_arguments" error, so
// that the call can still be stored and sent back to the model.
func NormalizeArguments(raw []byte, maxBytes, maxDepth int) (json.RawMessage, *messages.Error) {
	if len(raw) > maxBytes {
		return refuseArguments(raw, "want arguments of at most %d bytes, got %d", maxBytes, len(raw))
	}
	raw = bytes.TrimSpace(raw)
	switch {
	case len(raw) == 0, string(raw) == "null":
		return json.RawMessage("{}"), nil
	case raw[0] != '{':
		return refuseArguments(raw, "want a JSON object as arguments")
	case deeperThan(raw, maxDepth):
		return refuseArguments(raw, "want arguments nested at most %d levels deep", maxDepth)
	}
	compact, err := jsontext.AppendFormat(nil, raw, jsontext.PreserveRawStrings(true))
	if err == nil {
		return compact, nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		const lead = 30 // of the excerpt, before the fault
		from := min(max(int(syntax.ByteOffset)-lead, 0), len(raw))
		return refuseArguments(raw[from:], "want a valid JSON object as arguments, got %v at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return refuseArguments(raw, "want a valid JSON object as arguments")
}

func refuseArguments(near []byte, format string, args ...any) (json.RawMessage, *messages.Error) {
	excerpt := schema.Excerpt(string(near[:min(len(near), 256)]))
	return json.RawMessage("{}"), messages.Errorf(messages.CodeInvalidArguments, format+", in %#q", append(args, excerpt)...)
}

// deeperThan reports whether raw nests past the limit before any syntax error.
func deeperThan(raw []byte, limit int) bool {
	if bytes.Count(raw, []byte("{"))+bytes.Count(raw, []byte("[")) <= limit {
		return false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true))
	for dec.StackDepth() <= limit {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
