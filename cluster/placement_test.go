package cluster

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/messages"
)

func placeOn(addresses ...string) func(messages.SessionID) string {
	var members []Member
	for _, address := range addresses {
		members = append(members, Member{Address: address})
	}
	p := new(placement)
	p.update(members)
	return p.addressOf
}

func (p *placement) addressOf(session messages.SessionID) string {
	return p.Get(protocluster.NewClusterIdentity(identityOf(session), sessionKind)).GetAddress()
}

func numbered(format string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf(format, i+1))
	}
	return names
}

func TestSessionsSpreadEvenly(t *testing.T) {
	ids := numbered("customer-%d", 100_000)
	for _, addresses := range [][]string{numbered("127.0.0.1:740%d", 3), numbered("10.0.0.%d:7400", 10)} {
		place, counts := placeOn(addresses...), map[string]int{}
		for _, id := range ids {
			counts[place(messages.SessionID{ID: id})]++
		}
		loads := slices.Sorted(maps.Values(counts))
		t.Logf("%d nodes: from %d to %d sessions each", len(addresses), loads[0], loads[len(loads)-1])
		for _, address := range addresses {
			assert.InEpsilon(t, len(ids)/len(addresses), counts[address], 0.04)
		}
	}
}

func TestJoiningNodeMovesOnlyItsOwnShare(t *testing.T) {
	addresses := numbered("10.0.0.%d:7400", 4)
	before, after := placeOn(addresses[:3]...), placeOn(addresses...)
	moved := 0
	for _, id := range numbered("%d", 10_000) {
		if session := (messages.SessionID{ID: id}); before(session) != after(session) {
			assert.Equal(t, addresses[3], after(session))
			moved++
		}
	}
	assert.InEpsilon(t, 2500, moved, 0.1)
}
