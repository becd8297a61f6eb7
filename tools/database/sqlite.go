package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/agentruntime/agent-runtime/tools"
)

var sqliteDialect = dialect{
	name: "SQLite", placeholders: "?",
	lexer: sqliteToken,
	schemaQuery: `SELECT name, type, sql AS definition FROM sqlite_master
		WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' AND (?1 = '' OR name = ?1 COLLATE NOCASE)
		ORDER BY name LIMIT -1 OFFSET ?2`,
	readOnly: sqliteReadOnly,
	argument: sqliteArgument,
	// An expression has no declared type, so drivers leave text in a DATE column alone.
	cell: func(column string, length int) string {
		return fmt.Sprintf("CASE WHEN length(%[1]s) > %[2]d THEN substr(%[1]s, 1, %[2]d) ELSE %[1]s END", column, length)
	},
	// The driver can interrupt a statement only until its first row, so all the
	// work has to come before that.
	finish: func(query string) string {
		return "WITH tool_rows AS MATERIALIZED (" + query + ") SELECT * FROM tool_rows"
	},
	value:    func(selected any, _ string) any { return selected },
	classify: sqliteClassify,
}

// sqliteLimits hold during a call. SQLite runs in this process, where a query
// could otherwise build values of a gigabyte.
var sqliteLimits = map[int]int{
	sqlite3.SQLITE_LIMIT_ATTACHED: 0, // VACUUM INTO attaches too
	sqlite3.SQLITE_LIMIT_LENGTH:   32 << 20,
}

func sqliteConnector(path string) (driver.Connector, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("url: want sqlite: and the path of a database file, but %q is not one", path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "mode=ro&_pragma=query_only(1)&_pragma=busy_timeout(2000)",
	}
	return sqlite.NewConnector(address.String())
}

func sqliteReadOnly(ctx context.Context, conn *sql.Conn, use func(preparer) error) error {
	var already bool
	if err := conn.QueryRowContext(ctx, "PRAGMA query_only").Scan(&already); err != nil {
		return err
	}
	if !already {
		defer restore(ctx, conn, func(ctx context.Context) error {
			_, err := conn.ExecContext(ctx, "PRAGMA query_only = 0")
			return err
		})
		if _, err := conn.ExecContext(ctx, "PRAGMA query_only = 1"); err != nil {
			return err
		}
	}
	for kind, limit := range sqliteLimits {
		// Other drivers' limits are out of reach.
		if before, err := sqlite.Limit(conn, kind, -1); err == nil && before > limit {
			defer restore(ctx, conn, func(context.Context) error {
				_, err := sqlite.Limit(conn, kind, before)
				return err
			})
			if _, err := sqlite.Limit(conn, kind, limit); err != nil {
				return err
			}
		}
	}
	return use(conn)
}

func sqliteArgument(literal string) (any, error) {
	if literal == "true" || literal == "false" {
		return literal == "true", nil
	}
	if strings.ContainsAny(literal, ".eE") {
		return strconv.ParseFloat(literal, 64)
	}
	n, err := strconv.ParseInt(literal, 10, 64)
	if err != nil {
		return nil, errors.New("want an integer that fits in 64 bits; pass a larger one as a string")
	}
	return n, nil
}

func sqliteClassify(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return nil
	}
	switch cause.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		return tools.Transient(err, 0)
	case sqlite3.SQLITE_READONLY:
		return errReadOnly(err.Error())
	}
	return nil
}
