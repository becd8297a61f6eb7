// Package loadtest stands for a team's own agent. Its tests show how to time
// one, and how to put it under load and faults with an invariant of its own.
//
//	go test -v -bench . ./examples/loadtest
package loadtest

import (
	"context"
	"fmt"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

// MaxSeats is the most that one customer may hold.
const MaxSeats = 6

// Seats is how many a customer holds.
var Seats = tools.NewKey[int]("seats")

// Agent returns a box office agent.
func Agent(model models.Model) runtime.Agent {
	return runtime.Agent{Name: "box_office", Instructions: "Hold seats, then mail the tickets.", Model: model}
}

// Tools returns the agent's tools. mail sends the tickets to an address.
func Tools(mail func(ctx context.Context, address string) error) []tools.Tool {
	type recipient struct {
		Address string `json:"address"`
	}
	return []tools.Tool{
		tools.New("hold_seats", "Holds more seats for the customer", holdSeats),
		tools.New("mail_tickets", "Sends the tickets", func(ctx context.Context, in recipient) (string, error) {
			return "Sent.", mail(ctx, in.Address)
		}),
	}
}

type hold struct {
	Count int `json:"count" jsonschema:"minimum=1,maximum=4"`
}

// holdSeats takes no lock, though a reply's calls run in parallel. Of two that
// read the same total, the second ends in a conflict and changes nothing.
func holdSeats(ctx context.Context, in hold) (string, error) {
	held, err := Seats.Get(ctx)
	if err != nil {
		return "", err
	}
	if held+in.Count > MaxSeats {
		return "", fmt.Errorf("the customer holds %d seats and may hold %d", held, MaxSeats)
	}
	return "Held.", Seats.Set(ctx, held+in.Count)
}
