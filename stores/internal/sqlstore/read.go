package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
)

// recordsPerQuery keeps each read transaction short.
const recordsPerQuery = 2048

// A session's serial is never used again and its blocks never change, so the
// queries of one read need no common transaction.
const (
	selectHead = `SELECT serial, seq FROM agent_runtime_sessions WHERE tenant = $1 AND id = $2`

	selectCheckpoint = `
		SELECT s.serial, s.seq, (SELECT data FROM agent_runtime_checkpoints c WHERE c.session = s.serial)
		FROM agent_runtime_sessions s WHERE tenant = $1 AND id = $2`

	selectBlocks = `
		SELECT data FROM agent_runtime_blocks
		WHERE session = $1 AND first_seq <= $3
			AND first_seq >= (SELECT max(first_seq) FROM agent_runtime_blocks WHERE session = $1 AND first_seq <= $2)
		ORDER BY first_seq`

	selectUsage = `
		SELECT input, cached, output, reasoning, total FROM agent_runtime_usage WHERE tenant = $1 AND day >= $2`
)

// stored is a session as one query saw it. It is zero if there was none.
type stored struct{ serial, head int64 }

// Load implements [stores.Store].
func (s *Store) Load(ctx context.Context, id messages.SessionID) (journal stores.Journal, err error) {
	var session stored
	var checkpoint []byte
	err = s.db.Query(ctx, func(row Scanner) error { return row.Scan(&session.serial, &session.head, &checkpoint) },
		selectCheckpoint, []byte(id.Tenant), []byte(id.ID))
	if err != nil {
		return stores.Journal{}, err
	}
	if session.head == 0 {
		return stores.Journal{}, stores.ErrNotFound
	}
	var after int64
	if checkpoint != nil {
		if journal.Checkpoint, err = stores.DecodeCheckpoint(checkpoint); err != nil {
			return stores.Journal{}, err
		}
		if after = journal.Checkpoint.Seq; after > session.head {
			return stores.Journal{}, fmt.Errorf("%w: its checkpoint is past its last record", stores.ErrCorrupt)
		}
	}
	if journal.Records, err = s.records(ctx, id, session.serial, after, session.head); err != nil {
		return stores.Journal{}, err
	}
	return journal, nil
}

// Read implements [stores.Store].
func (s *Store) Read(ctx context.Context, id messages.SessionID, after int64, limit int) ([]messages.Record, error) {
	if err := rules.Limit(limit); err != nil {
		return nil, err
	}
	session, err := s.find(ctx, id)
	if after = max(after, 0); err != nil || after >= session.head {
		return nil, err
	}
	records, err := s.records(ctx, id, session.serial, after, after+min(int64(limit), session.head-after))
	if errors.Is(err, stores.ErrNotFound) {
		return nil, nil
	}
	return records, err
}

// Usage implements [stores.Store].
func (s *Store) Usage(ctx context.Context, tenant string, since time.Time) (sum messages.Usage, err error) {
	err = s.db.Query(ctx, func(row Scanner) error {
		var day messages.Usage
		err := row.Scan(&day.Input, &day.Cached, &day.Output, &day.Reasoning, &day.Total)
		sum = sum.Plus(day)
		return err
	}, selectUsage, []byte(tenant), rules.Day(since.UnixMicro()))
	return sum, err
}

func (s *Store) find(ctx context.Context, id messages.SessionID) (session stored, err error) {
	err = s.db.Query(ctx, func(row Scanner) error { return row.Scan(&session.serial, &session.head) },
		selectHead, []byte(id.Tenant), []byte(id.ID))
	return session, err
}

// records returns exactly the records above after and up to last, or
// [stores.ErrNotFound] if the session is deleted meanwhile.
func (s *Store) records(ctx context.Context, id messages.SessionID, serial, after, last int64) ([]messages.Record, error) {
	if after == last {
		return nil, nil
	}
	records := make([]messages.Record, 0, min(last-after, 8*recordsPerQuery))
	var block []messages.Record
	next := after + 1
	collect := func(row Scanner) (err error) {
		var data []byte
		if err := row.Scan(&data); err != nil {
			return err
		}
		block, err = stores.DecodeRecords(block[:0], data)
		for _, record := range block {
			if record.Seq == next && next <= last {
				records = append(records, record)
				next++
			}
		}
		return err
	}
	for next <= last {
		until := min(last, next+recordsPerQuery)
		if err := s.db.Query(ctx, collect, selectBlocks, serial, next, until); err != nil {
			return nil, err
		}
		if next <= until {
			return nil, s.explainGap(ctx, id, serial, next)
		}
	}
	return records, nil
}

func (s *Store) explainGap(ctx context.Context, id messages.SessionID, serial, missing int64) error {
	switch now, err := s.find(ctx, id); {
	case err != nil:
		return err
	case now.serial != serial:
		return stores.ErrNotFound
	default:
		return fmt.Errorf("%w: record %d is missing", stores.ErrCorrupt, missing)
	}
}
