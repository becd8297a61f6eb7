package database_test

import (
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/agentruntime/agent-runtime/tools/database"
)

func sqliteFile(t *testing.T) string {
	dir := t.TempDir()
	pool := hostPool(t, "sqlite", filepath.Join(dir, "new.db"))
	execute(t, pool, shop)
	require.NoError(t, pool.Close())
	path := filepath.Join(dir, "my shop #1 100%.db")
	require.NoError(t, os.Rename(filepath.Join(dir, "new.db"), path))
	return path
}

func TestSQLiteValuesAreExact(t *testing.T) {
	pool := hostPool(t, "sqlite", ":memory:")
	execute(t, pool, `CREATE TABLE v (day DATE, at DATETIME);
		INSERT INTO v VALUES ('2024-02-29', '2024-02-29 23:59:59.1234567891+05:30')`)
	f := open(t, database.Config{DB: pool})
	assert.Equal(t, `[["2024-02-29","2024-02-29 23:59:59.1234567891+05:30"]]`, f.rows("SELECT * FROM v"))
	assert.Equal(t, `[[null,"",-9223372036854775808,0.30000000000000004,"+Inf",{"hex":"00ff"},{"hex":""},{"hex":"ff"},"a\u0000b","<&>"]]`,
		f.rows("SELECT NULL, '', -9223372036854775808, 0.1 + 0.2, 1e999, x'00ff', x'', CAST(x'ff' AS text), 'a' || char(0) || 'b', '<&>'"))
	assert.Equal(t, `[[1.5,1,"integer"]]`, f.rows("SELECT ?, ?, typeof(?)", "1.5", "true", "7"))
	assert.Equal(t, []string{"day", "count(*)", "a b"}, f.must(`SELECT v.day, count(*), 1 AS "a b" FROM v`).Columns)

	assert.Equal(t, `[[{"hex":"`+strings.Repeat("00", 8<<10)+`","cut":true}]]`, f.rows("SELECT zeroblob(1000000)"))
	_, err := f.try("SELECT zeroblob(40000000)")
	assert.ErrorContains(t, err, "too big")
}

func TestSQLiteReachesNoOtherFileAndKeepsItsSettings(t *testing.T) {
	path := sqliteFile(t)
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	other := filepath.Join(t.TempDir(), "other.db")
	for _, config := range []database.Config{{URL: "sqlite://" + path}, {DB: hostPool(t, "sqlite", path)}} {
		f := open(t, config)
		for _, statement := range []string{
			"ATTACH '" + other + "' AS other",
			"VACUUM INTO '" + other + "'",
			"SELECT 1; VACUUM INTO '" + other + "'",
			"PRAGMA query_only = 0",
			"PRAGMA journal_mode = wal",
			"SELECT * FROM pragma_journal_mode('wal')",
			"SELECT * FROM pragma_query_only(0)",
			"SELECT load_extension('" + other + "')",
			"SELECT $a(') ); PRAGMA query_only = 0; DELETE FROM items; SELECT (1 --')",
		} {
			_, err := f.try(statement)
			assert.Error(t, err, statement)
		}
		_, _ = f.try("SELECT * FROM pragma_optimize(65538)") // may do nothing or fail, but would write statistics
		assert.Equal(t, `[[1]]`, f.rows("SELECT * FROM pragma_query_only"))
	}
	assert.NoFileExists(t, other)
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func TestHostsSQLiteConnectionIsLeftAsFound(t *testing.T) {
	pool := hostPool(t, "sqlite", ":memory:")
	execute(t, pool, shop)
	f := open(t, database.Config{DB: pool, Timeout: time.Second})
	f.must("SELECT * FROM items")
	for _, failing := range []string{"SELECT nonsense", counting + "SELECT max(i) FROM n"} {
		_, err := f.try(failing)
		require.Error(t, err)
	}
	execute(t, pool, "INSERT INTO items VALUES (4, 'milk'); ATTACH ':memory:' AS other")
	assert.Equal(t, "40000000", scalar(t, pool, "SELECT length(zeroblob(40000000))"))

	execute(t, pool, "PRAGMA query_only = 1")
	assert.Equal(t, `[[4]]`, f.rows("SELECT count(*) FROM items"))
	assert.Equal(t, "1", scalar(t, pool, "PRAGMA query_only"))
}

func TestQueryRunsOnceAndEachColumnIsEvaluatedOnce(t *testing.T) {
	var calls int64
	counter := &sqlite.Driver{}
	require.NoError(t, counter.RegisterScalarFunction("next", 0, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		calls++
		return calls, nil
	}))
	name := rand.Text()
	sql.Register(name, counter)
	f := open(t, database.Config{DB: hostPool(t, name, ":memory:")})
	assert.Equal(t, `[[1],[2]]`, f.rows("SELECT next() FROM (VALUES (1), (2))"))
}

func TestSQLiteSeesWhatAWriterInWALModeCommits(t *testing.T) {
	path := sqliteFile(t)
	writer := hostPool(t, "sqlite", path)
	execute(t, writer, "PRAGMA journal_mode = wal")
	f := open(t, database.Config{URL: "sqlite:" + path})
	execute(t, writer, "DELETE FROM items WHERE id = 1; BEGIN; DELETE FROM items")
	assert.Equal(t, `[[2]]`, f.rows("SELECT count(*) FROM items"))
}
