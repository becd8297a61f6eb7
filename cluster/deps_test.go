package cluster_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
)

func TestProgramWithoutAClusterLinksNoneOfIt(t *testing.T) {
	list := exec.Command(testenv.NeedProgram(t, "go"), "list", "-deps", "./runtime", "./tools", "./models/openai")
	list.Dir = testenv.Root()
	linked, err := list.Output()
	require.NoError(t, err)
	require.Contains(t, string(linked), "protoactor-go/actor\n")
	for _, unwanted := range []string{
		"google.golang.org/grpc", "protoactor-go/remote", "protoactor-go/cluster", "agent-runtime/cluster",
		"jackc/pgx", "modernc.org/sqlite", "database/sql\n", "modelcontextprotocol", "/mcp\n",
	} {
		assert.NotContains(t, string(linked), unwanted)
	}
}
