package simulate

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/tools"
)

// The simulation stands in for models and tools as the innermost middleware. So
// it makes no difference how they reached the runtime: through Prepare, a
// sub-agent, an option, a source or a later Register.

const longestHang = 3 * time.Second

// The state of faked tools: a list of the calls that changed it, and a number
// that depends on their order.
var (
	trail  = tools.NewKey[[]string]("simulate.trail")
	digest = tools.NewKey[uint32]("simulate.digest")
)

// answerRequest never calls the model that it is given.
func (h *host) answerRequest(ctx context.Context, request *models.Request, _ models.Model) (*models.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ledger := h.ledgerOf(request.Session.ID)
	if err := checkPairs(request.Messages); err != nil {
		h.violate(CheckPairedCalls, request.Session.ID, ledger.number, "in a model request, %v", err)
	}
	key, _ := stepOf(request.Messages)
	ledger.beginRequest(key)
	defer ledger.end()
	response, err := h.model.Generate(ctx, request)
	if refusal, ok := errors.AsType[*models.Error](err); ok && refusal.Code == codeUnpaired {
		h.violate(CheckPairedCalls, request.Session.ID, ledger.number, "on the wire, %s", refusal.Message)
	}
	if err != nil || len(response.Message.Calls) == 0 || slices.ContainsFunc(response.Message.Calls, h.mayNeedPerson) {
		ledger.recall()
	}
	return response, err
}

func (h *host) mayNeedPerson(call messages.Call) bool {
	tool := h.current.Load().tools[call.Name]
	return tool.NeedsApproval || tool.Agent != ""
}

// answerCall calls the tool only if the configuration names it.
func (h *host) answerCall(ctx context.Context, arguments json.RawMessage, tool tools.Handler) (tools.Output, error) {
	call := tools.CallFrom(ctx)
	ledger := h.ledgerOf(call.Session)
	step := ledger.beginCall()
	defer ledger.end()
	d := newDice(h.Seed, mix(mix(step, call.Tool), string(arguments)))
	run := toolRun{callID: call.ID}
	switch fault := d.fault(h.Faults, callFaults); {
	case fault != "":
		ledger.ran(run)
		h.tally.caused(fault)
		return tools.Output{}, misbehave(ctx, fault)
	case actors.Matches(h.Pure, call.Tool):
		run.again = func(ctx context.Context) error {
			_, err := tool(ctx, arguments)
			return err
		}
	case !actors.Matches(h.Real, call.Tool):
		run.again = fakeChange(d, call.ID, h.Faults > 0)
		tool = fakeTool(d.around(h.Latency/10), run.again)
	}
	ledger.ran(run)
	return tool(ctx, arguments)
}

func fakeTool(took time.Duration, change func(context.Context) error) tools.Handler {
	return func(ctx context.Context, _ json.RawMessage) (tools.Output, error) {
		if err := change(ctx); err != nil {
			return tools.Output{}, err
		}
		return tools.Text("done (simulated)"), sleep(ctx, took)
	}
}

// fakeChange picks one of the ways in which a tool can use state. All that write
// add to the trail, so that any two of them show the order of their commits.
func fakeChange(d dice, callID string, mayConflict bool) func(context.Context) error {
	way := d.IntN(6)
	return func(ctx context.Context) (err error) {
		fold := func(sum uint32) (uint32, error) { return uint32(mix(uint64(sum), callID)), nil }
		switch {
		case way == 0:
			return nil
		case way == 1:
			err = digest.Update(ctx, fold)
		case way <= 3 && mayConflict:
			sum, readErr := digest.Get(ctx)
			sum, _ = fold(sum)
			err = errors.Join(readErr, digest.Set(ctx, sum))
		}
		return errors.Join(err, tools.Append(ctx, trail, callID))
	}
}

func misbehave(ctx context.Context, fault Fault) error {
	spoil := func() { _ = tools.Append(ctx, trail, "must not be kept") } // refused once the call has ended
	spoil()
	switch fault {
	case FaultPanic:
		panic("a simulated panic")
	case FaultHang:
		_ = sleep(ctx, longestHang)
		spoil()
		return tools.Errorf(messages.CodeTimeout, "a simulated hang")
	default:
		return errors.New("a simulated failure")
	}
}
