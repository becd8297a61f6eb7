package runtime_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

// The cases are from the Berkeley Function Calling Leaderboard, labelled by its authors.

type leaderboardCase struct {
	ID        string `json:"id"`
	Functions []struct {
		Name, Description string
		Parameters        json.RawMessage
	} `json:"function"`
	// Truth lists calls: a name, and for each argument its acceptable values.
	Truth []map[string]map[string]any `json:"ground_truth"`
}

// selfContradicting are the cases whose expected answer breaks their own schema.
var selfContradicting = []string{
	"parallel_multiple_21", // strings for arrays
	"parallel_multiple_94", // strings for integers
}

func TestLeaderboardCallsReachTheirTools(t *testing.T) {
	var cases []leaderboardCase
	for _, file := range []string{"BFCL_v4_parallel.json", "BFCL_v4_parallel_multiple.json"} {
		answers := readLines(t, testenv.SharedData(t, "bfcl", "possible_answer", file))
		for i, question := range readLines(t, testenv.SharedData(t, "bfcl", file)) {
			require.Equal(t, question.ID, answers[i].ID)
			question.Truth = answers[i].Truth
			cases = append(cases, question)
		}
	}
	require.Len(t, cases, 400)

	expected := map[string][]messages.Call{}
	rt := start(t, runtime.Agent{Model: scripted.Func(func(request *models.Request) scripted.Step {
		if request.Last().Role == messages.RoleTool {
			return scripted.Text("done")
		}
		return scripted.Calls(expected[request.Session.Tenant]...)
	})})
	mirror := func(ctx context.Context, arguments json.RawMessage) (any, error) {
		return tools.CallFrom(ctx).Tool + string(arguments), nil
	}
	types := strings.NewReplacer(`"type": "dict"`, `"type": "object"`, `"type": "float"`, `"type": "number"`, `"type": "tuple"`, `"type": "array"`,
		`"type": "any"`, `"$comment": "any type"`)
	var refused []string
	for _, c := range cases {
		tenant := rt.Tenant(c.ID)
		for _, function := range c.Functions {
			schema := raw(types.Replace(string(function.Parameters)))
			require.NoError(t, tenant.Register(t.Context(), tools.Raw(function.Name, function.Description, schema, mirror)), c.ID)
		}
		for _, call := range c.Truth {
			for name, choices := range call {
				arguments, err := json.Marshal(firstChoices(choices))
				require.NoError(t, err)
				expected[c.ID] = append(expected[c.ID], messages.Call{Name: name, Arguments: arguments})
			}
		}
		reply := send(t, tenant.Session("s"), "go")
		require.Len(t, reply.Calls, len(expected[c.ID]))
		for i, want := range expected[c.ID] {
			if failure := reply.Calls[i].Error; failure != nil {
				t.Log(c.ID, failure)
				assert.Equal(t, messages.CodeInvalidArguments, failure.Code)
				refused = append(refused, c.ID)
			} else {
				assert.Equal(t, want.Name+string(want.Arguments), reply.Calls[i].Output, c.ID)
			}
		}
	}
	assert.Equal(t, selfContradicting, slices.Compact(refused))
}

// firstChoices takes the first acceptable value of each argument, at any depth.
// "" stands for leaving it out, which is done where nothing else is listed, or only null.
func firstChoices(value any) any {
	switch value := value.(type) {
	case map[string]any:
		chosen := map[string]any{}
		for name, choices := range value {
			list, isList := choices.([]any)
			if !isList {
				list = []any{choices}
			}
			if i := slices.IndexFunc(list, func(choice any) bool { return choice != "" && choice != nil }); i >= 0 {
				chosen[name] = firstChoices(list[i])
			}
		}
		return chosen
	case []any:
		for i := range value {
			value[i] = firstChoices(value[i])
		}
	}
	return value
}

func readLines(t *testing.T, path string) (cases []leaderboardCase) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for decoder.More() {
		var c leaderboardCase
		require.NoError(t, decoder.Decode(&c))
		cases = append(cases, c)
	}
	return cases
}
