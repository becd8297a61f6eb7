package txn

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/agentruntime/agent-runtime/messages"
)

// ErrNoCall means that a context belongs to no running call.
var ErrNoCall = errors.New("state can be used only with the context of a tool call, while the call runs")

// Write is a staged change. With Update, its value is worked out at commit.
type Write struct {
	Change messages.Change
	Update func(json.RawMessage) (json.RawMessage, error)
}

// Staged is what a call read and wants to write.
type Staged struct {
	snapshot messages.State
	reads    map[string]bool // false if an own write hid the snapshot's value
	writes   []Write
}

// Read returns the value at key in the snapshot plus the call's own writes.
func (c *Call) Read(key string) (json.RawMessage, error) {
	if c == nil {
		return nil, ErrNoCall
	}
	var own Staged
	c.mu.Lock()
	blind := false // a Set or Delete hides the snapshot's value
	for _, write := range c.staged.writes {
		if write.Change.Key != key {
			continue
		}
		if write.Update == nil && write.Change.Op != messages.ChangeAppend {
			blind, own.writes = true, own.writes[:0]
		}
		own.writes = append(own.writes, write)
	}
	if !c.ended {
		c.staged.noteRead(key, !blind)
	}
	c.mu.Unlock()

	_, state, err := own.Commit(c.snapshot)
	return state.Get(key), err
}

// Stage adds a write, unless the call has ended.
func (c *Call) Stage(write Write) error {
	if c == nil {
		return ErrNoCall
	}
	if !utf8.ValidString(write.Change.Key) {
		return fmt.Errorf("state key %q: want UTF-8 text", write.Change.Key)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return ErrNoCall
	}
	c.staged.writes = append(c.staged.writes, write)
	return nil
}

// End refuses further writes and returns those so far.
func (c *Call) End() Staged {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	c.staged.snapshot = c.snapshot
	return c.staged
}

// Nest prepares inner, a call that c's tool makes directly, to see c's view of
// the state. Once inner is over, adopt makes what it read part of c, and also
// what it wrote if it succeeded. It drops those writes, and reports a conflict,
// if c has meanwhile written to a key that inner read.
func (c *Call) Nest(inner *Call) (adopt func(succeeded bool) (conflict bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	inherited := len(c.staged.writes)
	inner.snapshot, inner.staged.writes = c.snapshot, slices.Clip(c.staged.writes)
	return func(succeeded bool) bool {
		staged := inner.End()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.ended {
			return false
		}
		for key, fromSnapshot := range staged.reads {
			c.staged.noteRead(key, fromSnapshot)
		}
		if !succeeded || len(staged.writes) == inherited {
			return false
		}
		for _, write := range c.staged.writes[inherited:] {
			if _, read := staged.reads[write.Change.Key]; read {
				return true
			}
		}
		c.staged.writes = append(c.staged.writes, staged.writes[inherited:]...)
		return false
	}
}

func (s *Staged) noteRead(key string, fromSnapshot bool) {
	if s.reads == nil {
		s.reads = map[string]bool{}
	}
	s.reads[key] = s.reads[key] || fromSnapshot
}

// Empty reports whether there is nothing to commit.
func (s *Staged) Empty() bool { return len(s.writes) == 0 }

// RunsToolCode reports whether Commit calls functions that the tool supplied.
func (s *Staged) RunsToolCode() bool {
	return slices.ContainsFunc(s.writes, func(write Write) bool { return write.Update != nil })
}

// Unaffected reports whether Commit gives the same changes on both states.
func (s *Staged) Unaffected(before, after messages.State) bool {
	for key, fromSnapshot := range s.reads {
		if fromSnapshot && !before.Same(after, key) {
			return false
		}
	}
	return !slices.ContainsFunc(s.writes, func(write Write) bool { return !before.Same(after, write.Change.Key) })
}

// Commit returns the changes that the writes make to state, and the state
// after them. It fails if a value that the call read is no longer the same.
func (s *Staged) Commit(state messages.State) ([]messages.Change, messages.State, error) {
	for key, fromSnapshot := range s.reads {
		if fromSnapshot && !state.Same(s.snapshot, key) {
			return nil, state, fmt.Errorf("%q changed after the tool read it", key)
		}
	}
	changes := make([]messages.Change, 0, len(s.writes))
	applied := 0
	for _, write := range s.writes {
		if write.Update != nil {
			var err error
			if state, err = state.Apply(changes[applied:]...); err != nil {
				return nil, state, err
			}
			applied = len(changes)
			if write.Change.Value, err = write.Update(state.Get(write.Change.Key)); err != nil {
				return nil, state, fmt.Errorf("updating %q: %w", write.Change.Key, err)
			}
		}
		changes = append(changes, write.Change)
	}
	state, err := state.Apply(changes[applied:]...)
	return changes, state, err
}
