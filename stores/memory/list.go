package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/btree"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
)

// index orders the sessions that have records. Each is either in both trees or
// waiting. Only List moves sessions into the trees, so a store that is never
// listed never pays for them.
type index struct {
	all, byTenant *btree.BTreeG[*session]
	waiting       []*session
}

func newIndex() index {
	const degree = 32
	return index{
		all: btree.NewG(degree, func(a, b *session) bool {
			return cmp.Or(strings.Compare(a.parent, b.parent), a.position().Compare(b.position())) < 0
		}),
		byTenant: btree.NewG(degree, func(a, b *session) bool {
			return cmp.Or(strings.Compare(a.parent, b.parent), strings.Compare(a.tenant.name, b.tenant.name),
				a.position().Compare(b.position())) < 0
		}),
	}
}

// displace must precede any change to a session's place in the order.
func (x *index) displace(s *session) {
	if s.waiting == 0 {
		x.remove(s)
		x.waiting = append(x.waiting, s)
		s.waiting = len(x.waiting)
	}
}

func (x *index) remove(s *session) {
	switch {
	case s.waiting > 0:
		end := len(x.waiting) - 1
		last := x.waiting[end]
		x.waiting[s.waiting-1], last.waiting = last, s.waiting
		x.waiting, s.waiting = slices.Delete(x.waiting, end, end+1), 0
	case s.head() > 0:
		x.all.Delete(s)
		x.byTenant.Delete(s)
	}
}

// settle moves at most n waiting sessions into the trees.
func (x *index) settle(n int) {
	for range min(n, len(x.waiting)) {
		s := x.waiting[len(x.waiting)-1]
		x.remove(s)
		x.all.ReplaceOrInsert(s)
		x.byTenant.ReplaceOrInsert(s)
	}
}

// List implements [stores.Store].
func (s *Store) List(_ context.Context, query stores.Query) ([]stores.Info, error) {
	if err := rules.Limit(query.Limit); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	search := s.searchIndex
	if query.Status == messages.StatusRunning {
		search = s.searchRunning
	}
	var page []stores.Info
	for _, found := range search(query, rules.Start(query)) {
		at := found.position()
		info := stores.Info{Session: at.SessionID, Status: found.status, Updated: time.UnixMicro(at.Updated).UTC(), Seq: found.head()}
		if found.holder.alive() {
			info.Owner = found.holder.name
		}
		page = append(page, info)
	}
	return page, nil
}

func (s *Store) searchIndex(query stores.Query, start rules.Position) (page []*session) {
	// A long backlog is settled in steps, with appends let in between.
	const step = 256
	for range len(s.index.waiting) / step {
		s.index.settle(step)
		s.mu.Unlock()
		s.mu.Lock()
	}
	s.index.settle(len(s.index.waiting))

	tree := s.index.byTenant
	if query.AllTenants {
		tree = s.index.all
	}
	pivot := &session{tenant: &tenant{name: start.Tenant}, id: start.ID, parent: query.Parent, entries: []entry{{at: start.Updated}}}
	tree.DescendLessOrEqual(pivot, func(next *session) bool {
		if !next.inScope(query) {
			return false
		}
		if next.position() != start && (query.Status == "" || next.status == query.Status) && (!query.Unowned || !next.holder.alive()) {
			page = append(page, next)
		}
		return len(page) < query.Limit
	})
	return page
}

// searchRunning keeps off the trees, since a runtime asks for it every second.
func (s *Store) searchRunning(query stores.Query, start rules.Position) (page []*session) {
	var last *session // of the best full page so far
	trim := func() {
		slices.SortFunc(page, func(a, b *session) int { return b.position().Compare(a.position()) })
		if len(page) >= query.Limit {
			page, last = page[:query.Limit], page[query.Limit-1]
		}
	}
	for _, holder := range append(slices.Collect(maps.Values(s.owners)), s.nobody) {
		if query.Unowned && holder.alive() {
			continue
		}
		for next := range holder.running {
			if at := next.position(); next.inScope(query) && at.Compare(start) < 0 && (last == nil || at.Compare(last.position()) > 0) {
				if page = append(page, next); len(page)/2 >= query.Limit {
					trim()
				}
			}
		}
	}
	trim()
	return page
}

func (s *session) inScope(query stores.Query) bool {
	return s.parent == query.Parent && (query.AllTenants || s.tenant.name == query.Tenant)
}
