package postgres

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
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

func hostPool(t *testing.T, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func count(t *testing.T, pool *pgxpool.Pool, from string) (n int) {
	t.Helper()
	require.NoError(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

// A pooler such as PgBouncer may call for these.
func TestAPoolWithoutPreparedStatementsWorks(t *testing.T) {
	for _, mode := range []string{"exec", "simple_protocol"} {
		store := open(t, pgtest.Shared(t).Database(t)+"&default_query_exec_mode="+mode)
		require.NoError(t, store.Renew(t.Context(), "a", time.Minute))
		batch := stores.Batch{Lease: fixture.Lease("a", fixture.Text), Records: fixture.Records(), Usage: fixture.Usage}
		fixture.Start(t, store, batch)
		journal, err := store.Acquire(t.Context(), batch.Lease)
		require.NoError(t, err)
		assert.Equal(t, stores.Journal{Records: batch.Records}, journal)
	}
}

func TestRenewNeedsNothingFromTheHostsPoolWhichOutlastsTheStore(t *testing.T) {
	pool := hostPool(t, pgtest.Shared(t).Database(t)+"&pool_max_conns=1")
	store, err := OpenPool(t.Context(), pool)
	require.NoError(t, err)
	only, err := pool.Acquire(t.Context())
	require.NoError(t, err)
	assert.NoError(t, store.Renew(t.Context(), "a", time.Minute))
	only.Release()

	require.NoError(t, store.Close())
	assert.Equal(t, 1, count(t, pool, "agent_runtime_owners"))
}

func TestATemporaryStoreLeavesNothing(t *testing.T) {
	url := pgtest.Shared(t).Database(t)
	lasting := open(t, url)
	store, err := OpenTemporary(t.Context(), url)
	require.NoError(t, err)
	fixture.Start(t, store, fixture.Said(fixture.Lease("a", "s"), 0, 1, "text"))
	require.NoError(t, store.Close())

	assert.Zero(t, count(t, lasting.Pool(), "agent_runtime_sessions"))
	assert.Zero(t, count(t, lasting.Pool(), "pg_namespace WHERE nspname LIKE 'agent_runtime%'"))
}

func TestNewerTablesAreRefusedUntouched(t *testing.T) {
	url := pgtest.Shared(t).Database(t)
	pool := hostPool(t, url)
	_, err := pool.Exec(t.Context(), "CREATE TABLE agent_runtime_version AS SELECT 2 AS version")
	require.NoError(t, err)
	_, err = Open(t.Context(), url)
	require.ErrorIs(t, err, stores.ErrNewerFormat)
	assert.Equal(t, 1, count(t, pool, "pg_tables WHERE schemaname = 'public'"))
}

func TestANameTooLongForTheIndexIsRefused(t *testing.T) {
	_, err := temporary(t).Acquire(t.Context(), fixture.Lease("a", strings.Repeat("x", maxNameBytes)))
	require.ErrorContains(t, err, "2560 bytes")
}

func TestErrorsHoldNoPassword(t *testing.T) {
	good := pgtest.Shared(t).URL()
	with := func(password string) string { return strings.Replace(good, pgtest.Password, password, 1) }
	for _, url := range []string{with("hunter2"), with("hunter2%zz"), with("hunter2") + "&connect_timeout=soon", "password='hunter2"} {
		_, err := Open(t.Context(), url)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	// These would name the wrong host, so they go no further than the parser.
	for _, url := range []string{with("12/hunter2"), with("x@hunter2"), with("12?hunter2"), with("12#hunter2")} {
		pool, err := connect(t.Context(), url, nil)
		if err == nil {
			conn := pool.Config().ConnConfig
			pool.Close()
			assert.Equal(t, []string{"127.0.0.1", "postgres", "postgres"}, []string{conn.Host, conn.User, conn.Database}, url)
		} else {
			assert.ErrorIs(t, err, errBadURL)
		}
	}
}

func TestTheStoreWorksAgainAfterTheServerCrashes(t *testing.T) {
	server := pgtest.New(t)
	store, lease := open(t, server.URL()), fixture.Lease("a", "s")
	require.NoError(t, store.Renew(t.Context(), "a", time.Minute))
	fixture.Start(t, store, fixture.Said(lease, 0, 1, "text"))

	server.Stop(t)
	next := fixture.Said(lease, 1, 1, "text")
	_, loadErr := store.Load(t.Context(), lease.Session)
	for _, err := range []error{store.Append(t.Context(), next), store.Renew(t.Context(), "a", time.Minute), loadErr} {
		require.Error(t, err)
		assert.NotErrorIs(t, err, stores.ErrFenced)
		assert.NotErrorIs(t, err, stores.ErrNotFound)
		assert.NotContains(t, err.Error(), pgtest.Password)
	}

	server.Start(t)
	require.NoError(t, store.Renew(t.Context(), "a", time.Minute))
	require.NoError(t, store.Append(t.Context(), next))
	journal, err := store.Load(t.Context(), lease.Session)
	require.NoError(t, err)
	assert.Len(t, journal.Records, 2)
}
