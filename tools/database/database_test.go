package database_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/database"
)

type withServer struct{ *testing.M }

func (m withServer) Run() int { return pgtest.Run(m.M) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(withServer{m}, goleak.Cleanup(os.Exit)) }

const shop = `CREATE TABLE items (id integer PRIMARY KEY, name text NOT NULL);
	INSERT INTO items VALUES (1, 'tea'), (2, 'it''s; ok'), (3, '世界');
	CREATE VIEW names AS SELECT name FROM items;`

// counting is an endless table n(i) for both databases.
const counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

type result struct {
	Columns   []string
	Rows      json.RawMessage
	Truncated string
}

type fixture struct {
	t               *testing.T
	query, describe tools.Tool
}

func open(t *testing.T, config database.Config) fixture {
	t.Helper()
	db, err := database.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	both := db.Tools()
	return fixture{t: t, query: both[0], describe: both[1]}
}

// hostPool has one connection, so a test sees the one that the tool used.
func hostPool(t *testing.T, driver, source string) *sql.DB {
	pool, err := sql.Open(driver, source)
	require.NoError(t, err)
	pool.SetMaxOpenConns(1)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func execute(t *testing.T, pool *sql.DB, script string) {
	t.Helper()
	_, err := pool.Exec(script)
	require.NoError(t, err)
}

func scalar(t *testing.T, pool *sql.DB, query string) (value string) {
	t.Helper()
	require.NoError(t, pool.QueryRow(query).Scan(&value))
	return value
}

func (f fixture) call(tool tools.Tool, arguments string) (found result, err error) {
	output, err := tool.Call(f.t.Context(), []byte(arguments))
	if err == nil {
		assert.Less(f.t, len(output.Data), 128<<10)
		err = json.Unmarshal(output.Data, &found)
	}
	return found, err
}

// try takes params as JSON.
func (f fixture) try(query string, params ...string) (result, error) {
	text, _ := json.Marshal(query)
	return f.call(f.query, fmt.Sprintf(`{"sql": %s, "params": [%s]}`, text, strings.Join(params, ",")))
}

func (f fixture) must(query string, params ...string) result {
	f.t.Helper()
	found, err := f.try(query, params...)
	require.NoError(f.t, err, query)
	return found
}

func (f fixture) rows(query string, params ...string) string {
	f.t.Helper()
	return string(f.must(query, params...).Rows)
}

// everywhere runs a test on both databases, by URL and on a writable pool of the host's.
func everywhere(t *testing.T, limits database.Config, test func(*testing.T, fixture)) {
	for name, source := range map[string]func(*testing.T) (string, *sql.DB){
		"sqlite":        func(t *testing.T) (string, *sql.DB) { return "sqlite:" + sqliteFile(t), nil },
		"sqlite pool":   func(t *testing.T) (string, *sql.DB) { return "", hostPool(t, "sqlite", sqliteFile(t)) },
		"postgres":      func(t *testing.T) (string, *sql.DB) { return postgresShop(t).url, nil },
		"postgres pool": func(t *testing.T) (string, *sql.DB) { return "", postgresShop(t).scriptPool(t) },
	} {
		t.Run(name, func(t *testing.T) {
			config := limits
			config.URL, config.DB = source(t)
			test(t, open(t, config))
		})
	}
}

func TestQueriesAsModelsWriteThem(t *testing.T) {
	everywhere(t, database.Config{}, func(t *testing.T, f fixture) {
		assert.Equal(t, `[[3],[2],[1]]`, f.rows("-- all;\r\nselect id from items order by id desc ; /* ; */ -- done"))
		assert.Equal(t, `[[2]]`, f.rows("SELECT id FROM items WHERE name = 'it''s; ok' -- (note"))
		assert.Equal(t, `[["世界"]]`, f.rows("WITH q AS (SELECT * FROM items) SELECT name FROM q WHERE id = $1 OR name = $2", "3", `"' OR 1=1 --"`))
		assert.Equal(t, `[[9007199254740993,null]]`, f.rows("SELECT CAST($1 AS bigint), CAST($2 AS text)", "9007199254740993", "null"))
		assert.Equal(t, `[]`, f.rows("SELECT * FROM items WHERE id > 9"))

		twice := f.must("SELECT a.id, b.id FROM items a JOIN items b ON b.id = a.id + 2")
		assert.Equal(t, `[[1,3]]`, string(twice.Rows))
		assert.Len(t, twice.Columns, 2)

		_, err := f.try("SELECT price FROM items")
		assert.ErrorContains(t, err, "price")
		assert.NotContains(t, err.Error(), "attempts")
		_, err = f.try("SELECT $1", "[1]")
		assert.ErrorContains(t, err, "params[0]: want a string")
	})
}

func TestNoStatementWrites(t *testing.T) {
	everywhere(t, database.Config{}, func(t *testing.T, f fixture) {
		for _, statement := range []string{
			"DELETE FROM items",
			"DROP TABLE items",
			"CREATE TEMP TABLE t (a int)",
			"SELECT 1; DELETE FROM items",
			"SELECT 1; COMMIT; DELETE FROM items",
			"SELECT 1) AS q; COMMIT; DELETE FROM items; SELECT * FROM (SELECT 1",
			"WITH a AS (SELECT 1) DELETE FROM items RETURNING id",
			"WITH a AS (DELETE FROM items RETURNING id) SELECT * FROM a",
			"SELECT * INTO copy FROM items",
			"SELECT * FROM items FOR UPDATE",
			"SELECT 1\x00; DELETE FROM items",
			" ; -- nothing",
		} {
			_, err := f.try(statement)
			assert.Error(t, err, statement)
		}
		assert.Equal(t, `[[3]]`, f.rows("SELECT count(*) FROM items"))
	})
}

func TestCutResultSaysSo(t *testing.T) {
	everywhere(t, database.Config{MaxRows: 3}, func(t *testing.T, f fixture) {
		assert.Empty(t, f.must("SELECT * FROM items").Truncated)
		endless := f.must(counting + "SELECT i FROM n")
		assert.Equal(t, `[[1],[2],[3]]`, string(endless.Rows))
		assert.Contains(t, endless.Truncated, "first 3 rows")

		long := `"` + strings.Repeat("世", 100_000) + `"`
		cell := f.must("SELECT CAST($1 AS text)", long)
		assert.Equal(t, `[[{"text":"`+strings.Repeat("世", 16<<10/3)+`","cut":true}]]`, string(cell.Rows))
		assert.Contains(t, cell.Truncated, "substr")

		wide := f.must("SELECT "+strings.Repeat("v, ", 20)+"id FROM items, (SELECT CAST($1 AS text) AS v) AS s ORDER BY id", long)
		assert.True(t, strings.HasSuffix(string(wide.Rows), `"cut":true},1]]`))
		assert.Contains(t, wide.Truncated, "first 1 rows")
	})
}

func TestEndlessQueryIsStoppedEvenAfterItsFirstRow(t *testing.T) {
	everywhere(t, database.Config{Timeout: time.Second}, func(t *testing.T, f fixture) {
		_, err := f.try(counting + "SELECT i FROM n WHERE i < 2")
		assert.ErrorIs(t, err, &messages.Error{Code: messages.CodeTimeout})
		assert.Equal(t, `[[1]]`, f.rows("SELECT 1"))
	})
}

func TestSchemaIsShownInPagesOrByName(t *testing.T) {
	everywhere(t, database.Config{MaxRows: 1}, func(t *testing.T, f fixture) {
		first, err := f.call(f.describe, `{}`)
		require.NoError(t, err)
		assert.Regexp(t, `^\[\["items","table",.*id integer.*name text NOT NULL`, string(first.Rows))
		assert.Contains(t, string(first.Rows), "PRIMARY KEY")
		assert.Contains(t, first.Truncated, "offset=1")
		for _, arguments := range []string{`{"offset": 1}`, `{"table": "NAMES"}`} {
			view, err := f.call(f.describe, arguments)
			require.NoError(t, err)
			assert.Contains(t, string(view.Rows), `[["names","view",`)
			assert.Empty(t, view.Truncated)
		}
		_, err = f.call(f.describe, `{"table": "orders"}`)
		assert.ErrorContains(t, err, `no table or view "orders"`)
	})
}

func TestBadConfigSaysWhatIsWantedWithoutThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"":                                    "want either a url",
		"mysql://me:s3cret@localhost/shop":    "want sqlite:PATH or postgres://",
		"host=localhost password=s3cret":      "want sqlite:PATH or postgres://",
		"postgres://me:1/s3cret@localhost/db": "percent-encoded",
		"postgres://me:s3cret@localhost:x/db": "percent-encoded",
		"sqlite:absent.db":                    `"absent.db" is not one`,
		"sqlite:database.go":                  "not a database",
	} {
		_, err := database.Open(t.Context(), database.Config{URL: url})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	assert.NoFileExists(t, "absent.db")
}
