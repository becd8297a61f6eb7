package cluster

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/cluster/internal/relay"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
)

// network joins three real runtimes and routers by channels, so that a test can
// choose what is lost and take its time from synctest. Sessions are placed at home.
type network struct {
	home, front, spare *simulatedNode

	shared        *memory.Store
	view          atomic.Pointer[view]
	placed        atomic.Value
	carried, lost atomic.Int64 // frames

	mu    sync.Mutex
	nodes map[string]*simulatedNode
	loses func(from, to string) bool
}

// simulatedNode is a [runtime.Link] whose address is also its name.
type simulatedNode struct {
	*runtime.Runtime
	*router
	net   *network
	store *severableStore
	inbox chan []byte
	dead  atomic.Bool
}

func newNetwork(t *testing.T, agent runtime.Agent, options ...runtime.Option) *network {
	net := &network{shared: memory.New(), nodes: map[string]*simulatedNode{}}
	net.view.Store(&view{settled: true})
	net.placeAt("home")
	join := func(address string) *simulatedNode {
		node := &simulatedNode{net: net, store: &severableStore{Store: net.shared}, inbox: make(chan []byte, 1<<12)}
		node.router = &router{
			self: address, closed: make(chan struct{}), timing: timingFor(6 * time.Second), view: &net.view, strays: newStrays(30 * time.Second),
			place: func(messages.SessionID) string { return net.placed.Load().(string) }, lookUpLease: net.lookUpLease,
		}
		var err error
		node.Runtime, err = runtime.New(agent, append(options, quiet, runtime.WithLink(simulatedLink{node}))...)
		require.NoError(t, err)
		t.Cleanup(func() { _ = node.Close(t.Context()) })
		return node
	}
	net.home, net.front, net.spare = join("home"), join("front"), join("spare")
	return net
}

func (n *network) placeAt(address string) { n.placed.Store(address) }

func (n *network) lose(loses func(from, to string) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.loses = loses
}

func (n *network) carry(from, to string, frame []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.nodes[from].dead.Load() || n.nodes[to].dead.Load() || n.loses != nil && n.loses(from, to) {
		n.lost.Add(1)
		return
	}
	n.carried.Add(1)
	n.nodes[to].inbox <- frame
}

func (n *network) list(member Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(n.view.Load().members), func(other Member) bool { return other.Name == member.Name })
	n.view.Store(&view{members: append(others, member), settled: true})
}

func (n *network) lookUpLease(ctx context.Context, session messages.SessionID) (string, int64, error) {
	all, err := n.shared.List(ctx, stores.Query{Limit: 100})
	if i := slices.IndexFunc(all, func(info stores.Info) bool { return info.Session == session }); i >= 0 {
		return all[i].Owner, all[i].Seq, nil
	}
	return "", 0, err
}

func (n *simulatedNode) die() {
	n.dead.Store(true)
	n.store.cut.Store(true)
}

type simulatedLink struct{ *simulatedNode }

func (l simulatedLink) Store() stores.Store { return l.store }

func (l simulatedLink) Join(local *actors.System) error {
	l.local = local
	l.exchange = relay.New(relay.Config{
		Address: l.self, Local: local, Silence: l.timing.silence, Rest: redialPause, Reconnect: func(string) {},
		Send: func(to string, frame []byte) { l.net.carry(l.self, to, frame) },
	})
	go func() {
		for frame := range l.inbox {
			_ = l.exchange.Receive(frame)
		}
	}()
	l.net.list(Member{Name: local.Owner(), Address: l.self})
	l.net.mu.Lock()
	defer l.net.mu.Unlock()
	l.net.nodes[l.self] = l.simulatedNode
	return nil
}

func (l simulatedLink) Drain() {
	l.draining.Store(true)
	l.net.list(Member{Name: l.local.(*actors.System).Owner(), Address: l.self, Draining: true})
}

func (l simulatedLink) Close(ctx context.Context) error {
	l.close(ctx)
	l.exchange.Close()
	l.net.mu.Lock()
	defer l.net.mu.Unlock()
	l.dead.Store(true)
	close(l.inbox)
	return nil
}

// severableStore is one node's connection to the shared store.
type severableStore struct {
	stores.Store
	cut      atomic.Bool
	acquires atomic.Int64
}

var errSevered = errors.New("no route to the store")

func (s *severableStore) Acquire(ctx context.Context, lease stores.Lease) (stores.Journal, error) {
	if s.acquires.Add(1); s.cut.Load() {
		return stores.Journal{}, errSevered
	}
	return s.Store.Acquire(ctx, lease)
}

func (s *severableStore) Append(ctx context.Context, batch stores.Batch) error {
	return s.unlessCut(func() error { return s.Store.Append(ctx, batch) })
}

func (s *severableStore) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	return s.unlessCut(func() error { return s.Store.Renew(ctx, owner, ttl) })
}

func (s *severableStore) Release(ctx context.Context, leases []stores.Lease) error {
	return s.unlessCut(func() error { return s.Store.Release(ctx, leases) })
}

func (s *severableStore) unlessCut(operation func() error) error {
	if s.cut.Load() {
		return errSevered
	}
	return operation()
}

// screen shows events as a user interface would, and notes what would look wrong.
type screen struct {
	cursors          []int64
	draft, lastDraft string // the deltas so far, and those that the last reply replaced
	resets           int
	reply            runtime.Reply
	faults           []string
}

func (s *screen) show(event messages.Event) {
	if event.Seq != 0 {
		if len(s.cursors) > 0 && event.Seq <= s.cursors[len(s.cursors)-1] {
			s.faults = append(s.faults, fmt.Sprintf("event %d came after %v", event.Seq, s.cursors))
		}
		s.cursors = append(s.cursors, event.Seq)
	}
	switch event.Type {
	case messages.EventTextDelta:
		s.draft += event.Text
	case messages.EventReset:
		s.draft, s.resets = "", s.resets+1
	case messages.EventModelReplied:
		if text := event.Message.Text(); s.draft != text[:min(len(s.draft), len(text))] {
			s.faults = append(s.faults, fmt.Sprintf("the deltas were %q, and the reply %q", s.draft, text))
		}
		s.draft, s.lastDraft = "", s.draft
	}
	if event.Reply != nil {
		s.reply = *event.Reply
	}
}

func (s *screen) watch(t *testing.T, events iter.Seq2[messages.Event, error]) {
	for event, err := range events {
		assert.NoError(t, err)
		s.show(event)
	}
	assert.Empty(t, s.faults)
}

func history(t *testing.T, session runtime.Session) []messages.Message {
	t.Helper()
	list, err := session.History(t.Context())
	require.NoError(t, err)
	return list
}
