package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/agentruntime/agent-runtime/internal/txn"
	"github.com/agentruntime/agent-runtime/messages"
)

// ErrNoCall is returned when state is used with a context that belongs to no
// call, or to one that has ended.
var ErrNoCall = txn.ErrNoCall

// Key names a value of type T in a session's state, which holds it as JSON.
// A number in an any is read back as a json.Number, with all its digits.
//
// A call reads a snapshot plus its own writes. The writes are committed with
// the call's result, in the order in which the model listed the calls, and
// dropped if the call fails.
type Key[T any] struct {
	name string
}

// NewKey returns the key with the given name. Names that start with '$' belong
// to the runtime.
func NewKey[T any](name string) Key[T] { return Key[T]{name: name} }

// Name returns the key's name in the state.
func (k Key[T]) Name() string { return k.name }

// Get returns the value, or the zero value if the key is unset. If the call
// also changes any state, it commits only if this value is still the same, and
// otherwise ends in "conflict". [Key.Update] and [Append] avoid that.
func (k Key[T]) Get(ctx context.Context) (T, error) {
	encoded, err := txn.From(ctx).Read(k.name)
	if err != nil {
		var zero T
		return zero, err
	}
	return k.decode(encoded)
}

// Set replaces the value.
func (k Key[T]) Set(ctx context.Context, value T) error {
	change, err := k.To(value)
	if err != nil {
		return err
	}
	return txn.From(ctx).Stage(txn.Write{Change: change})
}

// Update applies fn to the value as it is at commit, so parallel updates all
// count. fn runs after the call has returned, perhaps more than once, and must
// have no side effects. If it fails, the call ends in "conflict".
func (k Key[T]) Update(ctx context.Context, fn func(T) (T, error)) error {
	return txn.From(ctx).Stage(txn.Write{
		Change: messages.Change{Op: messages.ChangeSet, Key: k.name},
		Update: func(encoded json.RawMessage) (json.RawMessage, error) {
			value, err := k.decode(encoded)
			if err != nil {
				return nil, err
			}
			if value, err = fn(value); err != nil {
				return nil, err
			}
			return k.encode(value)
		},
	})
}

// Delete unsets the key.
func (k Key[T]) Delete(ctx context.Context) error {
	return txn.From(ctx).Stage(txn.Write{Change: messages.Change{Op: messages.ChangeDelete, Key: k.name}})
}

// Append adds items to the list as it is at commit. It costs only the new items.
func Append[T any](ctx context.Context, key Key[[]T], items ...T) error {
	if len(items) == 0 {
		return nil
	}
	change, err := key.To(items)
	if err != nil {
		return err
	}
	if change.Value[0] != '[' {
		return errors.New("cannot append to " + key.name + ": its type is not stored as a JSON array")
	}
	change.Op = messages.ChangeAppend
	return txn.From(ctx).Stage(txn.Write{Change: change})
}

// In returns the key's value in a state that the host has read.
func (k Key[T]) In(state messages.State) (T, error) { return k.decode(state.Get(k.name)) }

// To returns the change that sets the key to value, for the host to apply.
func (k Key[T]) To(value T) (messages.Change, error) {
	encoded, err := k.encode(value)
	return messages.Change{Op: messages.ChangeSet, Key: k.name, Value: encoded}, err
}

func (k Key[T]) encode(value T) (json.RawMessage, error) {
	encoded, err := marshal(value)
	if err != nil {
		return nil, fmt.Errorf("state %q: %w", k.name, err)
	}
	return encoded, nil
}

func (k Key[T]) decode(encoded json.RawMessage) (value T, err error) {
	if encoded == nil {
		return value, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return value, fmt.Errorf("state %q: %w", k.name, err)
	}
	return value, nil
}
