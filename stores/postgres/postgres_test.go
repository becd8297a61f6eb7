package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/storetest"
)

type withServer struct{ m *testing.M }

func (w withServer) Run() int { return pgtest.Run(w.m) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(withServer{m}) }

func open(tb testing.TB, url string) *Store {
	tb.Helper()
	store, err := Open(tb.Context(), url)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, store.Close()) })
	return store
}

func temporary(tb testing.TB) *Store {
	tb.Helper()
	store, err := OpenTemporary(tb.Context(), pgtest.Shared(tb).URL())
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, store.Close()) })
	return store
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return temporary(t) })
}
