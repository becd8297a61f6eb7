package postgres

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

var sessions = flag.Int("sessions", 100_000, "sessions stored for BenchmarkQueries")

func empty(b *testing.B) stores.Store { return temporary(b) }

func BenchmarkAppend(b *testing.B)  { fixture.BenchAppend(b, empty) }
func BenchmarkAcquire(b *testing.B) { fixture.BenchAcquire(b, empty) }
func BenchmarkQueries(b *testing.B) { fixture.BenchQueries(b, empty(b), *sessions) }

func BenchmarkBareInserts(b *testing.B) {
	fixture.BenchBare(b, func(b *testing.B) func([]fixture.Row) error {
		pool := temporary(b).Pool()
		_, err := pool.Exec(b.Context(), "CREATE TABLE bare (session text, seq bigint, data bytea, PRIMARY KEY (session, seq))")
		require.NoError(b, err)
		return func(rows []fixture.Row) error {
			sessions, seqs, data := make([]string, len(rows)), make([]int64, len(rows)), make([][]byte, len(rows))
			for i, row := range rows {
				sessions[i], seqs[i], data[i] = row.Session, row.Seq, row.Data
			}
			_, err := pool.Exec(b.Context(), "INSERT INTO bare SELECT * FROM unnest($1::text[], $2::bigint[], $3::bytea[])", sessions, seqs, data)
			return err
		}
	})
}
