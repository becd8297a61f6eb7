package toolrun

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
)

const (
	maxSuggestions = 3
	maxNameLength  = 128
)

// Unknown returns the error for a call to a tool that is not among offered. It
// suggests the nearest names.
func Unknown(name string, offered []string) *messages.Error {
	shown := schema.Excerpt(name)
	if len(offered) == 0 {
		return messages.Errorf(messages.CodeUnknownTool, "there is no tool %q, nor any other", shown)
	}
	return messages.Errorf(messages.CodeUnknownTool, "there is no tool %q; the nearest names are: %s",
		shown, strings.Join(nearest(name[:min(len(name), maxNameLength)], offered), ", "))
}

func nearest(name string, offered []string) []string {
	name = strings.ToLower(name)
	distances := make(map[string]int, len(offered))
	for _, candidate := range offered {
		lower := strings.ToLower(candidate)
		distances[candidate] = levenshtein.ComputeDistance(name, lower)
		// Models add and drop prefixes, as in "functions.search".
		if min(len(name), len(lower)) > 3 && (strings.Contains(name, lower) || strings.Contains(lower, name)) {
			distances[candidate] /= 8
		}
	}
	ranked := slices.SortedFunc(slices.Values(offered), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], strings.Compare(a, b))
	})
	return ranked[:min(len(ranked), maxSuggestions)]
}
