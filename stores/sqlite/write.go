package sqlite

import (
	"context"
	"database/sql"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
	"github.com/agentruntime/agent-runtime/stores/internal/sqlstore"
)

// change is the work of one transaction. After its first error it does nothing.
type change struct {
	writer  *pool
	charges map[charge]messages.Usage
	err     error
}

type charge struct {
	tenant string
	day    int64
}

// session is a row of agent_runtime_sessions. Its serial is 0 if there is none.
type session struct {
	serial, head int64
	owner        []byte
	fence        sql.NullInt64
}

func (db *database) apply(writes []*sqlstore.Write) error {
	c := change{writer: &db.writer, charges: map[charge]messages.Usage{}}
	for _, w := range writes {
		switch w.Kind {
		case sqlstore.Renew:
			c.exec(`DELETE FROM agent_runtime_owners WHERE expires <= ` + now)
			c.exec(`REPLACE INTO agent_runtime_owners VALUES (?, ? + `+now+`)`, []byte(w.Owner), w.TTL)
		case sqlstore.Retire:
			c.exec(`DELETE FROM agent_runtime_owners WHERE name = ?`, []byte(w.Owner))
		case sqlstore.Acquire:
			c.acquire(w)
		default:
			c.underLease(w)
		}
	}
	for to, u := range c.charges {
		c.exec(`INSERT INTO agent_runtime_usage VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
			input = input + excluded.input, cached = cached + excluded.cached, output = output + excluded.output,
			reasoning = reasoning + excluded.reasoning, total = total + excluded.total`,
			[]byte(to.tenant), to.day, u.Input, u.Cached, u.Output, u.Reasoning, u.Total)
	}
	return c.err
}

func (c *change) acquire(w *sqlstore.Write) {
	s := c.find(w.Session)
	inUse := s.fence.Valid && s.fence.Int64 > w.Fence
	if s.fence.Valid && string(s.owner) != w.Owner {
		c.scan([]any{&inUse}, `SELECT count(*) FROM agent_runtime_owners WHERE name = ? AND expires > `+now, s.owner)
	}
	w.Outcome = sqlstore.Outcome{Held: !inUse, Holder: string(s.owner), Head: s.head}
	switch {
	case s.serial == 0:
		c.exec(`INSERT INTO agent_runtime_sessions (tenant, id, owner, fence) VALUES (?, ?, ?, ?)`,
			[]byte(w.Session.Tenant), []byte(w.Session.ID), []byte(w.Owner), w.Fence)
	case !inUse:
		c.exec(`UPDATE agent_runtime_sessions SET owner = ?, fence = ? WHERE serial = ?`, []byte(w.Owner), w.Fence, s.serial)
	}
}

func (c *change) underLease(w *sqlstore.Write) {
	s := c.find(w.Session)
	w.Outcome = sqlstore.Outcome{Held: s.fence.Valid && s.fence.Int64 == w.Fence && string(s.owner) == w.Owner, Head: s.head}
	switch {
	case !w.Outcome.Held:
	case w.Kind == sqlstore.Append:
		c.append(w, s)
	case w.Kind == sqlstore.Release && s.head > 0:
		c.exec(`UPDATE agent_runtime_sessions SET owner = x'', fence = NULL WHERE serial = ?`, s.serial)
	default: // a delete, or the release of a session without records
		c.exec(`DELETE FROM agent_runtime_sessions WHERE serial = ?`, s.serial)
		c.exec(`DELETE FROM agent_runtime_blocks WHERE session = ?`, s.serial)
		c.exec(`DELETE FROM agent_runtime_checkpoints WHERE session = ?`, s.serial)
	}
}

func (c *change) append(w *sqlstore.Write, s session) {
	if s.head < w.After || s.head > w.After && len(w.Blocks) > 0 {
		return
	}
	if w.Checkpoint != nil {
		c.exec(`REPLACE INTO agent_runtime_checkpoints VALUES (?, ?)`, s.serial, w.Checkpoint)
	}
	if len(w.Blocks) == 0 {
		return
	}
	// OR FAIL spares SQLite a journal for each statement. Any failure undoes the
	// whole transaction anyway.
	c.exec(`UPDATE OR FAIL agent_runtime_sessions SET seq = ?, updated = ?, status = ?, parent = ? WHERE serial = ?`,
		w.Last, w.Updated, string(w.Status), []byte(w.Parent), s.serial)
	for _, block := range w.Blocks {
		c.exec(`INSERT OR FAIL INTO agent_runtime_blocks VALUES (?, ?, ?)`, s.serial, block.First, block.Data)
	}
	if w.Usage != (messages.Usage{}) {
		to := charge{w.Session.Tenant, rules.Day(w.Updated)}
		c.charges[to] = c.charges[to].Plus(w.Usage)
	}
}

func (c *change) find(id messages.SessionID) (s session) {
	c.scan([]any{&s.serial, &s.head, &s.owner, &s.fence},
		`SELECT serial, seq, owner, fence FROM agent_runtime_sessions WHERE tenant = ? AND id = ?`, []byte(id.Tenant), []byte(id.ID))
	return s
}

// scan leaves dest as it is if there is no row.
func (c *change) scan(dest []any, text string, args ...any) {
	if c.err == nil {
		c.err = c.writer.query(context.Background(), func(row sqlstore.Scanner) error { return row.Scan(dest...) }, text, args...)
	}
}

func (c *change) exec(text string, args ...any) {
	if c.err == nil {
		c.err = c.writer.exec(text, args...)
	}
}
