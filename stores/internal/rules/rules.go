// Package rules holds the parts of the store contract that need no storage, so
// that every store decides them alike.
package rules

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// Continues checks that batch may follow a journal whose last Seq is head.
func Continues(batch *stores.Batch, head int64) error {
	for _, record := range batch.Records {
		if head++; record.Seq != head {
			return fmt.Errorf("records must continue the journal: want seq %d, got %d", head, record.Seq)
		}
		if record.Fact == nil {
			return fmt.Errorf("record %d has no fact", record.Seq)
		}
	}
	if c := batch.Checkpoint; c != nil && (c.Seq < 1 || c.Seq > head) {
		return fmt.Errorf("checkpoint: want a seq from 1 to %d, got %d", head, c.Seq)
	}
	return nil
}

// Limit checks the size of a page.
func Limit(limit int) error {
	if limit < 1 {
		return messages.Errorf(messages.CodeInvalidRequest, "limit: want a positive number, got %d", limit)
	}
	return nil
}

// Day numbers the UTC day of a time in microseconds since the Unix epoch.
func Day(micros int64) int64 { return micros / (24 * time.Hour).Microseconds() }

// Position is a place in the order of List, which runs from high to low.
type Position struct {
	Updated int64
	messages.SessionID
}

// PositionOf returns the place of an entry.
func PositionOf(info stores.Info) Position { return Position{info.Updated.UnixMicro(), info.Session} }

// Compare orders two positions.
func (p Position) Compare(other Position) int {
	if p.Updated != other.Updated {
		return cmp.Compare(p.Updated, other.Updated)
	}
	return cmp.Or(strings.Compare(p.Tenant, other.Tenant), strings.Compare(p.ID, other.ID))
}

// Start returns the position that every entry of the query's page is below.
// In a query of one tenant it names that tenant, so an index can seek to it.
func Start(query stores.Query) Position {
	start := Position{Updated: math.MaxInt64}
	if query.After != nil {
		start = PositionOf(*query.After)
	}
	if query.AllTenants || start.Tenant == query.Tenant {
		return start
	}
	if start.Tenant > query.Tenant {
		start.Updated++ // every tie comes after it
	}
	return Position{start.Updated, messages.SessionID{Tenant: query.Tenant}}
}
