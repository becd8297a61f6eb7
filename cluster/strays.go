package cluster

import (
	"sync"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

const maxStrays = 1 << 16

// strays remembers the sessions that are held elsewhere than placement says, as
// busy ones are after a join. That spares each command a hop and a refused lease.
// It forgets a session before its node would let go of it, so that it can go home.
type strays struct {
	memory time.Duration

	mu sync.Mutex
	at map[messages.SessionID]sighting
}

type sighting struct {
	address string
	until   time.Time
}

func newStrays(memory time.Duration) *strays {
	return &strays{memory: memory, at: map[messages.SessionID]sighting{}}
}

// take returns where the session was last found, or "". It forgets that, so a
// wrong answer is given once.
func (s *strays) take(session messages.SessionID) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, found := s.at[session]
	delete(s.at, session)
	if !found || time.Now().After(seen.until) {
		return ""
	}
	return seen.address
}

func (s *strays) note(session messages.SessionID, address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.at) >= maxStrays {
		clear(s.at)
	}
	s.at[session] = sighting{address, time.Now().Add(s.memory)}
}
