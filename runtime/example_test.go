package runtime_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/calculator"
)

// The examples use a scripted model, so that they need no key. A real one is
// made by a call such as openai.New("gpt-6.2-sol").
func Example() {
	type lookup struct {
		Order int `json:"order" jsonschema_description:"Order number, as on the receipt"`
	}
	status := tools.New("order_status", "Where an order is now", func(_ context.Context, in lookup) (string, error) {
		return fmt.Sprintf("order %d: shipped", in.Order), nil
	})
	model := scripted.New(
		scripted.Calls(scripted.Call("order_status", `{"order": 1017}`)),
		scripted.Text("It is on its way."),
	)

	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: model}, runtime.WithTools(status))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	reply, err := rt.Session("customer-42").Send(ctx, "Where is order 1017?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Calls[0].Output)
	fmt.Println(reply.Text)
	// Output:
	// order 1017: shipped
	// It is on its way.
}

func ExampleSession_Stream() {
	model := scripted.New(
		scripted.Calls(scripted.Call("calculator", `{"expression": "2 ^ 10"}`)),
		scripted.Text("That makes 1024.").Chunked(4),
	)
	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: model}, runtime.WithTools(calculator.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	for event, err := range rt.Session("s").Stream(ctx, "What is 2 to the 10th?") {
		if err != nil {
			log.Fatal(err)
		}
		switch event.Type {
		case messages.EventCallFinished:
			fmt.Printf("[%s: %s]\n", event.Result.Name, event.Result.Text())
		case messages.EventTextDelta:
			fmt.Print(event.Text)
		case messages.EventReset: // a retry takes back the text so far
			fmt.Println(" [starting again]")
		case messages.EventTurnEnded:
			fmt.Printf("\n[%s]\n", event.Reply.Status)
		}
	}
	// Output:
	// [calculator: 1024]
	// That makes 1024.
	// [done]
}

func ExampleSession_Approve() {
	refund := tools.New("refund", "Pays an order back", func(_ context.Context, in struct{ Order int }) (string, error) {
		fmt.Println("refunding", in.Order)
		return "refunded", nil
	}, tools.NeedsApproval())
	model := scripted.New(scripted.Calls(scripted.Call("refund", `{"Order": 1017}`)), scripted.Text("Your money is on its way."))

	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: model}, runtime.WithTools(refund))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	session := rt.Session("s")
	reply, err := session.Send(ctx, "Refund order 1017")
	for err == nil && reply.Status == messages.StatusAwaitingApproval {
		// With a lasting store, the answer can come days later, in another process.
		for _, call := range reply.Pending {
			fmt.Printf("approving %s %s\n", call.Name, call.Arguments)
			if err := session.Approve(ctx, call.ID); err != nil {
				log.Fatal(err)
			}
		}
		reply, err = session.Wait(ctx, reply.Turn)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Text)
	// Output:
	// approving refund {"Order":1017}
	// refunding 1017
	// Your money is on its way.
}

// The calls of one reply run in parallel. Their changes all count, in the model's order.
func ExampleSession_State() {
	basket := tools.NewKey[[]string]("basket")
	add := tools.New("add", "Puts an item in the basket", func(ctx context.Context, in struct{ Item string }) (string, error) {
		return "added", tools.Append(ctx, basket, in.Item)
	})
	model := scripted.New(
		scripted.Calls(scripted.Call("add", `{"Item": "tea"}`), scripted.Call("add", `{"Item": "milk"}`)),
		scripted.Text("Anything else?"),
	)
	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: model}, runtime.WithTools(add))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	session := rt.Session("s")
	seed, err := basket.To([]string{"bread"})
	if err != nil {
		log.Fatal(err)
	}
	if err := session.SetState(ctx, seed); err != nil {
		log.Fatal(err)
	}
	if _, err := session.Send(ctx, "Add tea and milk"); err != nil {
		log.Fatal(err)
	}
	state, err := session.State(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(basket.In(state))
	// Output: [bread tea milk] <nil>
}

// The first answer breaks the schema, so the model is told why and asked again.
func ExampleAsk() {
	type triage struct {
		Team    string `json:"team" jsonschema:"enum=billing,enum=shipping"`
		Urgency int    `json:"urgency" jsonschema:"minimum=1,maximum=3"`
	}
	model := scripted.New(
		scripted.Text(`{"team": "money", "urgency": 2}`),
		scripted.Text(`{"team": "billing", "urgency": 2}`),
	)
	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: model})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	ticket, _, err := runtime.Ask[triage](ctx, rt.Session("s"), "Triage this: I was charged twice.")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", ticket)
	// Output: {Team:billing Urgency:2}
}

func ExampleAgentTool() {
	translator := runtime.Agent{
		Name:        "translator",
		Description: "Translates text into French.",
		Model:       scripted.New(scripted.Text("Bonjour")),
		Tools:       []string{}, // none; nil would mean all, itself included
	}
	lead := runtime.Agent{Model: scripted.New(
		scripted.Calls(scripted.Call("translator", `{"task": "Good morning"}`)),
		scripted.Text("In Paris, say bonjour."),
	)}
	ctx := context.Background()
	rt, err := runtime.New(lead, runtime.WithAgents(translator), runtime.WithTools(runtime.AgentTool(translator)))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	reply, err := rt.Session("s").Send(ctx, "How do I greet people in Paris?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Calls[0].Name, "said", reply.Calls[0].Output)
	fmt.Println(reply.Text)
	// Output:
	// translator said Bonjour
	// In Paris, say bonjour.
}

// Prepare decides, before each model request, which tools are on offer.
func ExampleStep_Hide() {
	verified := tools.NewKey[bool]("verified")
	verify := tools.New("verify", "Checks who the customer is", func(ctx context.Context, _ struct{}) (string, error) {
		return "verified", verified.Set(ctx, true)
	})
	refund := tools.New("refund", "Pays an order back", func(context.Context, struct{}) (string, error) {
		return "refunded", nil
	})
	agent := runtime.Agent{
		Model: scripted.New(scripted.Calls(scripted.Call("verify", "{}")), scripted.Text("Which order?")),
		Prepare: func(_ context.Context, step *runtime.Step) error {
			known, err := verified.In(step.State)
			if !known {
				step.Hide("refund")
			}
			fmt.Println("on offer:", step.Tools)
			return err
		},
	}
	ctx := context.Background()
	rt, err := runtime.New(agent, runtime.WithTools(verify, refund))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	if _, err := rt.Session("s").Send(ctx, "I want my money back"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// on offer: [verify]
	// on offer: [refund verify]
}

// A guardrail answers in the model's place.
func ExampleWithModelMiddleware() {
	guard := func(ctx context.Context, request *models.Request, next models.Model) (*models.Response, error) {
		if last := request.Last(); strings.Contains(last.Text(), "diagnose") {
			return &models.Response{Message: messages.Assistant("Please ask a doctor.")}, nil
		}
		return next.Generate(ctx, request)
	}
	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: scripted.New(scripted.Text("We open at nine."))}, runtime.WithModelMiddleware(guard))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	for _, question := range []string{"Can you diagnose my rash?", "When do you open?"} {
		reply, err := rt.Session("s").Send(ctx, question)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(reply.Text)
	}
	// Output:
	// Please ask a doctor.
	// We open at nine.
}

// An audit trail records who ran what.
func ExampleWithToolMiddleware() {
	audit := func(ctx context.Context, arguments json.RawMessage, next tools.Handler) (tools.Output, error) {
		output, err := next(ctx, arguments)
		call := tools.CallFrom(ctx)
		fmt.Printf("%s of %s ran %s, error: %v\n", call.User, call.Tenant, call.Tool, err)
		return output, err
	}
	model := scripted.New(scripted.Calls(scripted.Call("calculator", `{"expression": "6 * 7"}`)), scripted.Text("42"))
	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: model}, runtime.WithTools(calculator.New()), runtime.WithToolMiddleware(audit))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	if _, err := rt.Tenant("acme").Session("s").Send(ctx, "Six sevens?", runtime.AsUser("alice")); err != nil {
		log.Fatal(err)
	}
	// Output: alice of acme ran calculator, error: <nil>
}
