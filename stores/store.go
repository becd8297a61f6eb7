// Package stores is the contract between the runtime and the place where
// journals are kept. Each implementation is a subpackage, and storetest checks
// one against the contract.
//
// Several runtimes may share a store. Each is an owner, alive for as long as
// it keeps calling Renew. A session has one [Lease] at a time, and only that
// lease can write to it. Reading needs no lease.
package stores

import (
	"context"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

// Store keeps journals. Its methods are called from many goroutines at once.
// Records and checkpoints that pass through it are shared and never changed,
// but the slice in a [Batch] is reused once Append has returned.
type Store interface {
	// Renew keeps owner alive for ttl from now, by the store's clock.
	Renew(ctx context.Context, owner string, ttl time.Duration) error
	// Retire ends owner's life at once, which frees all of its sessions. The
	// leases of an owner that is not alive work until others replace them.
	Retire(ctx context.Context, owner string) error

	// Acquire makes lease the session's only one, and returns the journal as Load
	// would, or an empty one for a new session. It fails with an [*InUseError] if
	// another owner holds the session and is alive, or the same owner holds it
	// with a higher fence. With [ErrCorrupt] the lease is taken all the same, so
	// that the session can be deleted. After any other error it may have been,
	// so the caller releases it.
	Acquire(ctx context.Context, lease Lease) (Journal, error)
	// Release frees each session that its lease still holds. A session without
	// records leaves no trace.
	Release(ctx context.Context, leases []Lease) error
	// Append stores all of the batch durably, or none of it. It fails with
	// [ErrFenced] unless the lease is the session's current one. An empty batch
	// only makes that check. It refuses a gap or a repeat in Seq. If ctx ends or
	// the connection breaks, the batch may still be stored.
	Append(ctx context.Context, batch Batch) error
	// Delete removes the session and its lease for good, or fails with [ErrFenced].
	// The tenant's usage stays.
	Delete(ctx context.Context, lease Lease) error

	// Load returns the latest checkpoint and the records after it, or
	// [ErrNotFound] if the session has no records.
	Load(ctx context.Context, session messages.SessionID) (Journal, error)
	// Read returns the records whose Seq is above after, in order: at most limit,
	// which must be positive, and at least one if there is any. An unknown session
	// has none.
	Read(ctx context.Context, session messages.SessionID, after int64, limit int) ([]messages.Record, error)
	// Heads returns the last Seq of each session, or 0 where there is none.
	Heads(ctx context.Context, sessions []messages.SessionID) ([]int64, error)
	// List returns a page of the sessions that have records and match the query.
	List(ctx context.Context, query Query) ([]Info, error)
	// Usage sums what a tenant was charged from the start of since's day, in UTC.
	Usage(ctx context.Context, tenant string, since time.Time) (messages.Usage, error)
}

// Lease is one owner's hold on one session.
type Lease struct {
	Session messages.SessionID
	Owner   string
	// Fence is chosen by the owner, higher for each lease than for the last.
	Fence int64
}

// Journal is what it takes to rebuild a session.
type Journal struct {
	// Checkpoint is nil if Records starts at the beginning.
	Checkpoint *messages.Checkpoint
	Records    []messages.Record
}

// Batch is one atomic write to a session.
type Batch struct {
	Lease Lease
	// Records continue the journal without a gap.
	Records []messages.Record
	// Checkpoint, if set, replaces the earlier one. Its Seq is at most that of the
	// last record. The records that it covers stay readable.
	Checkpoint *messages.Checkpoint
	// Status and Parent are for List, as they stand after the records.
	Status messages.Status
	Parent string
	// Usage is charged to the tenant, on the day of the last record.
	Usage messages.Usage
}

// Info describes a stored session.
type Info struct {
	Session messages.SessionID
	Status  messages.Status
	// Updated is the time of the last record, and Seq its number.
	Updated time.Time
	Seq     int64
	// Owner is the live owner that holds the session, if any.
	Owner string
}

// Query selects sessions. They come most recently updated first, and ties in
// descending order of tenant and then id, compared as bytes.
type Query struct {
	// Tenant is ignored if AllTenants is set.
	Tenant     string
	AllTenants bool
	// Parent must match exactly, so the zero value selects top-level sessions.
	Parent string
	// Status, if set, must match.
	Status messages.Status
	// Unowned selects sessions that no live owner holds.
	Unowned bool
	// After, if set, continues past that entry, by its Updated and Session.
	After *Info
	// Limit is the most entries to return. It must be positive.
	Limit int
}
