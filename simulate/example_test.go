package simulate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/agentruntime/agent-runtime/models/openai"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/simulate"
	"github.com/agentruntime/agent-runtime/tools"
)

func ExampleRun() {
	type item struct {
		Name string `json:"name"`
	}
	basket := tools.NewKey[[]string]("basket")
	add := tools.New("add_to_basket", "Puts an item in the basket", func(ctx context.Context, in item) (string, error) {
		return "added", tools.Append(ctx, basket, in.Name)
	})
	checkOut := tools.New("check_out", "Charges the card", func(context.Context, struct{}) (string, error) {
		panic("this is faked, since nothing names it")
	})

	report, err := simulate.Run(context.Background(), simulate.Config{
		Tools: []tools.Tool{add, checkOut}, Pure: []string{"add_to_basket"}, Sessions: 50,
		Invariants: []simulate.Invariant{{Name: "no empty item", Check: func(session runtime.Transcript) error {
			items, err := basket.In(session.State)
			for _, name := range items {
				if name == "" {
					return fmt.Errorf("the basket is %q", items)
				}
			}
			return err
		}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Turns, "turns,", report.Violations, "violations")
	// Output: 150 turns, 0 violations
}

func ExampleServe() {
	model, err := simulate.NewModel(simulate.ModelConfig{})
	if err != nil {
		log.Fatal(err)
	}
	endpoint, err := simulate.Serve(model, 0)
	if err != nil {
		log.Fatal(err)
	}
	defer endpoint.Close()

	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: openai.New("simulated", openai.WithBaseURL(endpoint.URL))})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)
	reply, err := rt.Session("a").Send(ctx, "Hello")
	fmt.Println(reply.Status, err)
	// Output: done <nil>
}
