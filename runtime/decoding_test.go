package runtime_test

import (
	"context"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestNobodyIsAskedToApproveArgumentsThatDoNotDecode(t *testing.T) {
	type booking struct{ At time.Time }
	book := tools.New("book", "", func(context.Context, booking) (string, error) { return "booked", nil })
	for _, c := range []struct {
		tool    tools.Tool
		approve []string
	}{{tools.With(book, tools.NeedsApproval()), nil}, {book, []string{"book"}}} {
		model := callsThenAnswers(scripted.Calls(scripted.Call("book", `{"At": "noon"}`)))
		reply := send(t, start(t, runtime.Agent{Model: model, Approve: c.approve}, runtime.WithTools(c.tool)).Session("s"), "go")
		assert.Equal(t, messages.StatusDone, reply.Status)
		assert.Equal(t, []messages.Code{messages.CodeInvalidArguments}, codes(reply))
	}
}

func TestAnAnswerThatDoesNotDecodeIsCorrected(t *testing.T) {
	const huge = "99999999999999999999"
	session, model := scriptedSession(t, nil,
		scripted.Text(`"noon"`), scripted.Text(`"2030-01-31T12:00:00Z"`), scripted.Text(huge), scripted.Text("9"), scripted.Text(huge))

	at, _, err := runtime.Ask[time.Time](t.Context(), session, "when?")
	require.NoError(t, err)
	assert.Equal(t, 12, at.Hour())
	assert.Contains(t, model.Requests()[1].Last().Text(), "want a date and time")

	// These two have the same schema.
	small, _, err := runtime.Ask[int64](t.Context(), session, "how many?")
	require.NoError(t, err)
	assert.Equal(t, int64(9), small)
	large, _, err := runtime.Ask[*big.Int](t.Context(), session, "how many?")
	require.NoError(t, err)
	assert.Equal(t, huge, large.String())
}
