//go:build unix

package cluster

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/bench/workload"
	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

// playWorkload is the benchmarks' model, in process. It streams, so that a
// forwarded stream has all of its deltas to carry.
func playWorkload(request *models.Request) scripted.Step {
	usage := messages.Usage{Input: 100, Output: 50}
	if request.Last().Role == messages.RoleTool {
		return scripted.Text(workload.Answer).Chunked(len(workload.Chunk)).WithUsage(usage)
	}
	calls := make([]messages.Call, workload.Calls)
	for i := range calls {
		calls[i] = scripted.Call(workload.ToolName(i), workload.Arguments)
	}
	return scripted.Calls(calls...).WithUsage(usage)
}

// load runs in a node: the benchmarks' turn in many sessions, 64 at a time.
func (o *orderTaker) load(ctx context.Context, asked *order) error {
	var users errgroup.Group
	users.SetLimit(workload.Sessions)
	for _, id := range asked.Sessions {
		users.Go(func() (err error) {
			for session, turn := o.rt.Session(id), int64(0); turn < asked.Turn && err == nil; turn++ {
				if asked.Text == "" {
					_, err = session.Send(ctx, workload.Question)
					continue
				}
				for _, failure := range session.Stream(ctx, workload.Question) {
					err = failure
				}
			}
			return err
		})
	}
	return users.Wait()
}

func (f *fleet) total(op string) (sum report) {
	for _, node := range f.live() {
		got := node.must(f.tb, order{Op: op})
		sum.CPU, sum.Heap = sum.CPU+got.CPU, sum.Heap+got.Heap
	}
	return sum
}

// databaseCPU sums the time of the server and its children. It is 0 without Linux's /proc.
func (f *fleet) databaseCPU() (used time.Duration) {
	var pidFile string
	require.NoError(f.tb, f.store.Pool().QueryRow(f.tb.Context(), "SELECT pg_read_file('postmaster.pid')").Scan(&pidFile))
	server := strings.Fields(pidFile)[0]
	children, _ := os.ReadFile("/proc/" + server + "/task/" + server + "/children")
	for _, pid := range append(strings.Fields(string(children)), server) {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		if fields := strings.Fields(string(stat)); len(fields) > 17 {
			for _, ticks := range fields[13:17] { // its own, and those of children that have ended
				hundredths, _ := time.ParseDuration(ticks + "0ms")
				used += hundredths
			}
		}
	}
	return used
}

func (f *fleet) databaseNumber(sql string) (number float64) {
	require.NoError(f.tb, f.store.Pool().QueryRow(f.tb.Context(), sql).Scan(&number))
	return number
}

// BenchmarkTurn gives the CPU of both nodes together. Only the entry node differs
// between a local and a forwarded turn.
func BenchmarkTurn(b *testing.B) {
	const turns = 10
	for _, mode := range []string{"send", "stream"} {
		for entry, way := range []string{"local", "forwarded"} {
			b.Run(mode+"/"+way, func(b *testing.B) {
				f := newFleet(b, 2, nodeSettings{Database: pgtest.Shared(b).Database(b), Workload: true})
				run := func(prefix string, sessions int) {
					ids := f.sessionsAt(f.nodes[0], "", prefix, sessions)
					f.nodes[entry].must(b, order{Op: "load", Sessions: ids, Turn: turns, Text: strings.TrimPrefix(mode, "send")})
				}
				run("warm", workload.Sessions)
				nodes, database := f.total("cpu").CPU, f.databaseCPU()
				b.ResetTimer()
				sessions := max(b.N/turns, 1)
				run("timed", sessions)
				b.ReportMetric(float64((f.total("cpu").CPU-nodes).Microseconds())/float64(sessions*turns), "nodes-µs/turn")
				b.ReportMetric(float64((f.databaseCPU()-database).Microseconds())/float64(sessions*turns), "postgres-µs/turn")
			})
		}
	}
}

// BenchmarkSessions gives b.N new sessions one turn each, through one of three nodes.
func BenchmarkSessions(b *testing.B) {
	const size, wal = "SELECT pg_database_size(current_database())", "SELECT pg_current_wal_lsn() - '0/0'"
	f := newFleet(b, 3, nodeSettings{Database: pgtest.Shared(b).Database(b), Workload: true})
	heap, disk, logged := f.total("heap").Heap, f.databaseNumber(size), f.databaseNumber(wal)
	nodes, database := f.total("cpu").CPU, f.databaseCPU()
	b.ResetTimer()
	f.nodes[0].must(b, order{Op: "load", Sessions: numbered("customer-%d", b.N), Turn: 1})
	b.StopTimer()
	each := func(total float64, unit string) { b.ReportMetric(total/float64(b.N), unit) }
	each(float64((f.total("cpu").CPU - nodes).Microseconds()), "nodes-µs/session")
	each(float64((f.databaseCPU() - database).Microseconds()), "postgres-µs/session")
	each(f.databaseNumber(size)-disk, "disk-B/session")
	each(f.databaseNumber(wal)-logged, "wal-B/session")
	// Sessions that have been idle for a minute have left their nodes.
	const held = "SELECT %s(n) FROM (SELECT count(*) n FROM agent_runtime_sessions WHERE owner <> '' GROUP BY owner) counts"
	b.ReportMetric((float64(f.total("heap").Heap)-float64(heap))/f.databaseNumber(fmt.Sprintf(held, "sum")), "heap-B/resident")
	b.ReportMetric(f.databaseNumber(fmt.Sprintf(held, "min")), "fewest/node")
	b.ReportMetric(f.databaseNumber(fmt.Sprintf(held, "max")), "most/node")
}

// BenchmarkFailover kills a node with 1,000 calls running, and times the last
// turn to be resumed. Nobody asks for any of them.
func BenchmarkFailover(b *testing.B) {
	f := newFleet(b, 3, nodeSettings{Database: pgtest.Shared(b).Database(b)})
	var times []float64
	for b.Loop() {
		victim := f.live()[0]
		var waits []func() time.Time
		for i := range 1000 {
			waits = append(waits, f.plant(victim, fmt.Sprint("planted", len(times), ".", i)))
		}
		died, longest := time.Now(), time.Duration(0)
		victim.kill()
		for _, awaitResume := range waits {
			longest = max(longest, awaitResume().Sub(died))
		}
		times = append(times, longest.Seconds())
		f.join("")
		f.awaitAgreement()
	}
	b.ReportMetric(slices.Min(times), "best-s")
	b.ReportMetric(slices.Max(times), "worst-s")
}
