// Package sqlite keeps journals in one SQLite file, which several processes on
// one machine may share. A write is on disk before it is acknowledged, and the
// writes of many sessions share each flush.
package sqlite

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/sqlstore"
)

// Store is a [stores.Store] in a SQLite file.
type Store struct {
	*shared
	db    *database
	queue *sqlstore.Queue
}

// shared keeps the embedded field out of the API.
type shared = sqlstore.Store

var _ stores.Store = (*Store)(nil)

// Open opens the store at path, which is a file's name and never a URI. A new
// file, and any folder made for it, is readable by its user only.
//
// It refuses another program's database, and fails with
// [stores.ErrNewerFormat] on a later release's. Neither is changed.
func Open(ctx context.Context, path string) (*Store, error) {
	db, err := openDatabase(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open the SQLite store %q: %w", path, err)
	}
	queue := sqlstore.NewQueue(db.commit)
	return &Store{sqlstore.New(db, queue), db, queue}, nil
}

// Close fails the writes that still wait and closes the file. Close the
// runtime first. A second call does nothing.
func (s *Store) Close() error {
	s.queue.Close()
	return errors.Join(s.db.readers.Close(), s.db.writer.Close())
}

// Renew implements [stores.Store]. It goes ahead of the writes that wait.
func (s *Store) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	return s.queue.Do(ctx, &sqlstore.Write{Kind: sqlstore.Renew, Lease: stores.Lease{Owner: owner}, TTL: ttl.Microseconds()})
}

// Retire implements [stores.Store].
func (s *Store) Retire(ctx context.Context, owner string) error {
	return s.queue.Do(ctx, &sqlstore.Write{Kind: sqlstore.Retire, Lease: stores.Lease{Owner: owner}})
}

// Heads implements [stores.Store].
func (s *Store) Heads(ctx context.Context, sessions []messages.SessionID) ([]int64, error) {
	names := make([][2]string, len(sessions))
	for i, session := range sessions {
		names[i] = [2]string{hex.EncodeToString([]byte(session.Tenant)), hex.EncodeToString([]byte(session.ID))}
	}
	list, err := json.Marshal(names)
	if err != nil {
		return nil, err
	}
	heads := make([]int64, len(sessions))
	err = s.db.Query(ctx, func(row sqlstore.Scanner) error {
		var i, head int64
		err := row.Scan(&i, &head)
		heads[i] = head
		return err
	}, `SELECT wanted.key, s.seq FROM json_each($1) wanted CROSS JOIN agent_runtime_sessions s
		WHERE s.tenant = unhex(wanted.value ->> 0) AND s.id = unhex(wanted.value ->> 1)`, string(list))
	return heads, err
}
