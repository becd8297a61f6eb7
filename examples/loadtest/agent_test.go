package loadtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/simulate"
)

// BenchmarkTurn times a new customer's turn of two model requests and two
// calls. The model takes no time, so what is left is the runtime and the tools.
func BenchmarkTurn(b *testing.B) {
	calls := scripted.Calls(scripted.Call("hold_seats", `{"count": 2}`), scripted.Call("mail_tickets", `{"address": "a@example.com"}`))
	model := scripted.Func(func(request *models.Request) scripted.Step {
		if len(request.Messages) == 1 {
			return calls
		}
		return scripted.Text("Enjoy the show.")
	})
	rt, err := runtime.New(Agent(model), runtime.WithTools(Tools(func(context.Context, string) error { return nil })...))
	require.NoError(b, err)
	defer rt.Close(b.Context())

	b.ReportAllocs()
	for b.Loop() {
		reply, err := rt.Session(rand.Text()).Send(b.Context(), "Two seats, please")
		require.NoError(b, err)
		require.True(b, reply.Calls[0].Error == nil && reply.Calls[1].Error == nil, "a failed call is no fair sample")
	}
}

// simulateWithLimit runs 100 customers at once, with faults, and checks that
// none ends up with more than limit seats. Under synctest the waits take no time.
func simulateWithLimit(t *testing.T, limit int) (report *simulate.Report) {
	synctest.Test(t, func(t *testing.T) {
		var err error
		report, err = simulate.Run(t.Context(), simulate.Config{
			Agents: []runtime.Agent{Agent(nil)},
			Tools: Tools(func(context.Context, string) error {
				t.Error("the simulation sent mail")
				return errors.ErrUnsupported
			}),
			Pure:     []string{"hold_seats"}, // runs for real; mail_tickets is faked
			Sessions: 100, Turns: 5, Latency: time.Second, Faults: 0.05, Seed: 1,
			Invariants: []simulate.Invariant{{Name: "seat_limit", Check: func(session runtime.Transcript) error {
				held, err := Seats.In(session.State)
				if held > limit {
					return fmt.Errorf("the customer holds %d seats", held)
				}
				return err
			}}},
		})
		require.NoError(t, err)
	})
	return report
}

func TestNoCustomerHoldsTooManySeats(t *testing.T) {
	report := simulateWithLimit(t, MaxSeats)
	assert.NoError(t, report.Err())
	assert.NoError(t, report.WriteText(t.Output()))
}

// An invariant proves something only if the simulation gets as far as its edge.
func TestTheSimulationReachesTheLimit(t *testing.T) {
	assert.Positive(t, simulateWithLimit(t, MaxSeats-1).Checks["seat_limit"])
}
