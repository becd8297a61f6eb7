package messages

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
)

// ChangeOp says what a [Change] does to its key.
type ChangeOp string

// The operations on state.
const (
	ChangeSet    ChangeOp = "set"
	ChangeDelete ChangeOp = "delete"
	ChangeAppend ChangeOp = "append"
)

// Change is one write to a session's state.
type Change struct {
	Op  ChangeOp `json:"op"`
	Key string   `json:"key"`
	// Value is compact JSON: the new value, or an array of the items to append.
	Value json.RawMessage `json:"value,omitempty"`
}

// State is an immutable snapshot of a session's JSON values, by key. The zero
// value is empty. It encodes as a JSON object.
type State struct {
	values []*value // sorted by key
}

// value is immutable. An append links a node to the list before it, so it
// costs only the new items and leaves earlier snapshots intact.
type value struct {
	key      string
	data     []byte
	previous *value
	size     int // of the whole value, encoded
}

// Get returns a copy of the value at key, or nil if the key is unset.
func (s State) Get(key string) json.RawMessage { return s.lookup(key).encode() }

// Len returns the number of keys.
func (s State) Len() int { return len(s.values) }

// All yields a copy of every value, in key order.
func (s State) All() iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		for _, v := range s.values {
			if !yield(v.key, v.encode()) {
				return
			}
		}
	}
}

// Size returns the bytes of all keys and encoded values.
func (s State) Size() (size int) {
	for _, v := range s.values {
		size += len(v.key) + v.size
	}
	return size
}

// Same reports whether key has the same value in both states.
func (s State) Same(other State, key string) bool {
	a, b := s.lookup(key), other.lookup(key)
	return a == b || a != nil && b != nil && a.size == b.size && bytes.Equal(a.encode(), b.encode())
}

// Apply returns the state after the changes, and keeps their values without
// copying. It fails on an append to something that is not a list.
func (s State) Apply(changes ...Change) (State, error) {
	next := State{values: slices.Clone(s.values)}
	for _, change := range changes {
		if err := next.apply(change); err != nil {
			return s, err
		}
	}
	return next, nil
}

func (s *State) apply(change Change) error {
	i, found := s.search(change.Key)
	next := &value{key: change.Key, data: change.Value, size: len(change.Value)}
	switch {
	case change.Op == ChangeDelete:
		if found {
			s.values = slices.Delete(s.values, i, i+1)
		}
		return nil
	case change.Op == ChangeSet && next.size > 0:
	case change.Op != ChangeAppend || !next.isList():
		return Errorf(CodeInvalidRequest, "state %q: want set with a value, append with an array, or delete", change.Key)
	case !found || s.values[i].isEmpty():
	case !s.values[i].isList():
		return Errorf(CodeInvalidRequest, "state %q: cannot append, since its value is not a list", change.Key)
	case next.isEmpty():
		return nil
	default:
		next.previous = s.values[i]
		next.size += next.previous.size - 1 // "][" becomes ","
	}
	if found {
		s.values[i] = next
	} else {
		s.values = slices.Insert(s.values, i, next)
	}
	return nil
}

// MarshalJSON encodes the state as an object, in key order.
func (s State) MarshalJSON() ([]byte, error) {
	object := append(make([]byte, 0, s.Size()+4*len(s.values)+2), '{')
	for i, v := range s.values {
		key, err := json.Marshal(v.key)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(append(object, key...), ':'), v.encode()...)
	}
	return append(object, '}'), nil
}

// UnmarshalJSON replaces the state with the members of a JSON object.
func (s *State) UnmarshalJSON(data []byte) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	s.values = nil
	for _, key := range slices.Sorted(maps.Keys(members)) {
		var compact bytes.Buffer
		if err := json.Compact(&compact, members[key]); err != nil {
			return err
		}
		s.values = append(s.values, &value{key: key, data: compact.Bytes(), size: compact.Len()})
	}
	return nil
}

func (s State) search(key string) (int, bool) {
	return slices.BinarySearchFunc(s.values, key, func(v *value, key string) int { return strings.Compare(v.key, key) })
}

func (s State) lookup(key string) *value {
	if i, found := s.search(key); found {
		return s.values[i]
	}
	return nil
}

func (v *value) isList() bool { return len(v.data) >= 2 && v.data[0] == '[' }

func (v *value) isEmpty() bool { return string(v.data) == "[]" || string(v.data) == "null" }

func (v *value) encode() json.RawMessage {
	if v == nil {
		return nil
	}
	encoded := make([]byte, v.size)
	copy(encoded[v.size-len(v.data):], v.data)
	for node := v.previous; node != nil; node = node.previous {
		copy(encoded[node.size-len(node.data):], node.data)
		encoded[node.size-1] = ','
	}
	return encoded
}
