// Package database lets a model read a SQLite or PostgreSQL database, through
// the tools query_database and describe_database.
//
// A query runs as a subquery, on a connection that the database holds read-only.
// The query around it caps rows and cells before they reach this process, and
// takes the values past any conversion that a driver would apply.
package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/tools"
)

// Config names a database by either URL or DB, and sets the limits of a query.
type Config struct {
	// URL is "sqlite:PATH", for a file that exists, or "postgres://…".
	URL string
	// DB is a SQLite or PostgreSQL pool of the host's. Its connections may be
	// writable: each is read-only during a call and put back as it was found.
	DB *sql.DB
	// MaxRows is the most rows in a result. The default is 200.
	MaxRows int
	// Timeout limits a call, including its wait for a connection. The default is 15 s.
	Timeout time.Duration
	// MaxConcurrent limits the calls of each tool that run at once. The default is 4.
	MaxConcurrent int
	// TrustedFunctions names, as "schema.function", PostgreSQL functions that the
	// role may call although they could reach the server's files or programs.
	TrustedFunctions []string
}

// dialect is what differs between the kinds of database.
type dialect struct {
	name, placeholders string
	lexer              lexer
	// refused, if set, matches the names that a query may not contain.
	refused *regexp.Regexp
	// schemaQuery takes a table's name or "", and a number of rows to skip.
	schemaQuery string
	// readOnly runs use while the database refuses writes on conn, then restores conn.
	readOnly func(ctx context.Context, conn *sql.Conn, use func(preparer) error) error
	// argument converts a JSON number or boolean for the driver.
	argument func(literal string) (any, error)
	// cell is the expression that selects a column, exact up to the given length.
	cell func(column string, length int) string
	// finish wraps the query that is about to be sent.
	finish func(query string) string
	// value converts what cell selected, given the original column's type.
	value func(selected any, columnType string) any
	// classify gives a code to the errors that it knows, and returns nil for the rest.
	classify func(err error) error
}

type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// Database is an open database. It is safe for concurrent use.
type Database struct {
	config  Config
	pool    *sql.DB
	dialect *dialect
}

// Open connects, and refuses a PostgreSQL role that can reach the server's files
// or programs. ctx covers the start only. Close the database after the runtime.
func Open(ctx context.Context, config Config) (*Database, error) {
	switch {
	case (config.URL == "") == (config.DB == nil):
		return nil, errors.New("query_database: want either a url, such as sqlite:./shop.db, or a DB")
	case config.MaxRows < 0 || config.Timeout < 0 || config.MaxConcurrent < 0:
		return nil, errors.New("query_database: each limit must be positive, or zero for its default")
	}
	config.MaxRows = cmp.Or(config.MaxRows, 200)
	config.Timeout = cmp.Or(config.Timeout, 15*time.Second)
	config.MaxConcurrent = cmp.Or(config.MaxConcurrent, 4)

	d := &Database{config: config, pool: config.DB}
	if err := d.connect(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("query_database: %w", err), d.Close())
	}
	return d, nil
}

func (d *Database) connect(ctx context.Context) error {
	if d.pool == nil {
		connector, err := connectorFor(d.config.URL)
		if err != nil {
			return err
		}
		d.pool = sql.OpenDB(connector)
		d.pool.SetMaxIdleConns(d.config.MaxConcurrent)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	// Asking the database works with any driver, and through wrappers.
	var version string
	if conn.QueryRowContext(ctx, "SELECT version()").Scan(&version) == nil && strings.HasPrefix(version, "PostgreSQL") {
		d.dialect = &postgresDialect
		return checkRole(ctx, conn, d.config.TrustedFunctions)
	}
	if err := conn.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_master").Scan(new(int)); err != nil {
		return fmt.Errorf("want a SQLite or PostgreSQL database: %w", err)
	}
	d.dialect = &sqliteDialect
	return nil
}

// connectorFor never repeats the URL in an error, as it may hold a password.
func connectorFor(url string) (driver.Connector, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(url), ":")
	switch strings.ToLower(scheme) {
	case "sqlite":
		return sqliteConnector(strings.TrimPrefix(rest, "//"))
	case "postgres", "postgresql":
		return postgresConnector("postgres:" + rest)
	}
	return nil, errors.New("url: want sqlite:PATH or postgres://USER:PASSWORD@HOST/DATABASE")
}

type queryArguments struct {
	SQL    string            `json:"sql" jsonschema_description:"One SELECT statement"`
	Params []json.RawMessage `json:"params,omitempty" jsonschema_description:"Strings, numbers, booleans or nulls for the placeholders, in order"`
}

type describeArguments struct {
	Table  string `json:"table,omitempty" jsonschema_description:"Only this table or view. Default: all"`
	Offset int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many to skip, to continue a cut list"`
}

// Tools returns query_database and describe_database, in that order.
func (d *Database) Tools() []tools.Tool {
	options := []tools.Option{
		tools.Idempotent(), tools.Retry(3), tools.Timeout(d.config.Timeout), tools.MaxConcurrent(d.config.MaxConcurrent),
	}
	description := fmt.Sprintf("Run one read-only %s query, with placeholders %s. Returns at most %d rows. describe_database shows the tables.",
		d.dialect.name, d.dialect.placeholders, d.config.MaxRows)
	return []tools.Tool{
		tools.New("query_database", description, d.query, options...),
		tools.New("describe_database", "Show the database's tables and views, with their columns and keys.", d.describe, options...),
	}
}

// Close closes the connections that Open made. A DB of the host's stays open.
func (d *Database) Close() error {
	if d.config.DB != nil || d.pool == nil {
		return nil
	}
	return d.pool.Close()
}
