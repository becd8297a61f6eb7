package cluster

import (
	"crypto/sha512"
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
		standIn := &protocluster.Member{Id: member.Address, Host: scramble(member.Address), Kinds: []string{sessionKind}}
		standIns = append(standIns, standIn)
		next.gateways[standIn.Address()] = actor.NewPID(member.Address, gatewayName)
	}
	next.rendezvous.UpdateMembers(standIns)
	p.current.Store(next)
}

// scramble makes up for Proto.Actor's weak hash, FNV. That gives one of three nodes
// half of all sessions if their addresses differ only at the end, and is still
// uneven among addresses of one length.
func scramble(address string) string {
	digest := sha512.Sum512([]byte(address))
	return string(digest[:8+digest[63]%56])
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
