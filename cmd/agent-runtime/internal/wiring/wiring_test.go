package wiring

import (
	"testing"
	"time"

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

func TestStartUpWaitsLongerForAServerWhoseToolsAreNamed(t *testing.T) {
	file := &config.File{Agents: []config.Agent{{Approve: []string{"files__write_*"}}}}
	p := parts{Plan: Plan{File: file, Calls: "crm__find"}}
	assert.Equal(t, neededStartWait, p.startWait("files"))
	assert.Equal(t, neededStartWait, p.startWait("crm"))
	assert.Equal(t, usualStartWait, p.startWait("file"))
	file.MCPStartWait = config.Duration(time.Second)
	assert.Equal(t, time.Second, p.startWait("files"))
}
