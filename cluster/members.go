package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/agentruntime/agent-runtime/messages"
)

// Member is a node, as the others see it.
type Member struct {
	// Name is the one under which it holds sessions. It is new after a restart.
	Name    string `json:"name"`
	Address string `json:"address"`
	// Draining is set once it has begun to close, and takes no more sessions.
	Draining bool `json:"draining"`
}

// view is what a node knows since its last heartbeat. It is never changed.
type view struct {
	members []Member
	// outage is set while the database has long been out of reach.
	outage error
	// settled is unset during an outage and for a moment after it, when the other
	// nodes look dead only because they have yet to renew their rows and leases.
	settled bool
}

func (v *view) find(matches func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(v.members, matches); i >= 0 {
		return v.members[i], true
	}
	return Member{}, false
}

// membership is Proto.Actor's ClusterProvider, on a table of heartbeats.
type membership struct {
	table     nodeTable
	timing    timing
	logger    *slog.Logger
	placement *placement
	view      atomic.Pointer[view]

	stop    context.CancelFunc
	beating sync.WaitGroup

	mu                 sync.Mutex // one heartbeat at a time
	cluster            *protocluster.Cluster
	self               Member
	topology           map[string]*protocluster.Member // by name
	lastBeat, resumeAt time.Time
	failing, contested bool
}

// StartMember lists this node, and keeps it listed until Shutdown.
func (m *membership) StartMember(cluster *protocluster.Cluster) error {
	m.cluster, m.self.Address = cluster, cluster.ActorSystem.Address()
	ctx, stop := context.WithCancel(context.Background())
	if err := m.beat(ctx); err != nil {
		stop()
		return err
	}
	m.stop = stop
	m.beating.Go(func() {
		for sleep(ctx, m.timing.beat) {
			_ = m.beat(ctx) // it logs
		}
	})
	return nil
}

// StartClient fails, because every node serves sessions.
func (*membership) StartClient(*protocluster.Cluster) error { return errors.ErrUnsupported }

// Shutdown takes this node off the list. If that fails, its row soon expires.
func (m *membership) Shutdown(bool) error {
	m.stop()
	m.beating.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	return m.table.remove(ctx, m.self)
}

// drain tells the others without delay.
func (m *membership) drain() {
	m.mu.Lock()
	m.self.Draining = true
	m.publish(m.view.Load().members)
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = m.beat(ctx)
}

func (m *membership) beat(ctx context.Context) error {
	m.mu.Lock()
	self := m.self
	m.mu.Unlock()
	timed, cancel := context.WithTimeout(ctx, m.timing.lapse)
	defer cancel()
	members, err := m.table.beat(timed, self, m.timing.silence)

	m.mu.Lock()
	defer m.mu.Unlock()
	first := m.lastBeat.IsZero()
	switch {
	case err == nil:
		m.renewed(members, first)
	case !first && ctx.Err() == nil:
		m.failed(err)
	}
	return err
}

func (m *membership) failed(err error) {
	if !m.failing {
		m.logger.Warn("the cluster's heartbeat failed, and will be tried again", "error", err)
	}
	m.failing = true
	next := view{members: m.view.Load().members}
	if time.Since(m.lastBeat) >= m.timing.lapse {
		next.outage = messages.Errorf(messages.CodeStore, "PostgreSQL cannot be reached, so this node takes no requests: %v", err)
	}
	m.view.Store(&next)
}

func (m *membership) renewed(members []Member, first bool) {
	now := time.Now()
	if !first && now.Sub(m.lastBeat) >= m.timing.lapse {
		m.resumeAt = now.Add(m.timing.settle)
	}
	if m.failing {
		m.logger.Info("the cluster's heartbeat works again")
	}
	m.lastBeat, m.failing = now, false
	rival := slices.ContainsFunc(members, func(other Member) bool { return other.Address == m.self.Address && other.Name != m.self.Name })
	if rival && !first && !m.contested {
		m.contested = true
		m.logger.Error("another node advertises this node's address; each needs its own", "address", m.self.Address)
	}
	if now.Before(m.resumeAt) {
		members = m.view.Load().members
	}
	m.publish(members)
}

func (m *membership) publish(listed []Member) {
	members := slices.DeleteFunc(slices.Clone(listed), func(other Member) bool { return other.Address == m.self.Address })
	members = append(members, m.self)
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Address, b.Address) })
	if before := m.view.Load(); before == nil || !slices.Equal(before.members, members) {
		m.placement.update(members)
		m.updateTopology(members)
		m.logger.Info("the cluster's members changed", "members", members)
	}
	m.view.Store(&view{members: members, settled: !time.Now().Before(m.resumeAt)})
}

// updateTopology has Proto.Actor close its connections to the nodes that are gone.
// It blocks their ids for good, so a node that comes back gets a new one.
func (m *membership) updateTopology(members []Member) {
	next := make(map[string]*protocluster.Member, len(members))
	var list protocluster.Members
	for _, member := range members {
		known := m.topology[member.Name]
		if known == nil {
			_, port, _ := splitAddress(member.Address)
			host := member.Address[:max(strings.LastIndex(member.Address, ":"), 0)]
			known = &protocluster.Member{Id: rand.Text(), Host: host, Port: int32(port)}
		}
		next[member.Name], list = known, append(list, known)
	}
	m.topology = next
	m.cluster.MemberList.UpdateClusterTopology(list)
}
