package database

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// SQLite's driver runs every statement that it is given, so the lexer must agree
// with SQLite on where one ends.
func FuzzAcceptedTextIsOneSQLiteStatement(f *testing.F) {
	const second = "); PRAGMA user_version = 1; SELECT (1"
	for _, quote := range [][2]string{{"", ""}, {"'", "'"}, {`1 "`, `"`}, {"1 [", "]"}, {"1 `", "`"}, {"1 /*/", "*/"}, {"1 --\r", "\n"}, {"$a(') ", "--')"}, {`'\'`, "--'"}} {
		f.Add(quote[0], quote[1])
	}
	db, err := sql.Open("sqlite", ":memory:")
	require.NoError(f, err)
	db.SetMaxOpenConns(1)
	f.Cleanup(func() { db.Close() })
	f.Fuzz(func(t *testing.T, before, after string) {
		text := "SELECT " + before + second + after
		_, _ = lexer(postgresToken).singleQuery(text) // must not panic
		query, err := lexer(sqliteToken).singleQuery(text)
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _ = db.ExecContext(ctx, "SELECT * FROM (\n"+query+"\n)", 1, 2, 3) // most are not valid SQL
		var version int
		require.NoError(t, db.QueryRow("PRAGMA user_version").Scan(&version))
		require.Zero(t, version)
	})
}
