// Package cluster spreads a runtime's sessions over many processes, with
// PostgreSQL as the only other part. Any node takes any request.
//
//	store, err := postgres.Open(ctx, url)
//	...
//	node, err := cluster.New(store, cluster.Config{Listen: "10.0.0.5:7400", Secret: secret})
//	...
//	rt, err := runtime.New(agent, runtime.WithLink(node))
//
// Proto.Actor's cluster places sessions and carries messages, but only the
// store's lease says who owns a session. A command goes first to the node that
// placement names, and from there follows the lease. So a session that is at work
// stays where it is when nodes come and go, and a wrong guess costs only a hop.
//
// Every node must have the same agents and tools. Starting one silences gRPC's
// own logger for the whole process, as Proto.Actor does that.
package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/postgres"
)

// ErrUnreachable means that the node which holds the session did not answer in
// time. The request may have been carried out, and a turn may still be running.
var ErrUnreachable error = &messages.Error{Code: messages.CodeUnavailable, Message: "the session's node cannot be reached"}

// grace is how long a node waits for a courtesy, which nothing depends on.
const grace = time.Second

// timing follows from the runtime's LeaseTime. The figures are for its default, 6 s.
type timing struct {
	beat    time.Duration // between heartbeats: 0.5 s
	settle  time.Duration // for the others to renew after an outage: 2 s
	lapse   time.Duration // without a heartbeat is an outage: 3 s
	silence time.Duration // drops a node, before its leases can have run out: 4 s
	retry   time.Duration // is how long a command is tried without progress: 24 s
	drain   time.Duration // is that, while the session's node drains: 10 min
}

func timingFor(lease time.Duration) timing {
	return timing{beat: lease / 12, settle: lease / 3, lapse: lease / 2, silence: lease * 2 / 3, retry: 4 * lease, drain: 100 * lease}
}

// Node is one process's place in a cluster. Give it to one runtime with
// [runtime.WithLink], which joins the cluster, and leaves it on Close. Its methods
// other than Address and Members are that runtime's to call.
type Node struct {
	store     *postgres.Store
	addresses addresses
	tls       *tls.Config
	used      atomic.Bool

	// Set by Join.
	local     *actors.System
	timing    timing
	placement *placement
	members   *membership
	transport *transport
	router    *router
}

var _ runtime.Link = (*Node)(nil)

// New checks the config, and starts nothing. The nodes whose stores share a
// database and schema form a cluster. The runtime keeps its sessions in store,
// which the caller closes after the runtime.
func New(store *postgres.Store, config Config) (n *Node, err error) {
	if store == nil {
		return nil, invalid("want a PostgreSQL store, got nil")
	}
	n = &Node{store: store}
	if n.addresses, err = config.addresses(); err != nil {
		return nil, err
	}
	if n.tls, err = config.mutualTLS(); err != nil {
		return nil, err
	}
	return n, nil
}

// Address returns the address that the node advertises, once it has joined.
func (n *Node) Address() string {
	if n.router == nil {
		return ""
	}
	return n.router.self
}

// Members returns the live nodes in order of address, this one included, as of its
// last heartbeat. There are none before it has joined.
func (n *Node) Members() []Member {
	if n.router == nil {
		return nil
	}
	return slices.Clone(n.members.view.Load().members)
}

// Store implements [runtime.Link].
func (n *Node) Store() stores.Store { return n.store }

// Join implements [runtime.Link]. It fails if the address is taken, or if a live
// node and this one do not trust each other.
func (n *Node) Join(local *actors.System) (err error) {
	if n.used.Swap(true) {
		return invalid("a node serves one runtime; make another with New")
	}
	ctx, cancel := context.WithTimeout(context.Background(), local.Limits.StoreTimeout)
	defer cancel()
	table, err := openNodeTable(ctx, n.store.Pool())
	if err != nil {
		return journal.StoreError(err)
	}
	n.local, n.timing, n.placement = local, timingFor(local.Limits.LeaseTime), new(placement)
	n.members = &membership{table: table, timing: n.timing, logger: local.Logger, placement: n.placement, self: Member{Name: local.Owner()}}
	if err := n.start(ctx); err != nil {
		table.pool.Close()
		return err
	}
	return nil
}

func (n *Node) start(ctx context.Context) (err error) {
	if err := n.checkMembers(ctx); err != nil {
		return err
	}
	if n.transport, err = n.listen(); err != nil {
		return err
	}
	defer close(n.transport.joined)
	if err := n.members.StartMember(n.transport.Cluster); err != nil {
		n.transport.close(ctx)
		return journal.StoreError(err)
	}
	n.router = n.newRouter()
	return nil
}

// checkMembers keeps out a node with the wrong secret, which would otherwise hold
// sessions that no other node could reach.
func (n *Node) checkMembers(ctx context.Context) error {
	members, err := n.members.table.list(ctx)
	if err != nil {
		return journal.StoreError(err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var checks errgroup.Group
	for _, member := range members {
		checks.Go(func() error { return checkTrust(ctx, n.tls, member.Address) })
	}
	return checks.Wait()
}

// Do implements [runtime.Link].
func (n *Node) Do(ctx context.Context, command messages.Command, emit func(messages.Event) bool) (messages.Reply, error) {
	return n.router.Do(ctx, command, emit)
}

// Drain implements [runtime.Link].
func (n *Node) Drain() {
	n.router.draining.Store(true)
	n.members.drain()
}

// Close implements [runtime.Link].
func (n *Node) Close(ctx context.Context) (err error) {
	if cut := n.router.close(ctx); cut > 0 && ctx.Err() != nil {
		err = fmt.Errorf("stopped waiting for %d requests, whose turns go on at other nodes: %w", cut, ctx.Err())
	}
	if err := n.members.Shutdown(true); err != nil {
		n.local.Logger.Warn("this node could not be taken off the list, and will expire from it", "error", err)
	}
	n.members.table.pool.Close()
	n.transport.close(ctx)
	return err
}

// sleep reports whether the time has passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
