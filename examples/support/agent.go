package main

import (
	"context"
	"crypto/subtle"
	"fmt"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/tools"
)

// What a conversation remembers besides its messages.
var (
	verified   = tools.NewKey[bool]("verified")
	wrongCodes = tools.NewKey[int]("wrong_codes")
)

const maxWrongCodes = 3

func newRuntime(model models.Model, store stores.Store, all shops) (*runtime.Runtime, error) {
	expert := runtime.Agent{
		Name:         "policy_expert",
		Description:  "Answers a question about this shop's terms.",
		Instructions: "Answer in one sentence, from the policy alone.",
		Model:        model,
		Tools:        []string{"read_policy"},
		MaxSteps:     4,
	}
	support := runtime.Agent{
		Name:         "support",
		Instructions: "You are a shop's support agent. Leave questions about its terms to policy_expert.",
		Model:        model,
		Tools:        []string{"get_order", "verify_identity", "refund", "policy_expert"},
		Budget:       runtime.Budget{TurnCalls: 10, TurnTokens: 50_000, TurnTime: 2 * time.Minute},
		Prepare:      lockRefunds,
	}
	return runtime.New(support,
		runtime.WithAgents(expert),
		runtime.WithTools(
			runtime.AgentTool(expert),
			tools.New("read_policy", "The shop's terms", all.readPolicy, tools.Idempotent()),
			tools.New("get_order", "One of the customer's orders", all.getOrder, tools.Idempotent()),
			// Sequential, so that guesses in one reply see each other's count.
			tools.New("verify_identity", "Checks the code that was sent to the customer's phone", all.verify, tools.Sequential()),
			// The check keeps hopeless requests from the staff.
			tools.New("refund", "Pays an order back in full", all.refund,
				tools.Check(all.checkOrder), tools.NeedsApproval(), tools.Idempotent()),
		),
		runtime.WithTenantBudget(func(tenant string) runtime.TenantBudget {
			return runtime.TenantBudget{Tokens: all[tenant].dailyTokens, Per: runtime.Day}
		}),
		runtime.WithStore(store),
		runtime.WithAutoResume(),
	)
}

// lockRefunds runs before each model request. A hidden tool cannot be called,
// whatever the customer talks the model into.
func lockRefunds(_ context.Context, step *runtime.Step) error {
	known, err := verified.In(step.State)
	if !known {
		step.Hide("refund")
		step.Instructions += " For a refund, first ask for the code that was sent to the customer's phone."
	}
	return err
}

// Tenant and customer come from the call, so the model cannot choose them.

func (all shops) readPolicy(ctx context.Context, _ struct{}) (string, error) {
	return all[tools.CallFrom(ctx).Tenant].policy, nil
}

type orderInput struct {
	Order string `json:"order" jsonschema_description:"Order number, as on the receipt"`
}

func (all shops) getOrder(ctx context.Context, in orderInput) (order, error) {
	call := tools.CallFrom(ctx)
	return all[call.Tenant].order(call.User, in.Order)
}

func (all shops) checkOrder(ctx context.Context, in orderInput) error {
	_, err := all.getOrder(ctx, in)
	return err
}

func (all shops) refund(ctx context.Context, in orderInput) (string, error) {
	call := tools.CallFrom(ctx)
	// The key is the same on every attempt, so a repeat after a crash pays nothing.
	return fmt.Sprintf("Order %s is refunded.", in.Order), all[call.Tenant].refund(in.Order, call.Key)
}

type codeInput struct {
	Code string `json:"code" jsonschema:"pattern=^[0-9]{6}$"`
}

func (all shops) verify(ctx context.Context, in codeInput) (string, error) {
	call := tools.CallFrom(ctx)
	wrong, err := wrongCodes.Get(ctx)
	switch {
	case err != nil:
		return "", err
	case wrong >= maxWrongCodes:
		return "", tools.Errorf(messages.CodePermissionDenied, "too many wrong codes; the customer must phone the shop")
	case subtle.ConstantTimeCompare([]byte(in.Code), []byte(all[call.Tenant].codes[call.User])) != 1:
		// Not an error: a call that fails changes no state, and this guess must count.
		return "That code is wrong.", wrongCodes.Set(ctx, wrong+1)
	default:
		return "The customer is verified.", verified.Set(ctx, true)
	}
}
