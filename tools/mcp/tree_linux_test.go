package mcp_test

import (
	"bufio"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
)

// treeOf returns the processes that the child's "spawn" tool named.
func treeOf(t *testing.T, spawned string) (server, inGroup, detached string) {
	ids := strings.Fields(spawned)
	require.Len(t, ids, 3, spawned)
	for _, id := range ids {
		require.True(t, alive(id))
		pid, _ := strconv.Atoi(id)
		process, err := os.FindProcess(pid)
		require.NoError(t, err)
		t.Cleanup(func() { _ = process.Kill() })
	}
	return ids[0], ids[1], ids[2]
}

func alive(id string) bool {
	stat, err := os.ReadFile("/proc/" + id + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestTheWholeProcessTreeEndsOnClose(t *testing.T) {
	testenv.NeedProgram(t, "setsid")
	h := start(t, servers{"s": child("plain")})
	server, inGroup, detached := treeOf(t, h.call("s__spawn", `{}`).Text())
	require.NoError(t, h.Close(t.Context()))
	require.False(t, alive(server))
	eventually(t, func() bool { return !alive(inGroup) && !alive(detached) })
}

func TestWhatACrashedChildLeftBehindEnds(t *testing.T) {
	testenv.NeedProgram(t, "setsid")
	h := start(t, servers{"s": child("plain")})
	_, inGroup, _ := treeOf(t, h.call("s__spawn", `{}`).Text())
	h.call("s__die", `{}`)
	eventually(t, func() bool { return !alive(inGroup) })
}

func TestTheProcessGroupEndsWhenTheHostIsKilled(t *testing.T) {
	testenv.NeedProgram(t, "setsid")
	host := exec.CommandContext(t.Context(), child("host").Command)
	host.Env = append(os.Environ(), "TEST_ROLE=host")
	out, err := host.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, host.Start())
	spawned, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	server, inGroup, _ := treeOf(t, spawned)
	require.NoError(t, host.Process.Kill())
	require.Error(t, host.Wait())
	eventually(t, func() bool { return !alive(server) && !alive(inGroup) })
}
