// Selfcorrect shows an agent that corrects its own bad calls. There is no retry
// code in it: a refused call is a result like any other, which tells the model
// what was wrong and what would be right.
//
// It needs no key and no network. The model is a script (see script.go); the
// runtime, the tool and the errors are real.
//
//	go run ./examples/selfcorrect
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

type forecast struct {
	City string `json:"city"`
	Days int    `json:"days" jsonschema:"minimum=1,maximum=14"`
}

var weather = tools.New("get_forecast", "The weather in a city over the next days",
	func(_ context.Context, in forecast) (string, error) {
		return fmt.Sprintf("%s has %d days of made-up sunshine ahead.", in.City, in.Days), nil
	})

func main() {
	if err := converse(context.Background(), weather, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func converse(ctx context.Context, tool tools.Tool, out io.Writer) error {
	rt, err := runtime.New(runtime.Agent{Model: carelessModel(), MaxSteps: 6}, runtime.WithTools(tool))
	if err != nil {
		return err
	}
	defer rt.Close(ctx)

	fmt.Fprintf(out, "The model is a script, not a language model. The errors are the runtime's own.\n\nuser:  %s\n", question)
	for event, err := range rt.Session("trip").Stream(ctx, question) {
		if err != nil {
			return err
		}
		switch event.Type {
		case messages.EventModelReplied:
			for _, call := range event.Message.Calls {
				fmt.Fprintf(out, "model: %s %s\n", call.Name, call.Arguments)
			}
		case messages.EventCallFinished:
			fmt.Fprintf(out, "tool:  %s\n", event.Result.Text())
		case messages.EventTurnEnded:
			fmt.Fprintf(out, "model: %s\n", event.Reply.Text)
		}
	}
	return nil
}
