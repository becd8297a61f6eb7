// Package storetest checks an implementation of [stores.Store] against the contract.
package storetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

// Run checks each promise of the contract in a subtest. Each calls open for an
// empty store, which open arranges to close with t.Cleanup.
func Run(t *testing.T, open func(t *testing.T) stores.Store) {
	for _, test := range []struct {
		name  string
		check func(suite)
	}{
		{"EveryFactRoundTripsByteForByte", everyFactRoundTrips},
		{"AnyTextIsAName", anyTextIsAName},
		{"ALargeRecordRoundTrips", largeRecordRoundTrips},
		{"ASessionWithoutRecordsIsUnknown", sessionWithoutRecordsIsUnknown},
		{"AGapOrRepeatIsRefusedWhole", gapOrRepeatIsRefused},
		{"ReadStartsAtAnyCursor", readStartsAtAnyCursor},
		{"LoadStartsAtTheLatestCheckpoint", loadStartsAtCheckpoint},
		{"TheBatchSliceCanBeReused", batchSliceCanBeReused},
		{"DeleteLeavesOnlyUsage", deleteLeavesOnlyUsage},
		{"UsageIsSummedByTenantAndDay", usageIsSummed},
		{"ALiveOwnerKeepsItsSession", liveOwnerKeepsSession},
		{"AReplacedOwnerCanChangeNothing", replacedOwnerCanChangeNothing},
		{"AnOwnerLivesAsLongAsItRenews", ownerLivesAsLongAsItRenews},
		{"AnOwnersHigherFenceWins", higherFenceWins},
		{"ReleaseFreesOnlyWhatIsHeld", releaseFreesOnlyWhatIsHeld},
		{"OneOfManyRivalsAcquires", oneRivalAcquires},
		{"RivalsLoseNoAcknowledgedWrite", rivalsLoseNoWrite},
		{"AFailedBatchHarmsNoOther", failedBatchHarmsNoOther},
		{"ListPagesThroughEveryQueryInOrder", listPagesInOrder},
		{"ListStartsAtACutoff", listStartsAtCutoff},
	} {
		t.Run(test.name, func(t *testing.T) { test.check(suite{t, require.New(t), open(t)}) })
	}
}

// suite is one subtest. Its methods are the store's, and must succeed.
type suite struct {
	t *testing.T
	*require.Assertions
	store stores.Store
}

func (s suite) renew(owner string) {
	s.t.Helper()
	s.NoError(s.store.Renew(s.t.Context(), owner, time.Hour))
}

func (s suite) acquire(lease stores.Lease) stores.Journal {
	s.t.Helper()
	journal, err := s.store.Acquire(s.t.Context(), lease)
	s.NoError(err)
	return journal
}

// start acquires a session and gives it n records.
func (s suite) start(lease stores.Lease, n int) []messages.Record {
	s.t.Helper()
	s.acquire(lease)
	batch := fixture.Said(lease, 0, n, lease.Session.Tenant+"/"+lease.Session.ID)
	s.append(batch)
	return batch.Records
}

func (s suite) append(batch stores.Batch) {
	s.t.Helper()
	s.NoError(s.store.Append(s.t.Context(), batch))
}

func (s suite) release(leases ...stores.Lease) {
	s.t.Helper()
	s.NoError(s.store.Release(s.t.Context(), leases))
}

func (s suite) load(session messages.SessionID) stores.Journal {
	s.t.Helper()
	journal, err := s.store.Load(s.t.Context(), session)
	s.NoError(err)
	return journal
}

func (s suite) read(session messages.SessionID, after int64, limit int) []messages.Record {
	s.t.Helper()
	records, err := s.store.Read(s.t.Context(), session, after, limit)
	s.NoError(err)
	return records
}

func (s suite) heads(sessions ...messages.SessionID) []int64 {
	s.t.Helper()
	heads, err := s.store.Heads(s.t.Context(), sessions)
	s.NoError(err)
	return heads
}

func (s suite) list(query stores.Query) []stores.Info {
	s.t.Helper()
	page, err := s.store.List(s.t.Context(), query)
	s.NoError(err)
	return page
}

func (s suite) usage(tenant string, since time.Time) messages.Usage {
	s.t.Helper()
	usage, err := s.store.Usage(s.t.Context(), tenant, since)
	s.NoError(err)
	return usage
}

func (s suite) isUnknown(session messages.SessionID) {
	s.t.Helper()
	_, err := s.store.Load(s.t.Context(), session)
	s.ErrorIs(err, stores.ErrNotFound)
	s.Empty(s.read(session, 0, 10))
	s.Equal([]int64{0}, s.heads(session))
	s.Empty(s.list(stores.Query{Tenant: session.Tenant, Limit: 10}))
}

func (s suite) isFenced(lease stores.Lease) {
	s.t.Helper()
	next := fixture.Said(lease, s.heads(lease.Session)[0], 1, "late")
	s.ErrorIs(s.store.Append(s.t.Context(), next), stores.ErrFenced)
	s.ErrorIs(s.store.Append(s.t.Context(), stores.Batch{Lease: lease}), stores.ErrFenced)
	s.ErrorIs(s.store.Delete(s.t.Context(), lease), stores.ErrFenced)
}

func (s suite) isInUse(lease stores.Lease, by string) {
	s.t.Helper()
	_, err := s.store.Acquire(s.t.Context(), lease)
	var inUse *stores.InUseError
	s.ErrorAs(err, &inUse)
	s.Equal(by, inUse.Owner)
}
