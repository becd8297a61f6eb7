//go:build linux && (amd64 || arm64)

package python_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/tools/python"
)

// daemon starts a detached process with marker on its command line, then waits.
func daemon(marker string, seconds int) string {
	return fmt.Sprintf(`
import subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)", %q],
    start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
time.sleep(%d)`, marker, seconds)
}

func running(marker string) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), marker) {
			return true
		}
	}
	return false
}

func await(t *testing.T, marker string, state bool) {
	t.Helper()
	assert.Eventually(t, func() bool { return running(marker) == state }, 20*time.Second, 10*time.Millisecond)
}

func TestNothingOutlivesACallThatEnds(t *testing.T) {
	marker := rand.Text()
	assert.Equal(t, outcome{}, run(t, newTool(t, python.Config{}), daemon(marker, 0)))
	assert.False(t, running(marker))
}

func TestNothingOutlivesACancelledCall(t *testing.T) {
	marker, tool := rand.Text(), newTool(t, python.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		await(t, marker, true)
	}()
	_, err := call(ctx, tool, daemon(marker, 60))
	assert.ErrorIs(t, err, context.Canceled)
	assert.False(t, running(marker))
}

func TestCancelDuringStartUpLeavesNothing(t *testing.T) {
	const scratch = 1_234_567 // on bubblewrap's command line
	tool := newTool(t, python.Config{MaxScratch: scratch})
	descriptors := func() int {
		open, _ := os.ReadDir("/proc/self/fd")
		return len(open)
	}
	before := descriptors()
	for step := range 40 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(step)*500*time.Microsecond)
		_, err := call(ctx, tool, "import time; time.sleep(60)")
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	await(t, fmt.Sprint("--size\x00", scratch), false)
	assert.Equal(t, before, descriptors())
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	const variable = "RUN_CODE_TEST_MARKER"
	tool := newTool(t, python.Config{})
	if marker := os.Getenv(variable); marker != "" {
		run(t, tool, daemon(marker, 60))
		return
	}
	marker := rand.Text()
	host := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	host.Env = append(os.Environ(), variable+"="+marker)
	require.NoError(t, host.Start())
	await(t, marker, true)
	require.NoError(t, host.Process.Kill())
	require.Error(t, host.Wait())
	await(t, marker, false)
}
