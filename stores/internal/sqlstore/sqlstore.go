// Package sqlstore is what the SQLite and PostgreSQL stores share: encoding,
// grouped commits and every read. Both databases have the same tables, and each
// supplies a [Database] and a [Commit].
//
// Names are bound as bytes, so that any text is kept and sorts alike in both.
package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
)

const (
	// recordsPerBlock bounds what a short Read decodes in vain.
	recordsPerBlock = 64
	// maxBatchBytes is well under the 1 GB that either database takes at once.
	maxBatchBytes = 512 << 20
)

// Database answers queries.
type Database interface {
	// Query calls row for each row of the result.
	Query(ctx context.Context, row func(Scanner) error, sql string, args ...any) error
	// Now is an SQL expression for the microseconds since the Unix epoch.
	Now() string
}

// Scanner copies the columns of a row.
type Scanner interface{ Scan(dest ...any) error }

// Kind says what a [Write] does. The PostgreSQL schema uses the same words.
type Kind string

// The kinds of write.
const (
	Acquire Kind = "acquire"
	Release Kind = "release"
	Append  Kind = "append"
	Delete  Kind = "delete"
	// Renew and Retire go ahead of the queue. Their Lease has only an Owner.
	Renew  Kind = "renew"
	Retire Kind = "retire"
)

// Write is one change, encoded, so it shares no slice with its caller.
type Write struct {
	Kind Kind
	stores.Lease
	// TTL is that of a Renew, in microseconds.
	TTL int64

	// An Append with Blocks applies if the session's last Seq is After, and then
	// sets the fields from Last to Usage. One without applies if that Seq is at
	// least After.
	After         int64
	Blocks        []Block
	Last, Updated int64
	Status        messages.Status
	Parent        string
	Usage         messages.Usage
	Checkpoint    []byte

	Outcome Outcome

	size      int
	abandoned <-chan struct{}
	done      chan error
}

// Block is encoded records, from the Seq First on.
type Block struct {
	First int64
	Data  []byte
}

// Outcome is what a write found.
type Outcome struct {
	// Held is set if the lease was the session's, or became so. Otherwise an
	// Acquire names the Holder.
	Held   bool
	Holder string
	// Head is the session's last Seq before the write.
	Head int64
	// Err is set if this write alone failed.
	Err error
}

// Store is a [stores.Store] but for Renew, Retire and Heads.
type Store struct {
	db      Database
	leases  *Queue
	appends []*Queue
}

// New returns a store that reads from db. Writes with Blocks are spread
// over appends, if there are any, and the rest go through leases. The queues
// need no order between them, since every append is fenced.
func New(db Database, leases *Queue, appends ...*Queue) *Store {
	return &Store{db, leases, appends}
}

// Acquire implements [stores.Store].
func (s *Store) Acquire(ctx context.Context, lease stores.Lease) (stores.Journal, error) {
	w := &Write{Kind: Acquire, Lease: lease}
	switch err := s.leases.Do(ctx, w); {
	case err != nil:
		return stores.Journal{}, err
	case !w.Outcome.Held:
		return stores.Journal{}, &stores.InUseError{Owner: w.Outcome.Holder}
	case w.Outcome.Head == 0:
		return stores.Journal{}, nil
	}
	journal, err := s.Load(ctx, lease.Session)
	if errors.Is(err, stores.ErrNotFound) {
		err = stores.ErrFenced // another owner has taken and deleted it since
	}
	return journal, err
}

// Release implements [stores.Store].
func (s *Store) Release(ctx context.Context, leases []stores.Lease) error {
	writes := make([]*Write, len(leases))
	for i, lease := range leases {
		writes[i] = &Write{Kind: Release, Lease: lease}
	}
	return s.leases.Do(ctx, writes...)
}

// Append implements [stores.Store].
func (s *Store) Append(ctx context.Context, batch stores.Batch) error {
	w, err := encode(&batch)
	if err != nil {
		return err
	}
	if err := s.fenced(ctx, w); err != nil {
		return err
	}
	return rules.Continues(&batch, w.Outcome.Head)
}

// Delete implements [stores.Store].
func (s *Store) Delete(ctx context.Context, lease stores.Lease) error {
	return s.fenced(ctx, &Write{Kind: Delete, Lease: lease})
}

func (s *Store) fenced(ctx context.Context, w *Write) error {
	err := s.queueFor(w).Do(ctx, w)
	if err == nil && !w.Outcome.Held {
		return stores.ErrFenced
	}
	return err
}

// queueFor fills one queue of appends before the next, since splitting a small
// group would only double the cost of committing it.
func (s *Store) queueFor(w *Write) *Queue {
	if len(w.Blocks) == 0 || len(s.appends) == 0 {
		return s.leases
	}
	const worthSplitting = 256
	return slices.MinFunc(s.appends, func(a, b *Queue) int {
		return cmp.Compare(a.load.Load()/worthSplitting, b.load.Load()/worthSplitting)
	})
}

func encode(batch *stores.Batch) (w *Write, err error) {
	w = &Write{Kind: Append, Lease: batch.Lease}
	if batch.Checkpoint != nil {
		if w.Checkpoint, err = stores.EncodeCheckpoint(batch.Checkpoint); err != nil {
			return nil, err
		}
		w.After, w.size = batch.Checkpoint.Seq, len(w.Checkpoint)
	}
	if n := len(batch.Records); n > 0 {
		w.After, w.Last, w.Updated = batch.Records[0].Seq-1, batch.Records[n-1].Seq, batch.Records[n-1].At
		w.Status, w.Parent, w.Usage = batch.Status, batch.Parent, batch.Usage
	}
	if err := rules.Continues(batch, w.After); err != nil {
		return nil, err
	}
	for records := range slices.Chunk(batch.Records, recordsPerBlock) {
		data, err := stores.EncodeRecords(records)
		if err != nil {
			return nil, err
		}
		w.Blocks = append(w.Blocks, Block{records[0].Seq, data})
		w.size += len(data)
	}
	if w.size > maxBatchBytes {
		return nil, messages.Errorf(messages.CodeTooLarge, "a batch may take %d bytes, got %d", maxBatchBytes, w.size)
	}
	return w, nil
}

// CheckVersion refuses tables whose version is above the one that a store knows.
func CheckVersion(found, known int) error {
	if found > known {
		return fmt.Errorf("%w: its tables have version %d, and this release reads up to %d", stores.ErrNewerFormat, found, known)
	}
	return nil
}
