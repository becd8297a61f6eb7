package database_test

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools/database"
)

// postgres is a shop with an ordinary role that may write to it.
type postgres struct {
	admin         *sql.DB
	adminURL, url string
	role          string
}

func postgresShop(t *testing.T) postgres {
	pg := postgres{adminURL: pgtest.Shared(t).Database(t), role: "r" + strings.ToLower(rand.Text())}
	pg.admin = hostPool(t, "pgx", pg.adminURL)
	pg.execute(t, shop+"CREATE ROLE {role} LOGIN PASSWORD 's3cret'; GRANT ALL ON items, names TO {role}; GRANT CREATE ON SCHEMA public TO {role}")
	address, err := url.Parse(pg.adminURL)
	require.NoError(t, err)
	address.User = url.UserPassword(pg.role, "s3cret")
	pg.url = address.String()
	return pg
}

func (pg postgres) execute(t *testing.T, script string) {
	t.Helper()
	execute(t, pg.admin, strings.ReplaceAll(script, "{role}", pg.role))
}

// scriptPool sends queries as scripts, in which the server accepts several statements.
func (pg postgres) scriptPool(t *testing.T) *sql.DB {
	return hostPool(t, "pgx", pg.url+"&default_query_exec_mode=simple_protocol")
}

func TestPostgresValuesAreExact(t *testing.T) {
	pg := postgresShop(t)
	pg.execute(t, `ALTER ROLE {role} SET DateStyle = German; ALTER ROLE {role} SET extra_float_digits = -5;
		ALTER ROLE {role} SET bytea_output = escape; ALTER ROLE {role} SET TimeZone = 'Asia/Kolkata'`)
	f := open(t, database.Config{URL: pg.url})
	for expression, want := range map[string]string{
		`NULL, '', true, false, 9223372036854775807`:               `null,"",true,false,9223372036854775807`,
		`12345678901234567890.1234567890, 'NaN'::numeric`:          `"12345678901234567890.1234567890","NaN"`,
		`0.1::float8 + 0.2, 0.1::float4, '-Infinity'::float8`:      `0.30000000000000004,0.1,"-Infinity"`,
		`date '2024-02-29', timestamp '2024-02-29 1:2:3.000004'`:   `"2024-02-29","2024-02-29 01:02:03.000004"`,
		`timestamptz '2024-02-29 00:00Z', date 'infinity'`:         `"2024-02-29 05:30:00+05:30","infinity"`,
		`'\x00ff'::bytea, ''::bytea, 'a'::char(3)`:                 `{"hex":"00ff"},{"hex":""},"a  "`,
		`ARRAY[1, NULL], ROW(NULL, NULL), '1.10'::jsonb`:           `"{1,NULL}","(,)","1.10"`,
		`$a$ ; ) $a$, E'\'; )', 1 /* /* ; */ ) */ AS "; )", '\' x`: `" ; ) ","'; )",1,"\\"`,
		`repeat('a', 1000000)::bytea`:                              `{"hex":"` + strings.Repeat("61", 8<<10) + `","cut":true}`,
	} {
		assert.Equal(t, "[["+want+"]]", f.rows("SELECT "+expression))
	}
	assert.Equal(t, `[["0.12345678901234567890123",true]]`, f.rows("SELECT $1::numeric, $2::bool", "0.12345678901234567890123", "true"))
	assert.Equal(t, []string{"a", "a"}, f.must("SELECT 1 a, 2 a").Columns)

	_, err := f.try("SELECT repeat('x', 1000000)::int")
	require.Error(t, err)
	assert.Less(t, len(err.Error()), 4<<10)
}

func TestPostgresItselfRefusesWritesInsideAQuery(t *testing.T) {
	pg := postgresShop(t)
	pg.execute(t, `CREATE SEQUENCE ids; GRANT ALL ON ids TO {role};
		CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM items RETURNING 1';
		CREATE FUNCTION change(text, text) RETURNS text LANGUAGE sql AS 'SELECT set_config($1, $2, false)'`)
	f := open(t, database.Config{URL: pg.url})
	for _, query := range []string{"SELECT wipe()", "SELECT nextval('ids')"} {
		_, err := f.try(query)
		assert.ErrorIs(t, err, &messages.Error{Code: messages.CodePermissionDenied})
		assert.ErrorContains(t, err, "read-only transaction")
	}
	for _, query := range []string{
		"SELECT change('transaction_read_only', 'off'), wipe()",
		"SELECT set_config('transaction_read_only', NULL, true), nextval('ids')",
		"SELECT change('default_transaction_read_only', 'off'), wipe()",
		"SELECT change('role', 'postgres')",
	} {
		_, err := f.try(query)
		assert.Error(t, err, query)
	}
	// Before version 16 the server lets this through, and the rollback undoes it.
	_, _ = f.try("SELECT change('transaction_read_only', NULL), wipe()")
	assert.Equal(t, "3 1", scalar(t, pg.admin, "SELECT count(*) || ' ' || nextval('ids') FROM items"))
}

func TestFunctionsThatActBeyondTheQueryAreRefused(t *testing.T) {
	f := open(t, database.Config{DB: postgresShop(t).scriptPool(t)})
	for _, query := range []string{
		"SELECT set_config('transaction_read_only', NULL, true)",
		`SELECT pg_catalog."set_config"('role', 'none', true)`,
		`SELECT U&"set\005fconfig"('role', 'none', true)`,
		"SELECT Query_To_XML('SELECT 1', true, true, '')",
		"SELECT pg_terminate_backend(pg_backend_pid())",
	} {
		_, err := f.try(query)
		assert.ErrorContains(t, err, "a read-only query may not use", query)
	}
	assert.Equal(t, `[["set_config"]]`, f.rows("SELECT $1::text AS asset_config", `"set_config"`))
}

func TestHostsPostgresConnectionIsLeftAsFound(t *testing.T) {
	pool := postgresShop(t).scriptPool(t)
	execute(t, pool, "SET DateStyle = German; CREATE FUNCTION change(text, text) RETURNS text LANGUAGE sql AS 'SELECT set_config($1, $2, false)'")
	const state = `SELECT concat_ws(' ', pg_backend_pid(), current_setting('search_path'), current_setting('DateStyle'),
		current_setting('statement_timeout'), current_setting('transaction_read_only'),
		(SELECT count(*) FROM pg_prepared_statements),
		(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))`
	before := scalar(t, pool, state)
	f := open(t, database.Config{DB: pool})
	f.must("SELECT change('search_path', 'x'), change('default_transaction_read_only', 'on'), pg_advisory_lock(1)")
	_, err := f.try("SELECT 1 / (id - 2) FROM items")
	require.Error(t, err)
	assert.Equal(t, before, scalar(t, pool, state))

	execute(t, pool, "SELECT pg_advisory_lock(2)")
	before = scalar(t, pool, state)
	f.must("SELECT 1")
	assert.Equal(t, before, scalar(t, pool, state))
}

func TestRoleThatCanReachTheServerIsRefusedAtStart(t *testing.T) {
	pg := postgresShop(t)
	pg.execute(t, "ALTER ROLE {role} NOINHERIT; CREATE ROLE {role}_group; GRANT {role}_group TO {role}")
	const definer = "CREATE FUNCTION peek() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1'"
	for _, test := range []struct{ grant, revoke, want string }{
		{"ALTER ROLE {role} SUPERUSER", "ALTER ROLE {role} NOSUPERUSER", "superuser"},
		{"ALTER ROLE {role}_group SUPERUSER", "ALTER ROLE {role}_group NOSUPERUSER", "_group"},
		{"ALTER ROLE {role} REPLICATION", "ALTER ROLE {role} NOREPLICATION", pg.role},
		{"GRANT pg_read_server_files TO {role}", "REVOKE pg_read_server_files FROM {role}", "pg_read_server_files"},
		{"GRANT pg_write_server_files TO {role}_group", "REVOKE pg_write_server_files FROM {role}_group", "pg_write_server_files"},
		{"GRANT pg_execute_server_program TO {role}_group", "REVOKE pg_execute_server_program FROM {role}_group", "pg_execute_server_program"},
		{"GRANT ALL ON FUNCTION pg_read_file(text) TO {role}_group", "REVOKE ALL ON FUNCTION pg_read_file(text) FROM {role}_group", "pg_read_file"},
		{"GRANT ALL ON FUNCTION lo_export TO PUBLIC", "REVOKE ALL ON FUNCTION lo_export FROM PUBLIC", "lo_export"},
		{"CREATE EXTENSION dblink", "DROP EXTENSION dblink", "dblink_exec"},
		{definer, "DROP FUNCTION peek", "public.peek"},
	} {
		pg.execute(t, test.grant)
		_, err := database.Open(t.Context(), database.Config{URL: pg.url})
		assert.ErrorContains(t, err, test.want, test.grant)
		pg.execute(t, test.revoke)
	}
	pg.execute(t, definer)
	open(t, database.Config{URL: pg.url, TrustedFunctions: []string{"public.peek"}})

	// A query could switch back to the role that logged in.
	pg.execute(t, "DROP FUNCTION peek; SET SESSION AUTHORIZATION {role}")
	_, err := database.Open(t.Context(), database.Config{DB: pg.admin})
	assert.ErrorContains(t, err, "superuser")
}

func TestWrongPasswordIsNotShown(t *testing.T) {
	_, err := database.Open(t.Context(), database.Config{URL: strings.Replace(postgresShop(t).url, "s3cret", "s3cret2", 1)})
	require.ErrorContains(t, err, "password authentication failed")
	assert.NotContains(t, err.Error(), "s3cret")
}

func TestLostConnectionIsRetried(t *testing.T) {
	pg := postgresShop(t)
	f := open(t, database.Config{URL: pg.url})
	f.must("SELECT 1")
	pg.execute(t, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{role}'")
	assert.Equal(t, `[[1]]`, f.rows("SELECT 1"))
}
