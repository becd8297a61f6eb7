package messages_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
)

func change(op messages.ChangeOp, value string) messages.Change {
	return messages.Change{Op: op, Key: "k", Value: json.RawMessage(value)}
}

func apply(tb testing.TB, state messages.State, changes ...messages.Change) messages.State {
	tb.Helper()
	next, err := state.Apply(changes...)
	require.NoError(tb, err)
	return next
}

func TestAppendLeavesEarlierSnapshotsIntact(t *testing.T) {
	base := apply(t, messages.State{}, change("set", "null"), change("append", "[1]"), change("append", "[]"), change("append", `["a,]",[2]]`))
	left, right := apply(t, base, change("append", "[3]")), apply(t, base, change("append", "[4,5]"))

	assert.Equal(t, `[1,"a,]",[2]]`, string(base.Get("k")))
	assert.Equal(t, `[1,"a,]",[2],3]`, string(left.Get("k")))
	assert.Equal(t, `[1,"a,]",[2],4,5]`, string(right.Get("k")))
	assert.Equal(t, len("k")+len(right.Get("k")), right.Size())
	assert.False(t, left.Same(right, "k"))
	assert.True(t, left.Same(apply(t, base, change("set", `[1,"a,]",[2],3]`)), "k"))
}

func TestBadChangeAppliesNothing(t *testing.T) {
	base := apply(t, messages.State{}, change("set", "1"))
	for _, bad := range []messages.Change{change("append", "[1]"), change("append", "1"), change("set", ""), change("merge", "{}")} {
		after, err := base.Apply(change("set", "2"), bad)
		require.Error(t, err)
		assert.Equal(t, "1", string(after.Get("k")))
	}
}

func TestStateRoundTripsAsAnObject(t *testing.T) {
	var state messages.State
	require.NoError(t, json.Unmarshal([]byte(`{"k": [ ], "a\u0000": {"n": 12345678901234567890}}`), &state))
	encoded, err := json.Marshal(apply(t, state, change("append", "[1]")))
	require.NoError(t, err)
	assert.Equal(t, `{"a\u0000":{"n":12345678901234567890},"k":[1]}`, string(encoded))
}

func BenchmarkAppend(b *testing.B) {
	for _, items := range []int{10, 1_000_000} {
		b.Run(fmt.Sprint("items=", items), func(b *testing.B) {
			state := apply(b, messages.State{}, change("set", "["+strings.Repeat("1,", items)+"1]"))
			item := change("append", "[2]")
			for b.Loop() {
				state, _ = state.Apply(item)
			}
		})
	}
}
