// Package preferences remembers a user's preferences in the session's state.
package preferences

import (
	"context"

	"github.com/agentruntime/agent-runtime/tools"
)

// Key holds the preferences by name.
var Key = tools.NewKey[map[string]string]("preferences")

// Tools returns set_preference and get_preferences.
func Tools() []tools.Tool {
	opts := []tools.Option{tools.Sequential(), tools.Idempotent()}
	return []tools.Tool{
		tools.New("set_preference", "Remember one of the user's preferences, replacing any of the same key.", set, opts...),
		tools.New("get_preferences", "List the user's remembered preferences.", get, opts...),
	}
}

type preference struct {
	Key   string `json:"key" jsonschema:"minLength=1" jsonschema_description:"What it is about, such as units"`
	Value string `json:"value" jsonschema_description:"What the user prefers, such as metric"`
}

func set(ctx context.Context, in preference) (string, error) {
	all, err := get(ctx, struct{}{})
	if err != nil {
		return "", err
	}
	all[in.Key] = in.Value
	return "Set " + in.Key + " to " + in.Value, Key.Set(ctx, all)
}

func get(ctx context.Context, _ struct{}) (map[string]string, error) {
	all, err := Key.Get(ctx)
	if all == nil {
		all = map[string]string{}
	}
	return all, err
}
