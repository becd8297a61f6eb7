package storetest

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

// listed is what List should know of a session.
type listed struct {
	stores.Info
	parent string
}

var statuses = []messages.Status{messages.StatusIdle, messages.StatusRunning, messages.StatusAwaitingApproval}

func listPagesInOrder(s suite) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	s.renew("live")
	s.renew("also live")
	model := map[messages.SessionID]listed{}
	for range 2 { // the second round moves sessions that have been listed
		for range 60 {
			id := messages.SessionID{Tenant: pick("", "a", "B"), ID: pick("x", "Y", "é") + strconv.Itoa(random.IntN(8))}
			lease := stores.Lease{Session: id, Owner: pick("live", "also live", "dead", "also dead")}
			s.release(stores.Lease{Session: id, Owner: model[id].Owner})
			s.acquire(lease)
			batch := fixture.Said(lease, model[id].Seq, 1, "text")
			batch.Records[0].At = fixture.At + random.Int64N(4) // many ties, and time may run backwards
			batch.Status, batch.Parent = statuses[random.IntN(len(statuses))], pick("", "", "", "parent")
			s.append(batch)

			info := stores.Info{Session: id, Status: batch.Status, Updated: batch.Records[0].Time(), Seq: model[id].Seq + 1}
			if random.IntN(4) == 0 {
				s.release(lease)
			} else if lease.Owner == "live" || lease.Owner == "also live" {
				info.Owner = lease.Owner
			}
			model[id] = listed{info, batch.Parent}
		}
		for _, query := range []stores.Query{{}, {Tenant: "a"}, {Tenant: "none"}, {AllTenants: true, Tenant: "a"}, {AllTenants: true, Parent: "parent"}} {
			for _, query.Status = range append([]messages.Status{""}, statuses...) {
				for _, query.Unowned = range []bool{false, true} {
					query.Limit = 1 + random.IntN(6)
					s.Equal(matching(model, query), s.pages(query), "%+v", query)
				}
			}
		}
	}
}

func matching(model map[messages.SessionID]listed, query stores.Query) (infos []stores.Info) {
	for session := range maps.Values(model) {
		if (query.AllTenants || session.Session.Tenant == query.Tenant) && session.parent == query.Parent &&
			(query.Status == "" || session.Status == query.Status) && (!query.Unowned || session.Owner == "") {
			infos = append(infos, session.Info)
		}
	}
	slices.SortFunc(infos, func(a, b stores.Info) int {
		return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(b.Session.Tenant, a.Session.Tenant), cmp.Compare(b.Session.ID, a.Session.ID))
	})
	return infos
}

// pages reads until a page is short, which only the last may be.
func (s suite) pages(query stores.Query) (all []stores.Info) {
	for {
		page := s.list(query)
		s.LessOrEqual(len(page), query.Limit)
		for _, info := range page {
			info.Updated = info.Updated.UTC()
			s.NotContains(all, info)
			all = append(all, info)
		}
		if len(page) < query.Limit {
			return all
		}
		query.After = &page[len(page)-1]
	}
}

func listStartsAtCutoff(s suite) {
	for n := 1; n <= 3; n++ {
		s.start(stores.Lease{Session: messages.SessionID{Tenant: "t", ID: strconv.Itoa(n)}, Owner: "a"}, n)
	}
	cutoff := &stores.Info{Updated: time.UnixMicro(fixture.At + 2)}
	for _, query := range []stores.Query{{AllTenants: true}, {Tenant: "t"}} {
		query.After, query.Limit = cutoff, 10
		page := s.list(query)
		s.Len(page, 1)
		s.Equal("1", page[0].Session.ID)
	}
	_, err := s.store.List(s.t.Context(), stores.Query{})
	s.Error(err, "a limit of 0")
}
