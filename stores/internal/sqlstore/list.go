package sqlstore

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
)

// selectHolders hops from one owner to the next in the index of active
// sessions, at a cost that does not depend on how many each holds.
const selectHolders = `
	WITH RECURSIVE holders(owner) AS (
		SELECT (SELECT owner FROM agent_runtime_sessions WHERE status <> 'idle' AND status = $1 ORDER BY owner LIMIT 1)
		UNION ALL
		SELECT (SELECT s.owner FROM agent_runtime_sessions s
			WHERE status <> 'idle' AND status = $1 AND s.owner > h.owner ORDER BY s.owner LIMIT 1)
		FROM holders h WHERE h.owner IS NOT NULL
	)
	SELECT owner FROM holders WHERE owner IS NOT NULL`

// List implements [stores.Store].
func (s *Store) List(ctx context.Context, query stores.Query) ([]stores.Info, error) {
	if err := rules.Limit(query.Limit); err != nil {
		return nil, err
	}
	if query.Status == "" || query.Status == messages.StatusIdle {
		return s.page(ctx, query, nil)
	}
	// Active sessions are indexed by owner, so a search for abandoned turns
	// never looks at those of live owners.
	holders, err := s.holders(ctx, query)
	if err != nil {
		return nil, err
	}
	var merged []stores.Info
	seen := map[messages.SessionID]bool{} // a session may change hands between two queries
	for _, holder := range holders {
		page, err := s.page(ctx, query, &holder)
		if err != nil {
			return nil, err
		}
		for _, info := range page {
			if !seen[info.Session] {
				seen[info.Session], merged = true, append(merged, info)
			}
		}
	}
	slices.SortFunc(merged, func(a, b stores.Info) int { return rules.PositionOf(b).Compare(rules.PositionOf(a)) })
	return merged[:min(len(merged), query.Limit)], nil
}

func (s *Store) holders(ctx context.Context, query stores.Query) (holders []string, err error) {
	sql := selectHolders
	if query.Unowned {
		sql += " AND NOT " + s.ownerIsAlive()
	}
	err = s.db.Query(ctx, func(row Scanner) error {
		var holder []byte
		err := row.Scan(&holder)
		holders = append(holders, string(holder))
		return err
	}, sql, string(query.Status))
	return holders, err
}

func (s *Store) ownerIsAlive() string {
	return "owner IN (SELECT name FROM agent_runtime_owners WHERE expires > " + s.db.Now() + ")"
}

// page lists the sessions that match the query and, if it is set, the holder.
func (s *Store) page(ctx context.Context, query stores.Query, holder *string) (page []stores.Info, err error) {
	var sql statement
	sql.add("SELECT tenant, id, status, updated, seq, owner, " + s.ownerIsAlive() + " FROM agent_runtime_sessions")
	sql.add("WHERE parent = ?", []byte(query.Parent))
	// The constant terms are those of the partial indexes, and so choose one.
	if holder != nil {
		sql.add("AND status <> 'idle' AND owner = ?", []byte(*holder))
	} else {
		sql.add("AND seq > 0")
	}
	if query.Status != "" {
		sql.add("AND status = ?", string(query.Status))
	}
	if query.Unowned {
		sql.add("AND NOT " + s.ownerIsAlive())
	}
	if start := rules.Start(query); query.AllTenants {
		sql.add("AND (updated, tenant, id) < (?, ?, ?)", start.Updated, []byte(start.Tenant), []byte(start.ID))
	} else {
		sql.add("AND tenant = ? AND (updated, id) < (?, ?)", []byte(query.Tenant), start.Updated, []byte(start.ID))
	}
	sql.add("ORDER BY updated DESC, tenant DESC, id DESC LIMIT ?", int64(query.Limit))

	err = s.db.Query(ctx, func(row Scanner) error {
		var tenant, id, owner []byte
		var status string
		var updated, seq int64
		var alive bool
		if err := row.Scan(&tenant, &id, &status, &updated, &seq, &owner, &alive); err != nil {
			return err
		}
		if !alive {
			owner = nil
		}
		page = append(page, stores.Info{
			Session: messages.SessionID{Tenant: string(tenant), ID: string(id)},
			Status:  messages.Status(status), Updated: time.UnixMicro(updated).UTC(), Seq: seq, Owner: string(owner),
		})
		return nil
	}, sql.text, sql.args...)
	return page, err
}

type statement struct {
	text string
	args []any
}

// add appends a clause, and numbers its question marks.
func (s *statement) add(clause string, args ...any) {
	for _, arg := range args {
		s.args = append(s.args, arg)
		clause = strings.Replace(clause, "?", "$"+strconv.Itoa(len(s.args)), 1)
	}
	s.text += clause + " "
}
