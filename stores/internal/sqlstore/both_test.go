package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
	"github.com/agentruntime/agent-runtime/stores/postgres"
	"github.com/agentruntime/agent-runtime/stores/sqlite"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "writer" {
		writeForever(place(os.Args[2]), os.Args[3])
	}
	os.Exit(pgtest.Run(m))
}

// place is a file's path or a server's URL.
type place string

type closingStore interface {
	stores.Store
	io.Closer
}

func onBoth(t *testing.T, test func(*testing.T, place)) {
	t.Run("sqlite", func(t *testing.T) { test(t, place(filepath.Join(t.TempDir(), "store.db"))) })
	t.Run("postgres", func(t *testing.T) { test(t, place(pgtest.Shared(t).Database(t))) })
}

func (p place) isServer() bool { return strings.HasPrefix(string(p), "postgres://") }

func (p place) connect(ctx context.Context) (closingStore, error) {
	if p.isServer() {
		return postgres.Open(ctx, string(p))
	}
	return sqlite.Open(ctx, string(p))
}

func (p place) open(t *testing.T) stores.Store {
	t.Helper()
	store, err := p.connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

// tables gives direct access, behind the store's back.
func (p place) tables(t *testing.T) *sql.DB {
	driver := "sqlite"
	if p.isServer() {
		driver = "pgx"
	}
	db, err := sql.Open(driver, string(p))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func count(t *testing.T, db *sql.DB, table string) (n int) {
	t.Helper()
	require.NoError(t, db.QueryRow("SELECT count(*) FROM agent_runtime_"+table).Scan(&n))
	return n
}

func TestACorruptSessionHarmsNoOtherAndCanBeDeleted(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		store, db, ctx := p.open(t), p.tables(t), t.Context()
		healthy := fixture.Said(fixture.Lease("a", "healthy"), 0, 1, "text")
		fixture.Start(t, store, healthy)
		const victim = " WHERE session = (SELECT max(serial) FROM agent_runtime_sessions)"
		flip := func(table, where string) error {
			var data []byte
			err := db.QueryRow("SELECT data FROM " + table + where).Scan(&data)
			data[strings.Index(string(data), "emoji")] ^= 1
			_, updateErr := db.Exec("UPDATE "+table+" SET data = $1"+where, data)
			return errors.Join(err, updateErr)
		}
		lose := func(firstSeq string) error {
			_, err := db.Exec("DELETE FROM agent_runtime_blocks" + victim + " AND first_seq = " + firstSeq)
			return err
		}
		for name, damage := range map[string]func() error{
			"a bit of a record":       func() error { return flip("agent_runtime_blocks", victim+" AND first_seq = 65") },
			"a bit of the checkpoint": func() error { return flip("agent_runtime_checkpoints", victim) },
			"a row in the middle":     func() error { return lose("65") },
			"the last row":            func() error { return lose("129") },
		} {
			batch := fixture.Said(fixture.Lease("a", name), 0, 130, fixture.Text)
			batch.Checkpoint = fixture.Checkpoint(1)
			fixture.Start(t, store, batch)
			require.NoError(t, damage())

			next := fixture.Lease("b", name)
			_, err := store.Acquire(ctx, next)
			require.ErrorIs(t, err, stores.ErrCorrupt, name)
			journal, err := store.Load(ctx, healthy.Lease.Session)
			require.NoError(t, err)
			assert.Equal(t, healthy.Records, journal.Records)
			require.NoError(t, store.Delete(ctx, next))
		}
		assert.Equal(t, []int{1, 1, 0}, []int{count(t, db, "sessions"), count(t, db, "blocks"), count(t, db, "checkpoints")})
	})
}

func TestDeadOwnersAndEmptySessionsLeaveNoRows(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		store, db, lease := p.open(t), p.tables(t), fixture.Lease("live", "s")
		require.NoError(t, store.Renew(t.Context(), "dead", -time.Second))
		require.NoError(t, store.Renew(t.Context(), "live", time.Hour))
		_, err := store.Acquire(t.Context(), lease)
		require.NoError(t, err)
		require.NoError(t, store.Release(t.Context(), []stores.Lease{lease}))
		assert.Equal(t, []int{1, 0}, []int{count(t, db, "owners"), count(t, db, "sessions")})
	})
}

// Four stores start at once, and take the same sessions from one another in
// groups that overlap.
func TestStoresThatShareADatabaseNeitherDeadlockNorLoseAWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		const sessions, rounds = 24, 10
		ctx := t.Context()
		var acknowledged [sessions]atomic.Int64
		var all sync.WaitGroup
		for owner := range 4 {
			all.Go(func() {
				store, err := p.connect(ctx)
				if !assert.NoError(t, err) {
					return
				}
				defer store.Close()
				var own sync.WaitGroup
				for i := range sessions {
					own.Go(func() {
						lease := stores.Lease{Session: contested(i), Owner: strconv.Itoa(owner)}
						for ; lease.Fence < rounds; lease.Fence++ {
							journal, err := store.Acquire(ctx, lease)
							if err == nil {
								batch := fixture.Said(lease, int64(len(journal.Records)), 1, "text")
								batch.Usage.Total = 1
								err = store.Append(ctx, batch)
							}
							if err == nil {
								acknowledged[i].Add(1)
							} else {
								assert.ErrorIs(t, err, stores.ErrFenced)
							}
							assert.NoError(t, store.Release(ctx, []stores.Lease{lease}))
						}
					})
				}
				own.Wait()
			})
		}
		all.Wait()
		store := p.open(t)
		charged := map[string]int64{}
		for i := range sessions {
			records, err := store.Read(ctx, contested(i), 0, 1000)
			require.NoError(t, err)
			assert.Len(t, records, int(acknowledged[i].Load()))
			charged[contested(i).Tenant] += int64(len(records))
		}
		for tenant, want := range charged {
			usage, err := store.Usage(ctx, tenant, time.Time{})
			require.NoError(t, err)
			assert.Equal(t, want, usage.Total)
		}
	})
}

func contested(i int) messages.SessionID {
	return messages.SessionID{Tenant: strconv.Itoa(i % 3), ID: strconv.Itoa(i)}
}
