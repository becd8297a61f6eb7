package memory_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/stores/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store { return memory.New() })
}

func TestAFullStoreRefusesWritesUntilASessionIsDeleted(t *testing.T) {
	ctx := t.Context()
	old, next := fixture.Said(fixture.Lease("a", "old"), 0, 1, "text"), fixture.Said(fixture.Lease("a", "next"), 0, 1, "text")
	limit := old.Records[0].Size()
	store := memory.New(memory.WithLimit(int64(limit)))
	for _, lease := range []stores.Lease{old.Lease, next.Lease} {
		_, err := store.Acquire(ctx, lease)
		require.NoError(t, err)
	}
	require.NoError(t, store.Append(ctx, old))

	err := store.Append(ctx, next)
	require.ErrorIs(t, err, stores.ErrFull)
	require.ErrorContains(t, err, strconv.Itoa(limit)+" bytes")
	journal, err := store.Load(ctx, old.Lease.Session)
	require.NoError(t, err)
	require.Equal(t, old.Records, journal.Records)

	require.NoError(t, store.Delete(ctx, old.Lease))
	require.NoError(t, store.Append(ctx, next))
}

func TestListSeesALongBacklog(t *testing.T) {
	store := fill(t, 1000, 1)
	page, err := store.List(t.Context(), stores.Query{Limit: 2000})
	require.NoError(t, err)
	require.Len(t, page, 1000)
}

// fill gives each session the given number of appends, of facts that take no memory.
func fill(tb testing.TB, sessions, appends int) *memory.Store {
	store := memory.New()
	for i := range sessions {
		lease := fixture.Lease("a", "session-"+strconv.Itoa(i))
		_, err := store.Acquire(tb.Context(), lease)
		require.NoError(tb, err)
		for j := range int64(appends) {
			records := fixture.Numbered(3*j, messages.TurnStarted{}, messages.TurnPaused{}, messages.TurnResumed{})
			require.NoError(tb, store.Append(tb.Context(), stores.Batch{Lease: lease, Records: records}))
		}
	}
	return store
}

func BenchmarkIdleSession(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, appends := range []int{1, 4} {
		b.Run("records="+strconv.Itoa(3*appends), func(b *testing.B) {
			const sessions = 200_000
			for b.Loop() {
				before := heap()
				store := fill(b, sessions, appends)
				b.ReportMetric((heap()-before)/sessions, "B/session")
				runtime.KeepAlive(store)
			}
		})
	}
}

func open(*testing.B) stores.Store { return memory.New(memory.WithLimit(1 << 50)) }

func BenchmarkAppend(b *testing.B)  { fixture.BenchAppend(b, open) }
func BenchmarkAcquire(b *testing.B) { fixture.BenchAcquire(b, open) }
func BenchmarkQueries(b *testing.B) { fixture.BenchQueries(b, open(b), 1_000_000) }
