package sqlite

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

var sessions = flag.Int("sessions", 100_000, "sessions stored for BenchmarkQueries")

func empty(b *testing.B) stores.Store { return open(b, newPath(b)) }

func BenchmarkAppend(b *testing.B)  { fixture.BenchAppend(b, empty) }
func BenchmarkAcquire(b *testing.B) { fixture.BenchAcquire(b, empty) }
func BenchmarkQueries(b *testing.B) { fixture.BenchQueries(b, empty(b), *sessions) }

func BenchmarkBareInserts(b *testing.B) {
	fixture.BenchBare(b, func(b *testing.B) func([]fixture.Row) error {
		db := open(b, newPath(b)).db
		require.NoError(b, db.writer.exec("CREATE TABLE bare (session TEXT, seq INTEGER, data BLOB, UNIQUE (session, seq))"))
		return func(rows []fixture.Row) error {
			return db.transact(func() error {
				c := change{writer: &db.writer}
				for _, row := range rows {
					c.exec("INSERT INTO bare VALUES (?, ?, ?)", row.Session, row.Seq, row.Data)
				}
				return c.err
			})
		}
	})
}
