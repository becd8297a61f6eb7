package simulate_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/simulate"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/calculator"
	"github.com/agentruntime/agent-runtime/tools/preferences"
	"github.com/agentruntime/agent-runtime/tools/todo"
)

func TestTheDemoDoesWhatItsHelpSuggests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		builtIn := slices.Concat(todo.Tools(), preferences.Tools(), []tools.Tool{calculator.New()})
		rt, err := runtime.New(runtime.Agent{Model: simulate.Demo()}, runtime.WithTools(builtIn...))
		require.NoError(t, err)
		defer rt.Close(t.Context())
		for _, turn := range []struct{ say, calls, hear string }{
			{"Hello there", "", "Try:"},
			{"Show my to-do list", "list_todos", "empty"},
			{"What is 1234 * 5678? Put the answer on my to-do list.", "calculator add_todo", "1234 * 5678 = 7006652"},
			{"What are 2^100, 0.1 + 0.2 and sqrt(144)?", "calculator calculator calculator", "**0.3**"},
			{"what's (2 + 3) times 4", "calculator", "**20**"},
			{"1 / 0", "calculator", "did not work"},
			{"Remind me to buy milk and call the bank", "add_todo add_todo", "call the bank"},
			{"Add *eggs* to my list. What is 6 x 7?", "add_todo calculator", "`*eggs*`"},
			{"Complete 2, then show my to-do list", "complete_todo list_todos", "2. `buy milk` (done)"},
			{"My language is French", "set_preference", "French"},
			{"What are my preferences?", "get_preferences", "- `language`: `French`"},
		} {
			reply, err := rt.Session("visitor").Send(t.Context(), turn.say)
			require.NoError(t, err)
			var names []string
			for _, call := range reply.Calls {
				names = append(names, call.Name)
			}
			assert.Equal(t, turn.calls, strings.Join(names, " "), turn.say)
			assert.Contains(t, reply.Text, turn.hear)
			assert.Contains(t, reply.Text, "This reply is scripted")
		}
	})
}

func FuzzTheDemoCallsOnlyWhatIsOnOffer(f *testing.F) {
	f.Add("What is 1 + 1? Remind me to stop, then complete 007")
	f.Add("My \xff is ((((1")
	f.Fuzz(func(t *testing.T, text string) {
		synctest.Test(t, func(t *testing.T) {
			response, err := simulate.Demo().Generate(t.Context(), &models.Request{
				Messages: []*messages.Message{new(messages.User(text))}, Tools: []*messages.ToolDefinition{{Name: "complete_todo"}},
			})
			require.NoError(t, err)
			assert.NotEqual(t, response.Message.Text() == "", len(response.Message.Calls) == 0)
			for _, call := range response.Message.Calls {
				assert.Equal(t, "complete_todo", call.Name)
				assert.Regexp(t, `^\{"id":\d+\}$`, string(call.Arguments))
			}
		})
	})
}
