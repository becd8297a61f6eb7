package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

var postgresDialect = dialect{
	name: "PostgreSQL", placeholders: "$1, $2…",
	lexer: postgresToken,
	// set_config can switch roles and row security settings, and before version 16
	// can reset a transaction's mode. The next three run SQL that is built at run
	// time, and U&" can spell any name. The rest act beyond the transaction.
	refused: regexp.MustCompile(`(?i)\b(set_config\b|query_to_xml|ts_stat\b|ts_rewrite\b|u&"|pg_(cancel|terminate)_backend|pg_logical_emit_message)`),
	schemaQuery: `SELECT c.oid::regclass::text AS name,
			CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS type,
			concat_ws(', ',
				(SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
					CASE WHEN attnotnull THEN 'NOT NULL' END, '/* ' || col_description(c.oid, attnum) || ' */'), ', ' ORDER BY attnum)
				FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
					AND has_column_privilege(c.oid, attnum, 'SELECT')),
				(SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY contype DESC, conname)
				FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'u', 'f', 'c'))) AS definition
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
			AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
			AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
			AND lower($1::text) IN ('', lower(c.relname), lower(n.nspname || '.' || c.relname), lower(c.oid::regclass::text))
		ORDER BY 1 OFFSET $2`,
	readOnly: postgresReadOnly,
	// As text, which the server parses exactly for whatever type it expects.
	argument: func(literal string) (any, error) { return literal, nil },
	// concat writes a value as psql would. IS NULL would also match a row of NULLs.
	cell: func(column string, length int) string {
		return fmt.Sprintf("CASE WHEN num_nulls(%[1]s) = 0 THEN left(concat(%[1]s), %[2]d) END", column, length)
	},
	finish:   func(query string) string { return query },
	value:    postgresValue,
	classify: postgresClassify,
}

func postgresConnector(url string) (driver.Connector, error) {
	// With a bare '/' or '@' in the password, parts of it would pass for the host or
	// the database, which errors name.
	address := strings.TrimPrefix(url, "postgres://")
	at := strings.LastIndex(address, "@")
	config, err := pgx.ParseConfig(url)
	if err != nil || address == url || at >= 0 && strings.ContainsAny(address[:at], "/?#@") {
		return nil, errors.New("url: want postgres://USER:PASSWORD@HOST/DATABASE with valid options, " +
			"and any / ? # @ % or space in the password or an option percent-encoded")
	}
	config.MaxProtocolMessageBodyLen = 128 << 20
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // leaves no statements behind a pooler
	return stdlib.GetConnector(*config), nil
}

// postgresSettings last until the rollback. They make the text of values exact,
// and the server read quotes as the lexer did. As a transaction's first query it
// also fixes its mode: from here on, it cannot be set to writable.
const postgresSettings = `SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())
	WHERE concat(set_config('statement_timeout', $1, true), set_config('standard_conforming_strings', 'on', true),
		set_config('DateStyle', 'ISO', true), set_config('extra_float_digits', '3', true),
		set_config('bytea_output', 'hex', true)) <> ''`

func postgresReadOnly(ctx context.Context, conn *sql.Conn, use func(preparer) error) error {
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	heldLocks := true
	defer restore(ctx, conn, func(ctx context.Context) error {
		err := tx.Rollback()
		// A query's advisory locks outlast the rollback. Any of the host's must too.
		if err == nil && !heldLocks {
			_, err = conn.ExecContext(ctx, "SELECT pg_advisory_unlock_all()")
		}
		return err
	})
	// The server gives up just before ctx does, which saves the connection.
	deadline, _ := ctx.Deadline()
	timeout := min(max(time.Until(deadline)-50*time.Millisecond, time.Millisecond), 24*time.Hour)
	if err := tx.QueryRowContext(ctx, postgresSettings, fmt.Sprint(timeout.Milliseconds())).Scan(&heldLocks); err != nil {
		return err
	}
	return use(tx)
}

// postgresValue keeps decimals, times and all the rest as the server wrote them.
func postgresValue(selected any, columnType string) any {
	text, ok := selected.(string)
	if !ok {
		return selected
	}
	switch columnType {
	case "BOOL":
		return text == "t"
	case "INT2", "INT4", "INT8", "FLOAT4", "FLOAT8":
		if json.Valid([]byte(text)) { // NaN and Infinity are not
			return json.Number(text)
		}
	case "BYTEA":
		if data, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil {
			return data
		}
	}
	return text
}

// stateError is how both pgx and lib/pq give a server's error code.
type stateError interface {
	error
	SQLState() string
}

func postgresClassify(err error) error {
	cause, ok := errors.AsType[stateError](err)
	if !ok {
		return nil
	}
	switch state, text := cause.SQLState(), prefix(err.Error(), maxErrorText); {
	case state == "25006":
		return errReadOnly(text)
	case state == "42501":
		return tools.Errorf(messages.CodePermissionDenied, "%s", text)
	case state == "57014":
		return errTimeout
	// A conflict, no free connection, or a server that is stopping or starting.
	case strings.HasPrefix(state, "40"), state == "53300", strings.HasPrefix(state, "57P"):
		return tools.Transient(errors.New(text), 0)
	}
	return nil
}
