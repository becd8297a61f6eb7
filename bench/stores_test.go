package bench_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/bench/workload"
	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/stores/postgres"
	"github.com/agentruntime/agent-runtime/stores/sqlite"
)

// row is one record of one session, encoded beforehand.
type row struct {
	session string
	seq     int64
	data    []byte
}

// disk is a store, and the barest way to put rows in the same kind of database
// in one durable transaction.
type disk struct {
	store  stores.Store
	insert func([]row) error
}

func onDisks(b *testing.B, run func(b *testing.B, open func(*testing.B) disk)) {
	b.Run("sqlite", func(b *testing.B) { run(b, sqliteDisk) })
	b.Run("postgres", func(b *testing.B) {
		server := pgtest.New(b)
		run(b, func(b *testing.B) disk { return postgresDisk(b, server.Database(b)) })
	})
}

func sqliteDisk(b *testing.B) disk {
	dir := b.TempDir()
	store, err := sqlite.Open(b.Context(), filepath.Join(dir, "store.db"))
	require.NoError(b, err)
	db, err := sql.Open("sqlite", filepath.Join(dir, "bare.db")+"?_pragma=journal_mode(wal)&_pragma=synchronous(full)")
	require.NoError(b, err)
	b.Cleanup(func() { assert.NoError(b, errors.Join(store.Close(), db.Close())) })
	_, err = db.Exec("CREATE TABLE bare (session TEXT, seq INTEGER, data BLOB, UNIQUE (session, seq))")
	require.NoError(b, err)
	statement, err := db.Prepare("INSERT INTO bare VALUES (?, ?, ?)")
	require.NoError(b, err)
	return disk{store, func(rows []row) error {
		tx, err := db.Begin()
		if err != nil {
			return err
		}
		insert := tx.Stmt(statement)
		for _, r := range rows {
			if _, err := insert.Exec(r.session, r.seq, r.data); err != nil {
				return err
			}
		}
		return tx.Commit()
	}}
}

func postgresDisk(b *testing.B, url string) disk {
	store, err := postgres.Open(b.Context(), url)
	require.NoError(b, err)
	b.Cleanup(func() { assert.NoError(b, store.Close()) })
	_, err = store.Pool().Exec(b.Context(), "CREATE TABLE bare (session text, seq bigint, data bytea, PRIMARY KEY (session, seq))")
	require.NoError(b, err)
	return disk{store, func(rows []row) error {
		sessions, seqs, data := make([]string, len(rows)), make([]int64, len(rows)), make([][]byte, len(rows))
		for i, r := range rows {
			sessions[i], seqs[i], data[i] = r.session, r.seq, r.data
		}
		_, err := store.Pool().Exec(b.Context(), "INSERT INTO bare SELECT * FROM unnest($1::text[], $2::bigint[], $3::bytea[])", sessions, seqs, data)
		return err
	}}
}

func benchRuntime(b *testing.B, options ...runtime.Option) *runtime.Runtime {
	agent := runtime.Agent{Model: workload.NewModel(workload.Setup{Wire: workload.InProcess})}
	rt, err := runtime.New(agent, append(options, runtime.WithTools(workload.NewTools(workload.Tools)...))...)
	require.NoError(b, err)
	b.Cleanup(func() { assert.NoError(b, rt.Close(context.Background())) })
	return rt
}

// runSessions runs turns in each of the sessions first to first+count, 1,000 at a time.
func runSessions(b *testing.B, rt *runtime.Runtime, first, count, turns int) {
	var group errgroup.Group
	group.SetLimit(1000)
	for i := range count {
		group.Go(func() error {
			for range turns {
				if _, err := rt.Session(strconv.Itoa(first+i)).Send(b.Context(), workload.Question); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
}

// turnCommits returns a turn's records, in the fewest commits that "written first"
// allows: the message, the calls about to run, their results, and the answer.
func turnCommits(b *testing.B) (commits [][][]byte) {
	store := memory.New()
	runSessions(b, benchRuntime(b, runtime.WithStore(store)), 0, 1, 1)
	records, err := store.Read(b.Context(), messages.SessionID{ID: "0"}, 0, 100)
	require.NoError(b, err)
	previous := messages.EventType("")
	for _, record := range records {
		kind := record.Fact.Type()
		if kind != previous && (previous == "" || kind == messages.EventModelReplied || kind == messages.EventCallFinished) {
			commits = append(commits, nil)
		}
		data, err := stores.EncodeRecords([]messages.Record{record})
		require.NoError(b, err)
		commits[len(commits)-1], previous = append(commits[len(commits)-1], data), kind
	}
	require.Len(b, commits, 4)
	return commits
}

func BenchmarkDurableTurns(b *testing.B) {
	onDisks(b, func(b *testing.B, open func(*testing.B) disk) {
		for _, sessions := range []int{1, 64, 1000} {
			b.Run(fmt.Sprint("sessions=", sessions), func(b *testing.B) {
				d, commits := open(b), turnCommits(b)
				rt := benchRuntime(b, runtime.WithStore(d.store))
				runSessions(b, rt, 0, sessions, 1)
				turns := max(2, 200/sessions)
				var whole, bare time.Duration
				var done, seq int64
				for b.Loop() {
					began := time.Now()
					runSessions(b, rt, 0, sessions, turns)
					whole, began = whole+time.Since(began), time.Now()
					for _, commit := range slices.Repeat(commits, turns) {
						var rows []row
						for _, data := range commit {
							seq++
							for i := range sessions {
								rows = append(rows, row{strconv.Itoa(i), seq, data})
							}
						}
						require.NoError(b, d.insert(rows))
					}
					bare, done = bare+time.Since(began), done+int64(sessions*turns)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(done)/whole.Seconds(), "turns/s")
				b.ReportMetric(bare.Seconds()/whole.Seconds(), "of-bare")
			})
		}
	})
}

// BenchmarkWake times a command that has to load its session first, and changes nothing.
func BenchmarkWake(b *testing.B) {
	onDisks(b, func(b *testing.B, open func(*testing.B) disk) {
		for _, length := range []int{500, 5000} {
			b.Run(fmt.Sprint("messages=", length), func(b *testing.B) {
				rt := benchRuntime(b, runtime.WithStore(open(b).store), runtime.WithLimits(runtime.Limits{ResidentSessions: 1}))
				sessions := []runtime.Session{rt.Session("a"), rt.Session("b")} // each drives the other out
				for some := range slices.Chunk(workload.Messages(workload.History(length)), 10) {
					require.NoError(b, sessions[0].Import(b.Context(), some...))
				}
				require.NoError(b, sessions[1].Import(b.Context(), workload.Messages(workload.History(length))...))
				for i := 0; b.Loop(); i++ {
					require.NoError(b, sessions[i%2].Cancel(b.Context()))
				}
			})
		}
	})
}

var passing = flag.Int("sessions", 20_000, "sessions that BenchmarkResidentCap passes through its cap")

func BenchmarkResidentCap(b *testing.B) {
	onDisks(b, func(b *testing.B, open func(*testing.B) disk) {
		for b.Loop() {
			rt := benchRuntime(b, runtime.WithStore(open(b).store), runtime.WithLimits(runtime.Limits{ResidentSessions: 10_000}))
			const parts = 10
			var live []float64
			for part := range parts {
				runSessions(b, rt, part**passing/parts, *passing/parts, 1)
				if rt.Stats().ResidentSessions == 10_000 {
					live = append(live, workload.LiveBytes()/1e6)
				}
			}
			b.ReportMetric(live[0], "MB-when-full")
			b.ReportMetric(live[len(live)-1], "MB-at-end")
		}
	})
}
