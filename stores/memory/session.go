package memory

import (
	"slices"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/rules"
)

// session is kept small, since there may be millions.
type session struct {
	tenant     *tenant
	id         string
	parent     string
	status     messages.Status
	entries    []entry
	checkpoint *messages.Checkpoint
	size       int64
	holder     *owner
	fence      int64
	waiting    int // 1 + its place in index.waiting, or 0
}

// entry is a record without its Seq, which its place gives.
type entry struct {
	turn, at int64
	fact     messages.Fact
}

// head is 0 for a nil session.
func (s *session) head() int64 {
	if s == nil {
		return 0
	}
	return int64(len(s.entries))
}

func (s *session) updated() int64 { return s.entries[len(s.entries)-1].at }

func (s *session) position() rules.Position {
	return rules.Position{Updated: s.updated(), SessionID: messages.SessionID{Tenant: s.tenant.name, ID: s.id}}
}

func (s *session) add(records []messages.Record, size int64) {
	if need := len(s.entries) + len(records); need > cap(s.entries) {
		// Most journals stay short, so spare room matters. In a long one, copying does.
		spare := need / 4
		if need > 128 {
			spare = need
		}
		s.entries = append(slices.Grow([]entry(nil), need+spare), s.entries...)
	}
	for _, record := range records {
		s.entries = append(s.entries, entry{record.Turn, record.At, record.Fact})
	}
	s.size += size
}

func (s *session) setStatus(status messages.Status) {
	switch {
	case status == s.status:
	case status == messages.StatusRunning:
		s.holder.running[s] = struct{}{}
	case s.status == messages.StatusRunning:
		delete(s.holder.running, s)
	}
	s.status = status
}

func (s *session) read(after int64, limit int) []messages.Record {
	if after >= s.head() {
		return nil
	}
	entries := s.entries[after:]
	records := make([]messages.Record, min(limit, len(entries)))
	for i := range records {
		e := &entries[i]
		records[i] = messages.Record{Seq: after + int64(i) + 1, Turn: e.turn, At: e.at, Fact: e.fact}
	}
	return records
}

func (s *session) journal() stores.Journal {
	var after int64
	if s.checkpoint != nil {
		after = s.checkpoint.Seq
	}
	return stores.Journal{Checkpoint: s.checkpoint, Records: s.read(after, len(s.entries))}
}
