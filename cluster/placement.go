package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/agentruntime/agent-runtime/messages"
)

const sessionKind = "session"

func identityOf(session messages.SessionID) string { return session.Tenant + "\x00" + session.ID }

// placement is Proto.Actor's IdentityLookup. It answers with the gateway of the
// node that a session's name hashes to, and that node's directory starts the
// session. So unlike disthash it has no round trip to wait for when a node is
// dead, and no grains to stop when one joins.
type placement struct{ current atomic.Pointer[ring] }

type ring struct {
	rendezvous *protocluster.Rendezvous
	gateways   map[string]*actor.PID // by the stand-in's address
}

// update places sessions on the members that are not draining.
func (p *placement) update(members []Member) {
	next := &ring{rendezvous: protocluster.NewRendezvous(), gateways: map[string]*actor.PID{}}
	var standIns protocluster.Members
	for _, member := range members {
		if member.Draining {
			continue
		}
		// Proto.Actor's hash gives one of three nodes half of all sessions when their
		// addresses differ only at the end, so it gets digests of them.
		digest := sha256.Sum256([]byte(member.Address))
		standIn := &protocluster.Member{Id: member.Address, Host: hex.EncodeToString(digest[:8]), Kinds: []string{sessionKind}}
		standIns = append(standIns, standIn)
		next.gateways[standIn.Address()] = actor.NewPID(member.Address, gatewayName)
	}
	next.rendezvous.UpdateMembers(standIns)
	p.current.Store(next)
}

// Get returns nil if no node takes sessions.
func (p *placement) Get(identity *protocluster.ClusterIdentity) *actor.PID {
	current := p.current.Load()
	return current.gateways[current.rendezvous.GetByClusterIdentity(identity)]
}

// The lookup keeps nothing for an identity, so the rest of the interface has no work.

func (*placement) RemovePid(*protocluster.ClusterIdentity, *actor.PID) {}
func (*placement) Setup(*protocluster.Cluster, []string, bool)         {}
func (*placement) Shutdown()                                           {}
