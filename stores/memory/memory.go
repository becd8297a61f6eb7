// Package memory keeps journals in the process, as the Go values themselves.
// They end with the process. It never drops a session: past its limit it
// refuses writes.
package memory

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
)

// DefaultLimit is the size limit of a store, in bytes, without [WithLimit].
const DefaultLimit int64 = 2 << 30

// Store is a [stores.Store] in memory. No method waits for I/O, so none looks
// at its context.
type Store struct {
	limit int64

	mu      sync.Mutex
	size    int64
	tenants map[string]*tenant
	owners  map[string]*owner // those that are alive or hold a session
	nobody  *owner            // the holder of free sessions
	index   index
}

var _ stores.Store = (*Store)(nil)

type tenant struct {
	name     string
	sessions map[string]*session
	usage    map[int64]messages.Usage // by day
}

// Option configures a [Store].
type Option func(*Store)

// WithLimit sets the most bytes that the store holds, as [messages.Record.Size]
// counts them. Past it, Append fails with [stores.ErrFull].
func WithLimit(bytes int64) Option { return func(s *Store) { s.limit = bytes } }

// New returns an empty store. It needs no closing.
func New(opts ...Option) *Store {
	s := &Store{
		limit:   DefaultLimit,
		tenants: map[string]*tenant{},
		owners:  map[string]*owner{},
		nobody:  newOwner(""),
		index:   newIndex(),
	}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

// Append implements [stores.Store].
func (s *Store) Append(_ context.Context, batch stores.Batch) error {
	var size int64
	for i := range batch.Records {
		size += int64(batch.Records[i].Size())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.heldBy(batch.Lease)
	if held == nil {
		return stores.ErrFenced
	}
	if err := rules.Continues(&batch, held.head()); err != nil {
		return err
	}
	if size > s.limit-s.size {
		return fmt.Errorf("%w: its limit is %d bytes; delete sessions, raise memory.WithLimit or use a store on disk",
			stores.ErrFull, s.limit)
	}
	if batch.Checkpoint != nil {
		held.checkpoint = batch.Checkpoint
	}
	if len(batch.Records) == 0 {
		return nil
	}
	s.index.displace(held)
	s.size += size
	held.add(batch.Records, size)
	held.parent = batch.Parent
	held.setStatus(batch.Status)
	if batch.Usage != (messages.Usage{}) {
		usage, day := held.tenant.usage, rules.Day(held.updated())
		usage[day] = usage[day].Plus(batch.Usage)
	}
	return nil
}

// Delete implements [stores.Store].
func (s *Store) Delete(_ context.Context, lease stores.Lease) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.heldBy(lease)
	if held == nil {
		return stores.ErrFenced
	}
	s.remove(held)
	return nil
}

// Load implements [stores.Store].
func (s *Store) Load(_ context.Context, id messages.SessionID) (stores.Journal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.find(id)
	if found.head() == 0 {
		return stores.Journal{}, stores.ErrNotFound
	}
	return found.journal(), nil
}

// Read implements [stores.Store].
func (s *Store) Read(_ context.Context, id messages.SessionID, after int64, limit int) ([]messages.Record, error) {
	if err := rules.Limit(limit); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(id).read(max(after, 0), limit), nil
}

// Heads implements [stores.Store].
func (s *Store) Heads(_ context.Context, ids []messages.SessionID) ([]int64, error) {
	heads := make([]int64, len(ids))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, id := range ids {
		heads[i] = s.find(id).head()
	}
	return heads, nil
}

// Usage implements [stores.Store].
func (s *Store) Usage(_ context.Context, name string, since time.Time) (sum messages.Usage, _ error) {
	first := rules.Day(since.UnixMicro())
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tenants[name]; t != nil {
		for day, usage := range t.usage {
			if day >= first {
				sum = sum.Plus(usage)
			}
		}
	}
	return sum, nil
}

// find returns nil for an unknown session.
func (s *Store) find(id messages.SessionID) *session {
	if t := s.tenants[id.Tenant]; t != nil {
		return t.sessions[id.ID]
	}
	return nil
}

func (s *Store) create(id messages.SessionID) *session {
	t := s.tenants[id.Tenant]
	if t == nil {
		t = &tenant{name: id.Tenant, sessions: map[string]*session{}, usage: map[int64]messages.Usage{}}
		s.tenants[id.Tenant] = t
	}
	created := &session{tenant: t, id: id.ID, holder: s.nobody}
	s.nobody.held++
	t.sessions[id.ID] = created
	return created
}

func (s *Store) remove(gone *session) {
	s.index.remove(gone)
	s.size -= gone.size
	s.letGo(gone)
	t := gone.tenant
	delete(t.sessions, gone.id)
	if len(t.sessions) == 0 && len(t.usage) == 0 {
		delete(s.tenants, t.name)
	}
}
