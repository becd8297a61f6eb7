package tools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

// try calls a tool through a runtime, and prints what a model would get.
func try(tool tools.Tool, name string, calls ...string) {
	var steps []scripted.Step
	for _, arguments := range calls {
		steps = append(steps, scripted.Calls(scripted.Call(name, arguments)))
	}
	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: scripted.New(append(steps, scripted.Text("Done."))...)}, runtime.WithTools(tool))
	if err != nil {
		log.Fatal(err)
	}
	session := rt.Session("example")
	_, sendErr := session.Send(ctx, "Go ahead.")
	history, err := session.History(ctx)
	if err := errors.Join(sendErr, err, rt.Close(ctx)); err != nil {
		log.Fatal(err)
	}
	for _, message := range history {
		if message.Result != nil {
			fmt.Println(message.Result.Text())
		}
	}
}

func ExampleNew() {
	type forecast struct {
		City string `json:"city"`
		Days int    `json:"days" jsonschema:"maximum=14,default=3"`
	}
	weather := tools.New("weather", "The forecast for a city", func(_ context.Context, in forecast) (string, error) {
		return fmt.Sprintf("%d days of sun in %s", in.Days, in.City), nil
	})

	try(weather, "weather", `{"city": "Oslo"}`, `{"city": "Oslo", "days": "three"}`)
	// Output:
	// 3 days of sun in Oslo
	// error (invalid_arguments): days: want an integer, got "three"
}

func ExampleRaw() {
	schema := json.RawMessage(`{"type": "object", "required": ["id"]}`)
	echo := tools.Raw("echo", "Repeats its arguments", schema, func(_ context.Context, arguments json.RawMessage) (any, error) {
		return arguments, nil
	})

	try(echo, "echo", `{"id": 7}`, `{}`)
	// Output:
	// {"id":7}
	// error (invalid_arguments): id: required, but missing
}

func ExampleKey() {
	visits := tools.NewKey[int]("visits")
	visit := tools.New("visit", "Counts a visit", func(ctx context.Context, _ struct{}) (int, error) {
		n, err := visits.Get(ctx)
		if err != nil {
			return 0, err
		}
		return n + 1, visits.Set(ctx, n+1)
	}, tools.Sequential())

	try(visit, "visit", `{}`, `{}`)
	// Output:
	// 1
	// 2
}

func ExampleCheck() {
	type stay struct{ From, To int }
	book := tools.New("book", "Books a room", func(context.Context, stay) (string, error) { return "Booked", nil },
		tools.Check(func(_ context.Context, in stay) error {
			if in.To <= in.From {
				return errors.New("want a stay that ends after it begins")
			}
			return nil
		}))

	try(book, "book", `{"From": 5, "To": 2}`)
	// Output: error (invalid_arguments): want a stay that ends after it begins
}

func ExampleRetry() {
	replies := make(chan error, 2)
	replies <- tools.Transient(errors.New("too many requests"), 0)
	replies <- nil
	order := tools.New("order", "Places an order", func(context.Context, struct{}) (string, error) {
		return "Placed", <-replies
	}, tools.Retry(3))

	try(order, "order", `{}`)
	// Output: Placed
}
