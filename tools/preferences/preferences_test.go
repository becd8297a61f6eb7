package preferences_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools/preferences"
	"github.com/agentruntime/agent-runtime/tools/tooltest"
)

func TestAPreferenceReplacesOnlyItsOwnKey(t *testing.T) {
	set, get := preferences.Tools()[0], preferences.Tools()[1]
	var state messages.State
	assert.Equal(t, "{}", tooltest.Run(t, get, "", state).Text())
	for _, arguments := range []string{`{"key":"units","value":"feet"}`, `{"key":"tone","value":"dry"}`, `{"key":"units","value":"metric"}`} {
		state = tooltest.Run(t, set, arguments, state).State
	}
	assert.JSONEq(t, `{"tone":"dry","units":"metric"}`, tooltest.Run(t, get, "", state).Text())
	assert.Contains(t, tooltest.Run(t, set, `{"key":"","value":"x"}`, state).Text(), "key: want at least 1 character")
}
