package memory

import (
	"context"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

type owner struct {
	name    string
	expires time.Time
	held    int
	// running lets a search for abandoned turns skip live owners' sessions.
	running map[*session]struct{}
}

func newOwner(name string) *owner { return &owner{name: name, running: map[*session]struct{}{}} }

func (o *owner) alive() bool { return !o.expires.IsZero() && time.Until(o.expires) > 0 }

// Renew implements [stores.Store].
func (s *Store) Renew(_ context.Context, name string, ttl time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owner(name).expires = time.Now().Add(ttl)
	for _, o := range s.owners {
		s.forgetIfUnused(o)
	}
	return nil
}

// Retire implements [stores.Store].
func (s *Store) Retire(_ context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o := s.owners[name]; o != nil {
		o.expires = time.Time{}
		s.forgetIfUnused(o)
	}
	return nil
}

// Acquire implements [stores.Store].
func (s *Store) Acquire(_ context.Context, lease stores.Lease) (stores.Journal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.find(lease.Session)
	if found == nil {
		found = s.create(lease.Session)
	}
	holder := found.holder
	same := holder != s.nobody && holder.name == lease.Owner
	if same && found.fence > lease.Fence || !same && holder.alive() {
		return stores.Journal{}, &stores.InUseError{Owner: holder.name}
	}
	if !same {
		s.handOver(found, s.owner(lease.Owner))
	}
	found.fence = lease.Fence
	return found.journal(), nil
}

// Release implements [stores.Store].
func (s *Store) Release(_ context.Context, leases []stores.Lease) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lease := range leases {
		switch held := s.heldBy(lease); {
		case held == nil:
		case held.head() == 0:
			s.remove(held)
		default:
			s.handOver(held, s.nobody)
		}
	}
	return nil
}

// heldBy returns the lease's session, or nil if the lease is not its current one.
func (s *Store) heldBy(lease stores.Lease) *session {
	found := s.find(lease.Session)
	if found == nil || found.holder == s.nobody || found.fence != lease.Fence || found.holder.name != lease.Owner {
		return nil
	}
	return found
}

func (s *Store) owner(name string) *owner {
	o := s.owners[name]
	if o == nil {
		o = newOwner(name)
		s.owners[name] = o
	}
	return o
}

func (s *Store) handOver(moved *session, to *owner) {
	s.letGo(moved)
	moved.holder = to
	to.held++
	if moved.status == messages.StatusRunning {
		to.running[moved] = struct{}{}
	}
}

func (s *Store) letGo(moved *session) {
	delete(moved.holder.running, moved)
	moved.holder.held--
	if moved.holder != s.nobody {
		s.forgetIfUnused(moved.holder)
	}
}

func (s *Store) forgetIfUnused(o *owner) {
	if o.held == 0 && !o.alive() {
		delete(s.owners, o.name)
	}
}
