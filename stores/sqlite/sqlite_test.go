package sqlite

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "store.db") }

func open(tb testing.TB, path string) *Store {
	tb.Helper()
	store, err := Open(tb.Context(), path)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, store.Close()) })
	return store
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, newPath(t)) })
}
