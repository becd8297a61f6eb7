package todo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools/todo"
	"github.com/agentruntime/agent-runtime/tools/tooltest"
)

func TestItemsAreAddedListedAndCompleted(t *testing.T) {
	add, list, complete := todo.Tools()[0], todo.Tools()[1], todo.Tools()[2]
	var state messages.State
	assert.Equal(t, "[]", tooltest.Run(t, list, "", state).Text())
	for _, arguments := range []string{`{"task":"a","priority":"high"}`, `{"task":"a"}`, `{"task":"a"}`} {
		state = tooltest.Run(t, add, arguments, state).State
	}
	state = tooltest.Run(t, complete, `{"id":1}`, state).State
	state = tooltest.Run(t, complete, `{"task":"a"}`, state).State
	assert.JSONEq(t, `[{"id":1,"task":"a","priority":"high","done":true},{"id":2,"task":"a","priority":"medium","done":true},
		{"id":3,"task":"a","priority":"medium","done":false}]`, tooltest.Run(t, list, "", state).Text())
}

func TestBadArgumentsChangeNothing(t *testing.T) {
	state := tooltest.Seed(t, messages.State{}, todo.Key, []todo.Item{{Task: "a"}, {Task: "b"}})
	for tool, calls := range map[int][]string{
		0: {`{"task":""}`, `{"task":" "}`, `{"task":"c","priority":"urgent"}`},
		2: {`{}`, `{"id":0}`, `{"id":3}`, `{"task":"c"}`, `{"id":1,"task":"b"}`},
	} {
		for _, arguments := range calls {
			outcome := tooltest.Run(t, todo.Tools()[tool], arguments, state)
			assert.Contains(t, outcome.Text(), "invalid_arguments", arguments)
			assert.Empty(t, outcome.Changes, arguments)
		}
	}
}
