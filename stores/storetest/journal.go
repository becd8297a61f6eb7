package storetest

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

func everyFactRoundTrips(s suite) {
	lease := fixture.Lease("a", "s")
	s.acquire(lease)
	s.append(stores.Batch{Lease: lease, Records: fixture.Records(), Status: messages.StatusIdle})
	s.Equal(stores.Journal{Records: fixture.Records()}, s.load(lease.Session))
	s.Equal(stores.Journal{Records: fixture.Records()}, s.acquire(lease))
}

func anyTextIsAName(s suite) {
	s.renew(fixture.Text)
	sessions := []messages.SessionID{
		{ID: "ab"}, {ID: "AB"}, {ID: "ab "}, {ID: "ab\x00"}, {Tenant: "a", ID: "b"}, {Tenant: "a", ID: "ab"},
		{Tenant: "a\x00", ID: "b"}, {Tenant: "a", ID: "\x00b"}, {Tenant: fixture.Text, ID: fixture.Text},
	}
	var journals [][]messages.Record
	var heads []int64
	for i, session := range sessions {
		journals = append(journals, s.start(stores.Lease{Session: session, Owner: fixture.Text}, i+1))
		heads = append(heads, int64(i+1))
	}
	for i, session := range sessions {
		s.Equal(journals[i], s.load(session).Records)
	}
	s.Equal(heads, s.heads(sessions...))
	listed := s.list(stores.Query{Tenant: fixture.Text, Limit: 10})
	s.Len(listed, 1)
	s.Equal([]string{fixture.Text, fixture.Text}, []string{listed[0].Session.ID, listed[0].Owner})
}

func largeRecordRoundTrips(s suite) {
	lease := fixture.Lease("a", "s")
	s.acquire(lease)
	batch := fixture.Said(lease, 0, 1, strings.Repeat(fixture.Text, 20_000))
	s.append(batch)
	s.Equal(batch.Records, s.load(lease.Session).Records)
}

func sessionWithoutRecordsIsUnknown(s suite) {
	lease := fixture.Lease("a", "s")
	s.isUnknown(lease.Session)
	s.isFenced(lease)
	s.Empty(s.heads())

	journal := s.acquire(lease)
	s.Empty(journal.Records)
	s.Nil(journal.Checkpoint)
	s.append(stores.Batch{Lease: lease})
	s.isUnknown(lease.Session)

	s.release(lease)
	s.isUnknown(lease.Session)
	s.isFenced(lease)
}

func gapOrRepeatIsRefused(s suite) {
	lease := fixture.Lease("a", "s")
	records := s.start(lease, 3)
	broken := func(after int64, change func(*stores.Batch)) stores.Batch {
		batch := fixture.Said(lease, after, 2, "wrong")
		batch.Status, batch.Usage, batch.Checkpoint = messages.StatusRunning, fixture.Usage, fixture.Checkpoint(1)
		change(&batch)
		return batch
	}
	for name, batch := range map[string]stores.Batch{
		"gap":                  broken(4, func(*stores.Batch) {}),
		"repeat":               broken(2, func(*stores.Batch) {}),
		"gap inside":           broken(3, func(b *stores.Batch) { b.Records[1].Seq++ }),
		"no fact":              broken(3, func(b *stores.Batch) { b.Records[1].Fact = nil }),
		"checkpoint past them": broken(3, func(b *stores.Batch) { b.Checkpoint.Seq = 6 }),
		"checkpoint past all":  {Lease: lease, Checkpoint: fixture.Checkpoint(4)},
	} {
		s.Error(s.store.Append(s.t.Context(), batch), name)
		s.Equal(stores.Journal{Records: records}, s.load(lease.Session), name)
	}
	s.Zero(s.usage("", time.Time{}))
	s.Empty(s.list(stores.Query{Status: messages.StatusRunning, Limit: 1}))
	s.append(fixture.Said(lease, 3, 1, "right"))
}

func readStartsAtAnyCursor(s suite) {
	lease := fixture.Lease("a", "s")
	all := s.start(lease, 1)
	for _, n := range []int{3, 70, 1, 5, 2500} {
		batch := fixture.Said(lease, int64(len(all)), n, "text")
		s.append(batch)
		all = append(all, batch.Records...)
	}
	for after := range 85 {
		limit := 1 + after%7
		got := s.read(lease.Session, int64(after), limit)
		s.NotEmpty(got)
		s.LessOrEqual(len(got), limit)
		s.Equal(all[after:after+len(got)], got)
	}
	s.Equal(all, s.load(lease.Session).Records)
	s.Equal(all[len(all)-1:], s.read(lease.Session, int64(len(all)-1), math.MaxInt))
	s.Empty(s.read(lease.Session, int64(len(all)), 10))
	s.Empty(s.read(lease.Session, math.MaxInt64, 10))
}

func loadStartsAtCheckpoint(s suite) {
	lease := fixture.Lease("a", "s")
	first := s.start(lease, 2)
	batch := fixture.Said(lease, 2, 3, "text")
	batch.Checkpoint = fixture.Checkpoint(3)
	s.append(batch)
	want := stores.Journal{Checkpoint: fixture.Checkpoint(3), Records: batch.Records[1:]}
	s.Equal(want, s.load(lease.Session))
	s.Equal(want, s.acquire(lease))

	s.append(stores.Batch{Lease: lease, Checkpoint: fixture.Checkpoint(5)})
	journal := s.load(lease.Session)
	s.Equal(fixture.Checkpoint(5), journal.Checkpoint)
	s.Empty(journal.Records)
	s.Equal(first[:1], s.read(lease.Session, 0, 1))

	next := fixture.Said(lease, 5, 1, "text")
	s.append(next)
	s.Equal(stores.Journal{Checkpoint: fixture.Checkpoint(5), Records: next.Records}, s.load(lease.Session))
}

// An append that was given up on may be stored or not, but never in part or
// with what the slice holds afterwards.
func batchSliceCanBeReused(s suite) {
	lease := fixture.Lease("a", "s")
	s.acquire(lease)
	var head int64
	for i := range 20 {
		patience := time.Duration(i) * 50 * time.Microsecond
		if i == 0 {
			patience = time.Minute
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		batch := fixture.Said(lease, head, 2, "kept")
		_ = s.store.Append(ctx, batch)
		cancel()
		copy(batch.Records, fixture.Said(lease, head, 2, "overwritten").Records)
		lease.Fence++
		head = int64(len(s.acquire(lease).Records))
	}
	s.Zero(head % 2)
	s.Equal(fixture.Said(lease, 0, int(head), "kept").Records, s.load(lease.Session).Records)
}

func deleteLeavesOnlyUsage(s suite) {
	s.renew("a")
	lease, neighbour := fixture.Lease("a", "s"), fixture.Lease("a", "s")
	neighbour.Session.Tenant = "other"
	kept := s.start(neighbour, 2)
	s.acquire(lease)
	batch := fixture.Said(lease, 0, 3, "secret")
	batch.Checkpoint, batch.Usage, batch.Status = fixture.Checkpoint(2), fixture.Usage, messages.StatusRunning
	s.append(batch)
	s.Len(s.list(stores.Query{Limit: 10}), 1)

	s.NoError(s.store.Delete(s.t.Context(), lease))
	s.isUnknown(lease.Session)
	s.isFenced(lease)
	s.Empty(s.list(stores.Query{Status: messages.StatusRunning, Limit: 10}))
	s.Equal(fixture.Usage, s.usage("", time.Time{}))
	s.Equal(kept, s.load(neighbour.Session).Records)

	fresh := s.start(fixture.Lease("b", "s"), 1)
	s.Equal(stores.Journal{Records: fresh}, s.load(lease.Session))
}

func usageIsSummed(s suite) {
	midnight := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	charge := func(tenant, id string, at time.Time) {
		lease := stores.Lease{Session: messages.SessionID{Tenant: tenant, ID: id}, Owner: "a"}
		s.acquire(lease)
		batch := fixture.Said(lease, 0, 2, "text")
		batch.Records[1].At, batch.Usage = at.UnixMicro(), fixture.Usage
		s.append(batch)
	}
	charge("t", "1", midnight.Add(-time.Microsecond))
	charge("t", "2", midnight)
	charge("t", "3", midnight.Add(time.Hour))
	charge("u", "1", midnight)

	twice := fixture.Usage.Plus(fixture.Usage)
	s.Equal(twice.Plus(fixture.Usage), s.usage("t", midnight.Add(-time.Second)))
	s.Equal(twice, s.usage("t", midnight.Add(23*time.Hour).In(time.FixedZone("", 9*3600))))
	s.Zero(s.usage("t", midnight.Add(24*time.Hour)))
	s.Zero(s.usage("", time.Time{}))
}
