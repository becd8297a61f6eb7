//go:build unix

package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

func witnessOf(t *testing.T, reply runtime.Reply) (seen witness) {
	t.Helper()
	require.Len(t, reply.Calls, 1)
	require.Nil(t, reply.Calls[0].Error)
	require.NoError(t, json.Unmarshal([]byte(reply.Calls[0].Output), &seen))
	return seen
}

func TestAnyNodeTakesAnyRequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, nodeSettings{Database: pgtest.Shared(t).Database(t)})
	owner, front, third := f.nodes[0], f.nodes[1], f.nodes[2]
	remote := func(tenant, name string) string { return f.sessionsAt(owner, tenant, name, 1)[0] }

	t.Run("a send brings its tenant, user and trace", func(t *testing.T) {
		const trace = "0af7651916cd43dd8448eb211c80319c"
		got := front.must(t, order{Op: "send", Tenant: "acme", Session: remote("acme", "send"), User: "ada", Trace: trace, Text: job{Tag: "send"}.String()})
		assert.Equal(t, witness{owner.Process.Pid, "acme", "ada", trace}, witnessOf(t, got.Reply))
		assert.Empty(t, third.must(t, order{Op: "history", Session: got.Reply.Session}).History, "another tenant's")
	})

	t.Run("a stream and a follower get live deltas", func(t *testing.T) {
		id, asked := remote("", "stream"), job{Tag: "stream"}
		front.must(t, order{Op: "send", Session: id, Text: "first"})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var streamed, followed screen
		var watching sync.WaitGroup
		caughtUp := make(chan struct{})
		watching.Go(func() {
			_, _ = third.ask(ctx, order{Op: "follow", Session: id}, func(event messages.Event) {
				if followed.show(event); event.Type == messages.EventTurnEnded && event.Turn == 1 {
					close(caughtUp)
				} else if event.Type == messages.EventTurnEnded {
					stop()
				}
			})
		})
		<-caughtUp
		_, err := front.ask(t.Context(), order{Op: "stream", Session: id, Text: asked.String()}, streamed.show)
		require.NoError(t, err)
		watching.Wait()
		for _, seen := range []*screen{&streamed, &followed} {
			assert.Empty(t, seen.faults)
			assert.Equal(t, asked.answer(), seen.lastDraft)
		}
	})

	t.Run("a cancel ends the turn", func(t *testing.T) {
		id := remote("", "cancel")
		turn := front.must(t, order{Op: "start", Session: id, Text: job{Tag: "cancel", Millis: anHour}.String()}).Reply.Turn
		f.awaitEffect("cancel")
		third.must(t, order{Op: "cancel", Session: id})
		_, err := front.ask(t.Context(), order{Op: "wait", Session: id, Turn: turn}, nil)
		require.ErrorIs(t, err, runtime.ErrCancelled)
	})

	t.Run("a sender that gives up cancels its turn", func(t *testing.T) {
		id := remote("", "leave")
		ctx, giveUp := context.WithCancel(t.Context())
		go func() {
			_, _ = front.ask(ctx, order{Op: "send", Session: id, Text: job{Tag: "leave", Millis: anHour}.String()}, nil)
		}()
		f.awaitEffect("leave")
		giveUp()
		_, err := third.ask(t.Context(), order{Op: "wait", Session: id}, nil)
		require.ErrorIs(t, err, runtime.ErrCancelled)
	})

	t.Run("an approval lets the call run", func(t *testing.T) {
		id := remote("", "approve")
		pending := front.must(t, order{Op: "send", Session: id, Text: job{Tool: "guarded", Tag: "approve"}.String()}).Reply.Pending
		require.Len(t, pending, 1)
		third.must(t, order{Op: "approve", Session: id, Call: pending[0].ID})
		assert.Equal(t, owner.Process.Pid, witnessOf(t, front.must(t, order{Op: "wait", Session: id}).Reply).PID)
	})

	t.Run("a session is read and deleted", func(t *testing.T) {
		id := remote("", "delete")
		front.must(t, order{Op: "send", Session: id, Text: "hello"})
		assert.Len(t, third.must(t, order{Op: "history", Session: id}).History, 2)
		third.must(t, order{Op: "delete", Session: id})
		assert.Empty(t, front.must(t, order{Op: "history", Session: id}).History)
	})

	t.Run("errors keep their types", func(t *testing.T) {
		id := remote("", "errors")
		_, err := front.ask(t.Context(), order{Op: "approve", Session: id, Call: "none"}, nil)
		require.ErrorIs(t, err, runtime.ErrNotPending)
		got, err := front.ask(t.Context(), order{Op: "send", Session: id, Text: "overload"}, nil)
		require.ErrorIs(t, err, runtime.ErrModel)
		assert.Equal(t, http.StatusTooManyRequests, got.Status)
	})

	t.Run("the largest message passes both ways", func(t *testing.T) {
		const imageBytes = 20 << 20
		text := strings.Repeat("é", 1<<19)
		var echoed *messages.Message
		got, err := front.ask(t.Context(), order{Op: "stream", Session: remote("", "large"), Text: text, ImageBytes: imageBytes}, func(event messages.Event) {
			if event.Type == messages.EventAccepted {
				echoed = event.Message
			}
		})
		require.NoError(t, err)
		assert.True(t, echoed.Text() == text && bytes.Equal(echoed.Images()[0].Data, checksum(picture(imageBytes))))
		assert.Equal(t, messages.StatusDone, got.Reply.Status)
	})

	t.Run("a tenant's budget counts every node's tokens", func(t *testing.T) {
		for _, node := range f.nodes {
			front.must(t, order{Op: "send", Tenant: "thrifty", Session: f.sessionsAt(node, "thrifty", "spend", 1)[0], Text: "ten tokens"})
		}
		for _, node := range f.nodes {
			_, err := front.ask(t.Context(), order{Op: "send", Tenant: "thrifty", Session: f.sessionsAt(node, "thrifty", "over", 1)[0], Text: "more"}, nil)
			require.ErrorIs(t, err, runtime.ErrBudget)
		}
	})

	t.Run("strangers stop no node", func(t *testing.T) {
		pester(t, owner.address)
		assert.Equal(t, owner.Process.Pid, witnessOf(t, front.must(t, order{Op: "send", Session: remote("", "after"), Text: job{Tag: "after"}.String()}).Reply).PID)
	})

	t.Run("a node that cannot join says why", func(t *testing.T) {
		stranger, squatter := f.settings, f.settings
		stranger.Secret, squatter.Listen = strings.ToUpper(testSecret), owner.address
		_, err := f.launch(stranger)
		require.ErrorContains(t, err, "want the same secret")
		_, err = f.launch(squatter)
		require.ErrorContains(t, err, "address already in use")
	})

	t.Run("the death of the forwarding node loses no turn", func(t *testing.T) {
		id, asked := remote("", "orphan"), job{Tag: "orphan", Gate: filepath.Join(t.TempDir(), "gate")}
		go func() { _, _ = front.ask(t.Context(), order{Op: "send", Session: id, Text: asked.String()}, nil) }()
		f.awaitEffect(asked.Tag)
		front.kill()
		f.awaitAgreement()
		require.NoError(t, os.WriteFile(asked.Gate, nil, 0o600))
		assert.Equal(t, owner.Process.Pid, witnessOf(t, third.must(t, order{Op: "wait", Session: id}).Reply).PID)
	})
}

func TestRunningCallsFinishWhereTheyAre(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, nodeSettings{Database: pgtest.Shared(t).Database(t), Certificates: writeCertificates(t)})
	old, gate := f.nodes[0], filepath.Join(t.TempDir(), "gate")
	const sessions = 16
	for i := range sessions {
		old.must(t, order{Op: "start", Session: fmt.Sprint(i), Text: job{Tag: fmt.Sprint(i), Gate: gate}.String()})
		f.awaitEffect(fmt.Sprint(i))
	}
	joined := f.join("")
	f.awaitAgreement()
	for i := range sessions {
		joined.must(t, order{Op: "start", Session: fmt.Sprint(i), Text: "queued behind the call"})
	}

	awaitExit := old.drain()
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(joined.must(t, order{Op: "members"}).Members, func(m Member) bool { return m.Draining })
	}, patient, 10*time.Millisecond)
	_, err := old.ask(t.Context(), order{Op: "send", Session: "new", Text: "hello"}, nil)
	require.ErrorIs(t, err, runtime.ErrClosed)
	assert.Equal(t, joined.Process.Pid, witnessOf(t, joined.must(t, order{Op: "send", Session: "new", Text: job{Tag: "new"}.String()}).Reply).PID)
	late := make(chan report)
	go func() {
		got, _ := joined.ask(t.Context(), order{Op: "send", Session: "0", Text: job{Tag: "late"}.String()}, nil)
		late <- got
	}()

	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	assert.Equal(t, joined.Process.Pid, witnessOf(t, (<-late).Reply).PID)
	awaitExit()
	for i := range sessions {
		assert.Equal(t, old.Process.Pid, witnessOf(t, joined.must(t, order{Op: "wait", Session: fmt.Sprint(i), Turn: 1}).Reply).PID)
	}
	joined.drain()()
}
