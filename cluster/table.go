package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
)

// nodeTable is the list of nodes, beside the store's tables. Every time in it is
// the server's, and every transaction one statement, so a paused node holds no lock.
type nodeTable struct {
	// pool has one connection of its own, so that a busy store cannot cost a node its place.
	pool *pgxpool.Pool
}

func openNodeTable(ctx context.Context, store *pgxpool.Pool) (nodeTable, error) {
	config := store.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nodeTable{}, err
	}
	// Once the table is there, a node needs no right to create anything.
	_, err = pool.Exec(ctx, `DO $$ BEGIN
		IF to_regclass('agent_runtime_nodes') IS NULL THEN
			PERFORM pg_advisory_xact_lock(hashtext('agent_runtime'), hashtext(current_schema()));
			CREATE TABLE IF NOT EXISTS agent_runtime_nodes (
				address  text PRIMARY KEY,
				name     text NOT NULL,
				draining boolean NOT NULL,
				expires  timestamptz NOT NULL
			);
		END IF;
	END $$`)
	if err != nil {
		pool.Close()
	}
	return nodeTable{pool}, err
}

const selectMembers = `SELECT name, address, draining FROM agent_runtime_nodes WHERE expires > now() ORDER BY address`

func (t nodeTable) list(ctx context.Context) ([]Member, error) { return t.query(ctx, selectMembers) }

// beat keeps self listed for ttl, and returns the members as they were before.
// A node takes the row of an earlier one at its address.
func (t nodeTable) beat(ctx context.Context, self Member, ttl time.Duration) ([]Member, error) {
	return t.query(ctx, `
		WITH renewed AS (
			INSERT INTO agent_runtime_nodes VALUES ($1, $2, $3, now() + $4::interval) ON CONFLICT (address)
			DO UPDATE SET name = excluded.name, draining = excluded.draining, expires = excluded.expires
		), forgotten AS (
			DELETE FROM agent_runtime_nodes WHERE address IN (SELECT address FROM agent_runtime_nodes
				WHERE expires < now() - interval '1 hour' AND address <> $1 FOR UPDATE SKIP LOCKED)
		) `+selectMembers, self.Address, self.Name, self.Draining, ttl)
}

func (t nodeTable) remove(ctx context.Context, self Member) error {
	_, err := t.pool.Exec(ctx, "DELETE FROM agent_runtime_nodes WHERE address = $1 AND name = $2", self.Address, self.Name)
	return err
}

func (t nodeTable) query(ctx context.Context, sql string, args ...any) ([]Member, error) {
	rows, _ := t.pool.Query(ctx, sql, args...) // the rows hold the error too
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Member])
}

// lookUpLease returns the last owner of a session, if it has not let go, and the
// Seq of the session's last record. It takes no ownership.
func lookUpLease(ctx context.Context, store *pgxpool.Pool, session messages.SessionID) (owner string, head int64, err error) {
	var name []byte
	err = store.QueryRow(ctx, "SELECT owner, seq FROM agent_runtime_sessions WHERE id = $1 AND tenant = $2",
		[]byte(session.ID), []byte(session.Tenant)).Scan(&name, &head)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return string(name), head, journal.StoreError(err)
}
