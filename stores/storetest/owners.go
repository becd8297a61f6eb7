package storetest

import (
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

func liveOwnerKeepsSession(s suite) {
	s.renew("a")
	s.renew("b")
	mine, theirs := fixture.Lease("a", "s"), fixture.Lease("b", "s")
	s.acquire(mine)
	s.isInUse(theirs, "a")
	s.append(fixture.Said(mine, 0, 1, "text"))
	s.isFenced(theirs)
	theirs.Fence = 100
	s.isInUse(theirs, "a")
	s.Len(s.load(mine.Session).Records, 1)

	s.NoError(s.store.Retire(s.t.Context(), "a"))
	s.Len(s.acquire(theirs).Records, 1)
	s.isFenced(mine)
	s.NoError(s.store.Retire(s.t.Context(), "unknown"))
}

func replacedOwnerCanChangeNothing(s suite) {
	old, next := fixture.Lease("never renewed", "s"), fixture.Lease("b", "s")
	old.Fence = 50 // fences of different owners are not compared
	records := s.start(old, 2)
	s.renew("b")
	s.Equal(records, s.acquire(next).Records)

	s.renew(old.Owner)
	s.isFenced(old)
	s.release(old)
	s.isInUse(old, "b")
	s.append(fixture.Said(next, 2, 1, "text"))
}

func ownerLivesAsLongAsItRenews(s suite) {
	mine, theirs := fixture.Lease("a", "s"), fixture.Lease("b", "s")
	s.start(mine, 1)
	lapse := func() {
		s.NoError(s.store.Renew(s.t.Context(), "a", 10*time.Millisecond))
		s.Eventually(func() bool {
			page, err := s.store.List(s.t.Context(), stores.Query{Unowned: true, Limit: 1})
			return err == nil && len(page) == 1
		}, time.Minute, 5*time.Millisecond)
		s.renew("b") // which may clear away dead owners
	}
	lapse()
	s.append(fixture.Said(mine, 1, 1, "nobody took over"))
	s.renew("a")
	s.isInUse(theirs, "a")

	lapse()
	s.acquire(theirs)
	s.isFenced(mine)
}

func higherFenceWins(s suite) {
	first, second := fixture.Lease("a", "s"), fixture.Lease("a", "s")
	second.Fence++
	s.start(first, 1)
	s.acquire(second)
	s.acquire(second)
	s.isInUse(first, "a")
	s.isFenced(first)
	s.release(first)
	s.append(fixture.Said(second, 1, 1, "text"))
}

func releaseFreesOnlyWhatIsHeld(s suite) {
	s.renew("a")
	one, two, kept := fixture.Lease("a", "1"), fixture.Lease("a", "2"), fixture.Lease("a", "3")
	for _, lease := range []stores.Lease{one, two, kept} {
		s.start(lease, 1)
	}
	s.release()
	s.release(one, fixture.Lease("a", "unknown"), fixture.Lease("b", "3"), two, one)
	s.isFenced(one)
	s.isFenced(stores.Lease{Session: one.Session})
	s.Len(s.acquire(fixture.Lease("b", "1")).Records, 1)
	s.Len(s.acquire(fixture.Lease("b", "2")).Records, 1)
	s.isInUse(fixture.Lease("b", "3"), "a")
}

// together runs work n times at once, and returns each one's error.
func together(n int, work func(i int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = work(i) })
	}
	wg.Wait()
	return errs
}

func oneRivalAcquires(s suite) {
	const rivals = 8
	for i := range rivals {
		s.renew(strconv.Itoa(i))
	}
	for round := range 5 {
		winners := 0
		for _, err := range together(rivals, func(i int) error {
			_, err := s.store.Acquire(s.t.Context(), fixture.Lease(strconv.Itoa(i), strconv.Itoa(round)))
			return err
		}) {
			if !errors.Is(err, stores.ErrInUse) {
				s.NoError(err)
				winners++
			}
		}
		s.Equal(1, winners)
	}
}

// No rival is alive, so they keep taking the session from one another.
func rivalsLoseNoWrite(s suite) {
	var mu sync.Mutex
	acknowledged := map[int64]messages.Record{}
	writes := 0
	s.NoError(errors.Join(together(4, func(i int) error {
		lease := fixture.Lease(strconv.Itoa(i), "s")
		for ; lease.Fence < 25; lease.Fence++ {
			journal, err := s.store.Acquire(s.t.Context(), lease)
			if err != nil {
				return err
			}
			batch := fixture.Said(lease, int64(len(journal.Records)), 1, lease.Owner)
			if err = s.store.Append(s.t.Context(), batch); err == nil {
				mu.Lock()
				acknowledged[batch.Records[0].Seq] = batch.Records[0]
				writes++
				mu.Unlock()
			} else if !errors.Is(err, stores.ErrFenced) {
				return err
			}
		}
		return nil
	})...))
	records := s.load(messages.SessionID{ID: "s"}).Records
	s.Len(records, writes)
	for _, record := range records {
		s.Equal(acknowledged[record.Seq], record)
	}
}

func failedBatchHarmsNoOther(s suite) {
	const sessions, rounds = 64, 3
	errs := together(sessions, func(i int) error {
		lease := fixture.Lease("a", strconv.Itoa(i))
		if _, err := s.store.Acquire(s.t.Context(), lease); err != nil {
			return err
		}
		var errs []error
		for round := range int64(rounds) {
			batch := fixture.Said(lease, round, 1, "text")
			batch.Usage = messages.Usage{Total: 1}
			switch i % 4 {
			case 1:
				batch.Lease.Fence++
			case 2:
				batch.Records[0].Seq++
			case 3:
				batch.Records[0].Fact = nil
			}
			errs = append(errs, s.store.Append(s.t.Context(), batch))
		}
		return errors.Join(errs...)
	})
	for i, err := range errs {
		head := s.heads(messages.SessionID{ID: strconv.Itoa(i)})[0]
		if i%4 == 0 {
			s.NoError(err)
			s.EqualValues(rounds, head)
		} else {
			s.Error(err)
			s.Zero(head)
		}
	}
	s.EqualValues(sessions/4*rounds, s.usage("", time.Time{}).Total)
}
