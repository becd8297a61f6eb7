// Package postgres keeps journals in PostgreSQL, for runtimes on several
// machines. Its tables and functions are named agent_runtime_*, and are created
// on first use in the first schema of the search path.
//
// Every transaction is one statement, so a paused process holds no lock that
// could keep another from taking over its sessions.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/sqlstore"
)

// These end the wait for a server that has gone silent.
const (
	connectTimeout   = 5 * time.Second
	heartbeatTimeout = 3 * time.Second
	statementTimeout = 30 * time.Second
)

// Store is a [stores.Store] in a PostgreSQL database.
type Store struct {
	*shared
	db     database
	queues []*sqlstore.Queue
	// heartbeat has one connection, so that a busy pool cannot cost an owner its life.
	heartbeat *pgxpool.Pool
	// release closes what the store was given to own, once.
	release func() error
}

// shared keeps the embedded field out of the API.
type shared = sqlstore.Store

var _ stores.Store = (*Store)(nil)

// Open connects to the database at url, which may be any connection string that
// [pgxpool.ParseConfig] takes. It fails with [stores.ErrNewerFormat] on a later
// release's tables, and leaves them as they are.
func Open(ctx context.Context, url string) (*Store, error) {
	pool, err := connect(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	return start(ctx, pool, func() error { pool.Close(); return nil })
}

// OpenTemporary is like [Open], but gives an empty store in a schema of its
// own, which Close drops. The schema is named agent_runtime_tmp_*.
func OpenTemporary(ctx context.Context, url string) (*Store, error) {
	schema := "agent_runtime_tmp_" + strings.ToLower(rand.Text())
	pool, err := connect(ctx, url, map[string]string{"search_path": schema})
	if err != nil {
		return nil, err
	}
	if _, err := pool.Exec(ctx, "CREATE SCHEMA "+schema); err != nil {
		pool.Close()
		return nil, fmt.Errorf("open the PostgreSQL store: %w", err)
	}
	return start(ctx, pool, func() error {
		defer pool.Close()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
		defer cancel()
		_, err := pool.Exec(ctx, "DROP SCHEMA "+schema+" CASCADE")
		return err
	})
}

// OpenPool is like [Open], on the host's pool, which Close leaves open. The
// store opens one more connection with the pool's settings, for Renew.
func OpenPool(ctx context.Context, pool *pgxpool.Pool) (*Store, error) {
	if pool == nil {
		return nil, errors.New("open the PostgreSQL store: want a pool, got nil")
	}
	return start(ctx, pool, func() error { return nil })
}

func start(ctx context.Context, pool *pgxpool.Pool, release func() error) (*Store, error) {
	s := &Store{db: newDatabase(pool), release: sync.OnceValue(release)}
	err := s.db.prepare(ctx)
	if err == nil {
		config := pool.Config()
		config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
		s.heartbeat, err = pgxpool.NewWithConfig(ctx, config)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the PostgreSQL store: %w", err), release())
	}
	// Under load a second queue of appends keeps the server working while the
	// first one's group is gathered or flushed.
	for _, commit := range []sqlstore.Commit{s.db.commitLeases, s.db.commitAppends, s.db.commitAppends} {
		s.queues = append(s.queues, sqlstore.NewQueue(commit))
	}
	s.shared = sqlstore.New(s.db, s.queues[0], s.queues[1:]...)
	return s, nil
}

// Pool returns the store's connections, for tables that live beside its own.
func (s *Store) Pool() *pgxpool.Pool { return s.db.pool }

// Close fails the writes that still wait and closes the store's own
// connections. Close the runtime first. A second call does nothing.
func (s *Store) Close() error {
	for _, queue := range s.queues {
		queue.Close()
	}
	s.heartbeat.Close()
	return s.release()
}

// Renew implements [stores.Store], by the server's clock.
func (s *Store) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	return s.beat(ctx, "SELECT agent_runtime_renew($1, $2)", []byte(owner), ttl.Microseconds())
}

// Retire implements [stores.Store].
func (s *Store) Retire(ctx context.Context, owner string) error {
	return s.beat(ctx, "DELETE FROM agent_runtime_owners WHERE name = $1", []byte(owner))
}

func (s *Store) beat(ctx context.Context, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	_, err := s.heartbeat.Exec(ctx, sql, args...)
	return describe(err)
}

// Heads implements [stores.Store].
func (s *Store) Heads(ctx context.Context, sessions []messages.SessionID) (heads []int64, err error) {
	tenants, ids := make([][]byte, len(sessions)), make([][]byte, len(sessions))
	for i, session := range sessions {
		tenants[i], ids[i] = []byte(session.Tenant), []byte(session.ID)
	}
	err = s.db.Query(ctx, func(row sqlstore.Scanner) error { return row.Scan(&heads) }, `
		SELECT ARRAY(
			SELECT coalesce((SELECT seq FROM agent_runtime_sessions s WHERE s.id = w.id AND s.tenant = w.tenant), 0)
			FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS w(tenant, id, n) ORDER BY n)`, tenants, ids)
	return heads, err
}
