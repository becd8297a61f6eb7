package postgres

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/sqlstore"
)

const schemaVersion = 1

// minPoolSize leaves room for reads beside the three queues of writes.
const minPoolSize = 8

// The server's error codes.
const (
	undefinedTable = "42P01"
	diskFull       = "53100"
)

//go:embed schema.sql
var schema string

// errBadURL stands in for the parser's error, which can quote the password.
var errBadURL = errors.New("open the PostgreSQL store: want a URL like postgres://user:password@host:5432/database, " +
	"with special characters percent-encoded, valid settings and readable certificate files")

// database is a [sqlstore.Database].
type database struct {
	pool     *pgxpool.Pool
	readMode pgx.QueryExecMode
}

func newDatabase(pool *pgxpool.Pool) database {
	mode := pool.Config().ConnConfig.DefaultQueryExecMode
	if mode == pgx.QueryExecModeCacheStatement {
		// A prepared read keeps the plan that suited a nearly empty table, which
		// scans all of it, until the next automatic ANALYZE.
		mode = pgx.QueryExecModeCacheDescribe
	}
	return database{pool, mode}
}

func connect(ctx context.Context, url string, settings map[string]string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errBadURL
	}
	conn := config.ConnConfig
	// An unescaped @ or / moves part of a password into a name that errors show.
	if _, rest, isURL := strings.Cut(url, "://"); isURL {
		address, _, _ := strings.Cut(rest, "?")
		if at := strings.LastIndex(address, "@"); at >= 0 && strings.Contains(address[:at], "/") || strings.Contains(conn.Host, "@") {
			return nil, errBadURL
		}
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = max(config.MaxConns, minPoolSize)
	}
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	maps.Copy(conn.RuntimeParams, settings)
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// prepare creates the tables unless they are there. Other processes may be
// doing the same. Once they are, it needs no right to create anything.
func (db database) prepare(ctx context.Context) error {
	err := db.checkVersion(ctx)
	if code(err) != undefinedTable {
		return err
	}
	_, err = db.pool.Exec(ctx, `DO $setup$ BEGIN
		PERFORM pg_advisory_xact_lock(hashtext('agent_runtime'), hashtext(current_schema()));
		IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'agent_runtime_version') THEN
			`+schema+`
		END IF;
	END $setup$`)
	if err != nil {
		return err
	}
	return db.checkVersion(ctx)
}

func (db database) checkVersion(ctx context.Context) error {
	var version int
	if err := db.pool.QueryRow(ctx, "SELECT version FROM agent_runtime_version").Scan(&version); err != nil {
		return err
	}
	return sqlstore.CheckVersion(version, schemaVersion)
}

func (database) Now() string { return "agent_runtime_now()" }

func (db database) Query(ctx context.Context, row func(sqlstore.Scanner) error, sql string, args ...any) error {
	return db.run(ctx, row, sql, append([]any{db.readMode}, args...)...)
}

func (db database) run(ctx context.Context, row func(sqlstore.Scanner) error, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	rows, err := db.pool.Query(ctx, sql, args...)
	if err != nil {
		return describe(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	// This includes a failure to commit, which comes after the last row.
	return describe(rows.Err())
}

func code(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// describe adds the contract's error to the server's, where there is one.
func describe(err error) error {
	if code(err) == diskFull {
		return fmt.Errorf("%w: %w", stores.ErrFull, err)
	}
	return err
}
