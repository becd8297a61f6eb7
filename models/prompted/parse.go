package prompted

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/messages"
)

// parseCalls returns the calls that an object stands for, or nil if it is only
// data. A call that is not valid JSON keeps its whole text as its arguments, so
// that the model is told what was wrong and nothing runs.
func parseCalls(object string, tools []*messages.ToolDefinition) []messages.Call {
	root := gjson.Parse(object)
	candidates := []gjson.Result{root}
	if list := root.Get("tool_calls"); list.IsArray() {
		candidates = list.Array()
	}
	var calls []messages.Call
	for _, candidate := range candidates {
		if call, ok := parseCall(candidate, tools); ok {
			calls = append(calls, call)
		}
	}
	if calls != nil && !json.Valid([]byte(object)) {
		return []messages.Call{{Name: calls[0].Name, Arguments: json.RawMessage(object)}}
	}
	return calls
}

// parseCall takes the form that was asked for, and those that models are trained on.
func parseCall(object gjson.Result, tools []*messages.ToolDefinition) (call messages.Call, ok bool) {
	if function := object.Get("function"); function.IsObject() {
		object = function
	}
	arguments := object.Get("[arguments,parameters,args].0")
	name, asAsked := object.Get("tool").Str, true
	if name == "" {
		name, asAsked = object.Get("name").Str, false
	}
	offered := slices.ContainsFunc(tools, func(tool *messages.ToolDefinition) bool { return tool.Name == name })
	// An answer can have a "tool" or a "name" too, or quote a tool's definition.
	if arguments.Exists() {
		ok = asAsked || offered && !object.Get("description").Exists()
	} else {
		ok = asAsked && offered && len(object.Map()) == 1
	}
	call = messages.Call{Name: name, Arguments: json.RawMessage(arguments.Raw)}
	switch arguments.Type {
	case gjson.String:
		call.Arguments = json.RawMessage(arguments.Str)
	case gjson.Null:
		call.Arguments = json.RawMessage("{}")
	}
	return call, ok
}
