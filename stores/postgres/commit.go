package postgres

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
	"github.com/agentruntime/agent-runtime/stores/internal/sqlstore"
)

// maxNameBytes keeps a session's names within one index entry.
const maxNameBytes = 2560

type write = sqlstore.Write

// commitLeases is the [sqlstore.Commit] of writes without records.
func (db database) commitLeases(ctx context.Context, writes []*write) error {
	if writes = admit(writes); len(writes) == 0 {
		return nil
	}
	var heads []int64
	var holders [][]byte
	err := db.run(ctx, func(row sqlstore.Scanner) error { return row.Scan(&heads, &holders) },
		"SELECT heads, holders FROM agent_runtime_lease($1, $2, $3, $4, $5, $6, $7)",
		append(leaseColumns(writes), column(writes, func(w *write) string { return string(w.Kind) }))...)
	if err != nil {
		return err
	}
	for i, w := range writes {
		w.Outcome = sqlstore.Outcome{Held: heads[i] >= 0, Head: heads[i], Holder: string(holders[i])}
	}
	return nil
}

// commitAppends is the [sqlstore.Commit] of writes with records.
func (db database) commitAppends(ctx context.Context, writes []*write) error {
	if writes = admit(writes); len(writes) == 0 {
		return nil
	}
	var blocks []sqlstore.Block
	var charges []*write
	var blockPlaces, chargePlaces []int32
	for i, w := range writes {
		for _, block := range w.Blocks {
			blocks, blockPlaces = append(blocks, block), append(blockPlaces, int32(i+1))
		}
		if w.Usage != (messages.Usage{}) {
			charges, chargePlaces = append(charges, w), append(chargePlaces, int32(i+1))
		}
	}
	var heads []int64
	err := db.run(ctx, func(row sqlstore.Scanner) error { return row.Scan(&heads) },
		`SELECT agent_runtime_append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)`,
		append(leaseColumns(writes),
			column(writes, func(w *write) int64 { return w.Last }),
			column(writes, func(w *write) int64 { return w.Updated }),
			column(writes, func(w *write) string { return string(w.Status) }),
			column(writes, func(w *write) []byte { return []byte(w.Parent) }),
			blockPlaces,
			column(blocks, func(b sqlstore.Block) int64 { return b.First }),
			column(blocks, func(b sqlstore.Block) []byte { return b.Data }),
			chargePlaces,
			column(charges, func(w *write) int64 { return rules.Day(w.Updated) }),
			column(charges, func(w *write) int64 { return w.Usage.Input }),
			column(charges, func(w *write) int64 { return w.Usage.Cached }),
			column(charges, func(w *write) int64 { return w.Usage.Output }),
			column(charges, func(w *write) int64 { return w.Usage.Reasoning }),
			column(charges, func(w *write) int64 { return w.Usage.Total }),
		)...)
	if err != nil {
		return err
	}
	for i, w := range writes {
		w.Outcome = sqlstore.Outcome{Held: heads[i] >= 0, Head: heads[i]}
	}
	return nil
}

// admit fails the writes for which the server would refuse the whole group, and
// returns the rest in the order in which every process locks sessions.
func admit(writes []*write) []*write {
	admitted := make([]*write, 0, len(writes))
	for _, w := range writes {
		if size := len(w.Session.Tenant) + len(w.Session.ID) + len(w.Parent) + len(w.Owner); size > maxNameBytes {
			w.Outcome.Err = messages.Errorf(messages.CodeTooLarge,
				"a session's tenant, id, parent and owner may take %d bytes together, got %d", maxNameBytes, size)
			continue
		}
		admitted = append(admitted, w)
	}
	slices.SortStableFunc(admitted, func(a, b *write) int {
		return cmp.Or(strings.Compare(a.Session.ID, b.Session.ID), strings.Compare(a.Session.Tenant, b.Session.Tenant))
	})
	return admitted
}

// leaseColumns returns the arguments that both functions start with.
func leaseColumns(writes []*write) []any {
	return []any{
		column(writes, func(w *write) []byte { return []byte(w.Session.Tenant) }),
		column(writes, func(w *write) []byte { return []byte(w.Session.ID) }),
		column(writes, func(w *write) []byte { return []byte(w.Owner) }),
		column(writes, func(w *write) int64 { return w.Fence }),
		column(writes, func(w *write) int64 { return w.After }),
		column(writes, func(w *write) []byte { return w.Checkpoint }),
	}
}

func column[Row, Value any](rows []Row, field func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}
