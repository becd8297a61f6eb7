package actors

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// Session ids with these prefixes are the runtime's own, and are not listed.
const (
	// ChildPrefix marks the session of a sub-agent.
	ChildPrefix = "sub:"
	// ScratchPrefix marks a session that is deleted rather than resumed.
	ScratchPrefix = "tmp:"
)

// batch is records on their way to the store, and what waits for them.
type batch struct {
	records     []messages.Record
	checkpoint  *messages.Checkpoint
	usage       messages.Usage
	worked      []time.Duration // by each turn that it ends
	startsCalls bool
	due         time.Time // while it lingers

	effects []func()
	answers []*request
}

// record folds in a fact about the running turn, or about none.
func (s *session) record(fact messages.Fact) {
	var turn int64
	if s.journal.Turn != nil {
		turn = s.journal.Turn.ID
	}
	s.recordIn(turn, fact)
}

func (s *session) recordIn(turn int64, fact messages.Fact) {
	record := messages.Record{Seq: s.journal.Seq + 1, Turn: turn, At: max(s.now.UnixMicro(), s.journal.At), Fact: fact}
	if err := s.journal.Apply(record); err != nil {
		panic(err) // a bug, which must not reach the store
	}
	s.next.records = append(s.next.records, record)
	if checkpoint := s.journal.TakeCheckpoint(); checkpoint != nil {
		s.next.checkpoint = checkpoint
	}
}

// whenSaved runs effect once all that has been recorded is in the store.
func (s *session) whenSaved(effect func()) { s.next.effects = append(s.next.effects, effect) }

// answer finishes a request once all that has been recorded is in the store.
func (s *session) answer(r *request) {
	if r.reply == nil {
		r.reply = new(messages.Reply)
	}
	r.reply.Session, r.reply.Cursor = s.entry.id.ID, s.journal.Seq
	s.next.answers = append(s.next.answers, r)
}

// flush sends the next batch to the store, unless one is on its way. It reports
// whether the batch is already through, so that there may be more to do.
func (s *session) flush() bool {
	if s.inFlight || len(s.next.records)+len(s.next.effects)+len(s.next.answers) == 0 || s.lingers() {
		return false
	}
	s.saving, s.next = s.next, s.saving
	if len(s.saving.records) == 0 {
		s.saved(nil)
		return true
	}
	write := stores.Batch{
		Lease:      s.lease(),
		Records:    s.saving.records,
		Checkpoint: s.saving.checkpoint,
		Status:     s.journal.Status(),
		Parent:     s.journal.Parent,
		Usage:      s.saving.usage,
	}
	if strings.HasPrefix(s.entry.id.ID, ScratchPrefix) {
		write.Parent = ScratchPrefix
	}
	if s.sys.InlineStore {
		s.saved(s.sys.owner.append(context.Background(), write, s.saving.startsCalls))
		return true
	}
	s.saveElsewhere(write, s.saving.startsCalls)
	return false
}

// linger is how long a result waits for its siblings', to share their commit.
const linger = 2 * time.Millisecond

// lingers holds back a batch that nobody waits for, while the step goes on.
func (s *session) lingers() bool {
	if s.sys.InlineStore || s.run == nil || len(s.next.effects)+len(s.next.answers) > 0 {
		return false
	}
	if s.next.due.IsZero() {
		s.next.due = s.now.Add(linger)
	}
	return !s.due(s.next.due)
}

func (s *session) saveElsewhere(write stores.Batch, startsCalls bool) {
	s.inFlight = true
	s.askStore(func(ctx context.Context) error { return s.sys.owner.append(ctx, write, startsCalls) }, s.saved)
}

func (s *session) saved(err error) {
	s.inFlight = false
	if err != nil {
		s.sys.Logger.Warn("a session could not be saved", "tenant", s.entry.id.Tenant, "session", s.entry.id.ID, "error", err)
		s.abandon(storeFailure(err))
		return
	}
	done := &s.saving
	s.topic.Publish(done.records)
	s.entry.counters.Count(done.records, done.worked, done.usage)
	for _, effect := range done.effects {
		effect()
	}
	failAll(nil, done.answers)
	*done = batch{records: emptied(done.records), worked: done.worked[:0], effects: emptied(done.effects), answers: emptied(done.answers)}
}

// emptied keeps a slice's room for the next batch, and none of its contents.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

func (s *session) load() {
	s.blocked, s.fence = true, s.sys.owner.fence.Add(1)
	lease := s.lease()
	var loaded journal.Session
	s.askStore(func(ctx context.Context) (err error) {
		loaded, err = s.sys.owner.acquire(ctx, lease)
		return err
	}, func(err error) {
		s.blocked = false
		if err != nil {
			s.loadFailed(err)
			return
		}
		s.loaded, s.journal = true, loaded
		s.inherited = loaded.Turn != nil && !loaded.Turn.Suspended
	})
}

func (s *session) loadFailed(err error) {
	corrupt := errors.Is(err, stores.ErrCorrupt)
	if i := slices.IndexFunc(s.inbox, isPlainDelete); corrupt && i >= 0 {
		failAll(storeFailure(err), s.inbox[:i])
		s.inbox = s.inbox[i:]
		s.erase()
		return
	}
	failAll(storeFailure(err), s.inbox)
	s.inbox = nil
	switch {
	case errors.Is(err, stores.ErrInUse):
		s.fence = 0
	case !corrupt: // a corrupt session stays held for now, so that sweeps leave it alone
		s.abandon(err)
	}
}

// confirmLease keeps a process that was paused or cut off from answering out of
// its memory, when another may have had the session since.
func (s *session) confirmLease() {
	s.blocked = true
	lease := s.lease()
	var confirmed int64
	s.askStore(func(ctx context.Context) (err error) {
		confirmed, err = s.sys.owner.confirm(ctx, lease)
		return err
	}, func(err error) {
		switch s.blocked = false; {
		case err == nil:
			s.confirmed = confirmed
		case errors.Is(err, stores.ErrFenced):
			s.abandon(storeFailure(err))
		default:
			failAll(storeFailure(err), s.inbox)
			s.inbox = nil
		}
	})
}

func isPlainDelete(r *request) bool { return r.Op == messages.OpDelete && r.IdleSince.IsZero() }

// erase carries out the delete at the head of the inbox. It writes nothing
// first, so it works on a full store and on a corrupt session.
func (s *session) erase() {
	r, lease, children := s.inbox[0], s.lease(), s.linkedChildren()
	s.forget(messages.Errorf(messages.CodeCancelled, "the session was deleted"))
	for _, child := range children { // the store does not list one whose first write is on its way
		s.sys.dispatcher.Schedule(func() { _ = s.sys.Delete(s.sys.ctx, child) })
	}
	s.fence = s.sys.owner.fence.Add(1) // disowns an append in flight
	s.blocked, s.inbox = true, s.inbox[1:]
	s.askStore(func(ctx context.Context) error { return s.sys.Store.Delete(ctx, lease) }, func(err error) {
		s.blocked, s.fence = false, 0
		if err != nil {
			s.sys.send(s.sys.directory, leaseDropped{lease})
		}
		s.sys.hub.Announce(s.entry.id, 0)
		r.finish(storeFailure(err))
	})
}

func (s *session) lease() stores.Lease { return s.sys.owner.lease(s.entry.id, s.fence) }

// askStore runs operation elsewhere, and then, unless the session has moved on
// to another lease, runs then in the actor.
func (s *session) askStore(operation func(context.Context) error, then func(error)) {
	if s.sys.InlineStore {
		then(operation(context.Background()))
		return
	}
	fence := s.fence
	s.sys.dispatcher.Schedule(func() {
		err := s.sys.withStore(operation)
		s.sys.send(s.self, storeAnswered{fence: fence, then: func() { then(err) }})
	})
}

func (s *System) withStore(operation func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.Limits.StoreTimeout)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			err = s.panicked("the store", value)
		}
	}()
	return operation(ctx)
}

func storeFailure(err error) error {
	if errors.Is(err, stores.ErrFenced) {
		return messages.Errorf(messages.CodeInUse, "another process has taken over the session: %w", err)
	}
	return journal.StoreError(err)
}
