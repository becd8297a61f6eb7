package main

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
)

func TestCtrlCJustAfterAMessageIsStoredStillCancelsItsTurn(t *testing.T) {
	u := newUser(t)
	a := &app{out: io.Discard, log: io.Discard}
	require.NoError(t, a.withSession(t.Context(), forTurns, "s", func(c conversation) error {
		accepted, err := c.session.Start(t.Context(), "hold")
		require.NoError(t, err)
		interrupted, interrupt := context.WithCancel(t.Context())
		interrupt()
		reply, _ := c.follow(interrupted, accepted.Turn, accepted.Turn)
		assert.Equal(t, messages.StatusCancelled, reply.Status)
		return nil
	}))
	assert.Equal(t, "idle", u.ok("sessions", "show", "s", "--json").get("status"))
}
