package wiring

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
)

func TestAgentsWithEqualModelSettingsShareItsLimits(t *testing.T) {
	limited := config.Model{Name: "a", BaseURL: config.Template{Text: "http://127.0.0.1:1/v1"}, Limits: config.ModelLimits{Concurrent: 1}}
	other := limited
	other.Name = "b"
	agents, _, err := newAgents(&config.File{Agents: []config.Agent{{Model: limited}, {Model: limited}, {Model: other}}}, RealModels())
	require.NoError(t, err)
	assert.Same(t, agents[0].Model, agents[1].Model)
	assert.NotSame(t, agents[0].Model, agents[2].Model)
}
