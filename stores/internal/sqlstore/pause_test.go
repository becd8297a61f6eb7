//go:build unix

package sqlstore_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

func TestAPausedProcessHoldsUpNoTakeoverInPostgres(t *testing.T) {
	p := place(pgtest.Shared(t).Database(t))
	store := p.open(t)
	for _, owner := range []string{"a", "b", "c"} {
		paused := startWriter(t, p, owner)
		require.True(t, paused.follow(300))
		require.NoError(t, paused.Process.Signal(syscall.SIGSTOP))
		for i := range writerSessions {
			lease := fixture.Lease("heir", writerSession(owner, i))
			journal, err := store.Acquire(t.Context(), lease)
			require.NoError(t, err)
			require.NoError(t, store.Append(t.Context(), fixture.Said(lease, int64(len(journal.Records)), 1, "text")))
		}
	}
}
