package journal

import (
	"context"
	"iter"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// pageSize keeps a store's read transactions short.
const pageSize = 512

// Records yields a session's stored records after a cursor, to the end.
func Records(ctx context.Context, store stores.Store, id messages.SessionID, after int64) iter.Seq2[messages.Record, error] {
	return func(yield func(messages.Record, error) bool) {
		for {
			page, err := store.Read(ctx, id, after, pageSize)
			if err != nil {
				yield(messages.Record{}, StoreError(err))
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
				after = record.Seq
			}
		}
	}
}

// StoreError gives a store's error a code, if it has none. Nil stays nil.
func StoreError(err error) error {
	if err == nil {
		return nil
	}
	return messages.AsError(err, messages.CodeStore)
}

// Load folds a stored session from its checkpoint, without taking ownership.
func Load(ctx context.Context, store stores.Store, id messages.SessionID) (Session, error) {
	stored, err := store.Load(ctx, id)
	if err != nil {
		return Session{}, StoreError(err)
	}
	return Restore(stored.Checkpoint, stored.Records)
}

// LoadWhole folds a stored session from its first record, keeping the messages
// that summaries have replaced.
func LoadWhole(ctx context.Context, store stores.Store, id messages.SessionID) (Session, error) {
	session := Session{whole: true}
	for record, err := range Records(ctx, store, id, 0) {
		if err == nil {
			err = session.Apply(record)
		}
		if err != nil {
			return Session{}, err
		}
	}
	if session.Seq == 0 {
		return session, stores.ErrNotFound
	}
	return session, nil
}

// LoadReply rebuilds the reply of a turn that has ended, or of the turn that
// its message joined. It fails with not_found if the store holds no such end.
func LoadReply(ctx context.Context, store stores.Store, id messages.SessionID, turnID int64) (*messages.Reply, error) {
	turn := Turn{ID: turnID}
	for record, err := range Records(ctx, store, id, turnID-1) {
		if err != nil {
			return nil, err
		}
		if steered, ok := record.Fact.(messages.Steered); ok && steered.Queued == turnID {
			return LoadReply(ctx, store, id, record.Turn)
		}
		if record.Turn != turnID {
			if record.Seq == turnID {
				break
			}
			continue
		}
		if err := turn.apply(record); err != nil {
			return nil, corrupt(record, err)
		}
		if turn.end != nil {
			reply := turn.Reply()
			reply.Session, reply.Cursor = id.ID, record.Seq
			return reply, nil
		}
	}
	return nil, messages.Errorf(messages.CodeNotFound, "session %q has no turn %d", id.ID, turnID)
}
