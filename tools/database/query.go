package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

const maxErrorText = 2 << 10

func (d *Database) query(ctx context.Context, in queryArguments) (*result, error) {
	query, err := d.dialect.lexer.singleQuery(in.SQL)
	if err != nil {
		return nil, err
	}
	if refused := d.dialect.refused; refused != nil && refused.MatchString(query) {
		return nil, tools.Errorf(messages.CodePermissionDenied,
			"a read-only query may not use %s; if it is only text, pass it in params", refused.FindString(query))
	}
	arguments := make([]any, len(in.Params))
	for i, param := range in.Params {
		if arguments[i], err = d.argument(param); err != nil {
			return nil, tools.Errorf(messages.CodeInvalidArguments, "params[%d]: %w", i, err)
		}
	}
	found, err := d.run(ctx, query, arguments)
	if err == nil && found.moreRows {
		found.note("Only the first %d rows are shown. Narrow the query, or add ORDER BY with LIMIT and OFFSET to see more.", len(found.Rows))
	}
	return found, err
}

func (d *Database) describe(ctx context.Context, in describeArguments) (*result, error) {
	found, err := d.run(ctx, d.dialect.schemaQuery, []any{in.Table, in.Offset})
	switch {
	case err != nil:
		return nil, err
	case found.moreRows:
		found.note("More follow. Continue with offset=%d.", in.Offset+len(found.Rows))
	case len(found.Rows) == 0 && in.Table != "":
		return nil, tools.Errorf(messages.CodeFailed, "there is no table or view %q; leave table out to list them all", in.Table)
	}
	return found, nil
}

func (d *Database) argument(param json.RawMessage) (any, error) {
	if len(param) == 0 || string(param) == "null" {
		return nil, nil
	}
	switch param[0] {
	case '"':
		var text string
		err := json.Unmarshal(param, &text)
		return text, err
	case '[', '{':
		return nil, errors.New("want a string, number, boolean or null; write a list or object as a string")
	}
	return d.dialect.argument(string(param))
}

func (d *Database) run(ctx context.Context, query string, arguments []any) (found *result, err error) {
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return nil, d.explain(ctx, err)
	}
	defer conn.Close()
	err = d.dialect.readOnly(ctx, conn, func(session preparer) error {
		found, err = d.fetch(ctx, session, query, arguments)
		return err
	})
	if err != nil {
		return nil, d.explain(ctx, err)
	}
	return found, nil
}

// fetch learns the query's columns without running it, then runs it under the caps.
func (d *Database) fetch(ctx context.Context, session preparer, query string, arguments []any) (*result, error) {
	var columns []*sql.ColumnType
	err := withRows(ctx, session, "SELECT * FROM (\n"+query+"\n) AS q LIMIT 0", arguments, func(rows *sql.Rows) (err error) {
		columns, err = rows.ColumnTypes()
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, errors.New("the query selects no columns")
	}

	found := &result{Rows: []json.RawMessage{}}
	aliases, cells := make([]string, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		found.Columns = append(found.Columns, column.Name())
		aliases[i] = "c" + strconv.Itoa(i)
		cells[i] = d.dialect.cell(aliases[i], maxCell+4) // enough to see that a cell, even as \x and hex digits, is too long
	}
	// OFFSET keeps the planner from merging the levels, which would evaluate a
	// column once for each mention in its cell.
	capped := fmt.Sprintf("SELECT %s FROM (WITH tool_query(%s) AS (\n%s\n) SELECT * FROM tool_query LIMIT %d OFFSET 0) AS q",
		strings.Join(cells, ", "), strings.Join(aliases, ", "), query, uint64(d.config.MaxRows)+1)
	return found, withRows(ctx, session, d.dialect.finish(capped), arguments, func(rows *sql.Rows) error {
		return d.collect(rows, columns, found)
	})
}

func (d *Database) collect(rows *sql.Rows, columns []*sql.ColumnType, found *result) error {
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for !found.moreRows && rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, column := range columns {
			values[i] = d.dialect.value(values[i], column.DatabaseTypeName())
		}
		if err := found.add(values, d.config.MaxRows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// withRows always prepares, because PostgreSQL then refuses a second statement
// even where the driver would have sent the text as a script.
func withRows(ctx context.Context, session preparer, query string, arguments []any, use func(*sql.Rows) error) error {
	statement, err := session.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	defer statement.Close()
	rows, err := statement.QueryContext(ctx, arguments...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return use(rows)
}

// restore runs undo even if the call has ended. If that fails, conn is dropped
// rather than pooled in a state that its next user does not expect.
func restore(ctx context.Context, conn *sql.Conn, undo func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if undo(ctx) != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // returns that same error
	}
}

// explain gives every error a code, since [tools.Retry] would repeat a plain one.
func (d *Database) explain(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return tools.Errorf(messages.CodeCancelled, "%w", ctx.Err())
	}
	if ctx.Err() != nil {
		return errTimeout
	}
	if known := d.dialect.classify(err); known != nil {
		return known
	}
	if _, network := errors.AsType[net.Error](err); network || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) {
		return tools.Transient(err, 0)
	}
	// An error may quote a whole cell.
	return tools.Errorf(messages.CodeFailed, "%s", prefix(err.Error(), maxErrorText))
}

var errTimeout = tools.Errorf(messages.CodeTimeout, "the query was stopped at the time limit; make it read less")

func errReadOnly(cause string) error {
	return tools.Errorf(messages.CodePermissionDenied, "the database is read-only, and only a query (SELECT, WITH or VALUES) can run: %s", cause)
}
