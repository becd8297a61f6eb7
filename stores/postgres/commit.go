package postgres

import (
	"context"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
	"github.com/agentruntime/agent-runtime/stores/internal/sqlstore"
)

// maxNameBytes keeps a session's names within one index entry.
const maxNameBytes = 2560

// columns is a group of writes as the arguments of agent_runtime_commit. Blocks
// and charges name their write by its place, from 1.
type columns struct {
	writes []*sqlstore.Write

	kinds, statuses                            []string
	tenants, ids, owners, parents, checkpoints [][]byte
	fences, afters, lasts, times               []int64

	blockWrites []int32
	blockFirsts []int64
	blocks      [][]byte

	chargeWrites                                       []int32
	days, inputs, cacheds, outputs, reasonings, totals []int64
}

func (db database) Commit(ctx context.Context, writes []*sqlstore.Write) error {
	var c columns
	for _, w := range writes {
		// The server would refuse the whole group.
		if size := len(w.Session.Tenant) + len(w.Session.ID) + len(w.Parent) + len(w.Owner); size > maxNameBytes {
			w.Outcome.Err = messages.Errorf(messages.CodeTooLarge,
				"a session's tenant, id, parent and owner may take %d bytes together, got %d", maxNameBytes, size)
			continue
		}
		c.add(w)
	}
	if len(c.writes) == 0 {
		return nil
	}
	var heads []int64
	var holders [][]byte
	err := db.Query(ctx, func(row sqlstore.Scanner) error { return row.Scan(&heads, &holders) },
		`SELECT heads, holders FROM agent_runtime_commit(
			$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)`,
		c.kinds, c.tenants, c.ids, c.owners, c.fences, c.afters, c.lasts, c.times, c.statuses, c.parents, c.checkpoints,
		c.blockWrites, c.blockFirsts, c.blocks,
		c.chargeWrites, c.days, c.inputs, c.cacheds, c.outputs, c.reasonings, c.totals)
	if err != nil {
		return err
	}
	for i, w := range c.writes {
		w.Outcome = sqlstore.Outcome{Held: heads[i] >= 0, Head: heads[i], Holder: string(holders[i])}
	}
	return nil
}

func (c *columns) add(w *sqlstore.Write) {
	c.writes = append(c.writes, w)
	c.kinds = append(c.kinds, string(w.Kind))
	c.tenants = append(c.tenants, []byte(w.Session.Tenant))
	c.ids = append(c.ids, []byte(w.Session.ID))
	c.owners = append(c.owners, []byte(w.Owner))
	c.fences = append(c.fences, w.Fence)
	c.afters = append(c.afters, w.After)
	c.lasts = append(c.lasts, w.Last)
	c.times = append(c.times, w.Updated)
	c.statuses = append(c.statuses, string(w.Status))
	c.parents = append(c.parents, []byte(w.Parent))
	c.checkpoints = append(c.checkpoints, w.Checkpoint)

	place := int32(len(c.writes))
	for _, block := range w.Blocks {
		c.blockWrites = append(c.blockWrites, place)
		c.blockFirsts = append(c.blockFirsts, block.First)
		c.blocks = append(c.blocks, block.Data)
	}
	if w.Usage != (messages.Usage{}) {
		c.chargeWrites = append(c.chargeWrites, place)
		c.days = append(c.days, rules.Day(w.Updated))
		c.inputs = append(c.inputs, w.Usage.Input)
		c.cacheds = append(c.cacheds, w.Usage.Cached)
		c.outputs = append(c.outputs, w.Usage.Output)
		c.reasonings = append(c.reasonings, w.Usage.Reasoning)
		c.totals = append(c.totals, w.Usage.Total)
	}
}
