package actors

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/internal/summary"
	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// modelJob is one model request, or one summary. It runs on a goroutine of its
// own, and goes back to the session with the outcome filled in. Of the session
// it uses only sys and self, which never change.
type modelJob struct {
	mayComeLate
	session      *session
	ctx          context.Context
	cancel       context.CancelFunc
	agent        *Agent
	state        messages.State
	answerSchema json.RawMessage
	turnSpan     *telemetry.Operation
	request      models.Request
	summary      *summary.Job

	model models.Model
	offer *toolset

	message   *messages.Message
	usage     messages.Usage
	took      time.Duration
	truncated bool
	// refusals has the results of the calls that must not run, by position.
	refusals  []*messages.Result
	badAnswer error
	failure   *messages.Error
}

// start takes a new goroutine rather than a parked one, whose grown stack
// would sit unused for as long as the model thinks.
func (j *modelJob) start() {
	j.session.sys.dispatcher.alive.Add(1)
	go j.run()
}

func (j *modelJob) run() {
	sys, returned := j.session.sys, false
	defer func() {
		if !returned {
			j.failure = sys.panicked("the model request", recover())
		}
		sys.send(j.session.self, j)
		sys.dispatcher.alive.Add(-1)
	}()
	err := j.prepare(sys)
	switch {
	case err != nil:
	case j.summary != nil:
		err = j.summarise()
	default:
		began := time.Now()
		var response *models.Response
		if response, err = j.Generate(j.ctx, &j.request); err == nil {
			j.took = time.Since(began)
			err = j.digest(sys, response)
		}
	}
	j.failure, returned = modelFailure(err), true
}

func modelFailure(err error) *messages.Error {
	if summary.IsOverflow(err) {
		return messages.AsError(err, messages.CodeOverflow)
	}
	return messages.AsError(err, messages.CodeModel)
}

// prepare settles the instructions, the model and the tools on offer.
func (j *modelJob) prepare(sys *System) error {
	tenant := j.request.Session.Tenant
	if sys.TenantBudget != nil {
		if err := sys.checkTenantBudget(j.ctx, tenant); err != nil {
			return err
		}
	}
	j.model, j.offer = j.agent.Model, sys.table.visible(tenant).offeredTo(j.agent)
	j.request.Instructions = j.agent.Instructions
	if j.agent.Prepare != nil {
		if err := j.letAgentPrepare(); err != nil {
			return messages.AsError(err, messages.CodeFailed)
		}
	}
	if j.summary == nil {
		j.request.Tools = j.offer.definitions
	}
	return nil
}

func (s *System) checkTenantBudget(ctx context.Context, tenant string) error {
	budget := s.TenantBudget(tenant)
	if budget.Tokens <= 0 {
		return nil
	}
	usage, err := s.Store.Usage(ctx, tenant, budget.Per.start(time.Now()))
	if problem := spent("tenant", usage, budget.Tokens); problem != nil {
		return problem
	}
	return journal.StoreError(err)
}

func (j *modelJob) letAgentPrepare() error {
	step := &Step{
		Session: j.request.Session, User: j.request.User, State: j.state,
		Instructions: j.request.Instructions, Model: j.model, Tools: j.offer.names(),
	}
	if err := j.agent.Prepare(j.ctx, step); err != nil {
		return err
	}
	kept := slices.Sorted(slices.Values(step.Tools))
	j.model, j.request.Instructions = step.Model, step.Instructions
	j.offer = j.offer.only(func(tool *registered) bool {
		_, found := slices.BinarySearch(kept, tool.Name)
		return found
	})
	return nil
}

func (j *modelJob) summarise() (err error) {
	j.summary.Model, j.summary.Request = j, j.request
	j.message, err = j.summary.Run(j.ctx)
	j.usage = totalled(j.summary.Usage)
	return err
}

// Generate is the model inside the middleware and a span.
func (j *modelJob) Generate(ctx context.Context, request *models.Request) (*models.Response, error) {
	model := j.model
	if j.turnSpan != nil {
		model = models.Func(j.traced)
	}
	response, err := around(model, j.session.sys.ModelMiddleware).Generate(ctx, request)
	if response == nil && err == nil {
		err = errors.New("the model returned neither a response nor an error")
	}
	return response, err
}

func around(model models.Model, middlewares []models.Middleware) models.Model {
	for _, middleware := range slices.Backward(middlewares) {
		next := model
		model = models.Func(func(ctx context.Context, request *models.Request) (*models.Response, error) {
			return middleware(ctx, request, next)
		})
	}
	return model
}

func (j *modelJob) traced(ctx context.Context, request *models.Request) (*models.Response, error) {
	span := j.turnSpan.StartRequest(j.model)
	var usage messages.Usage
	failure := &messages.Error{Code: messages.CodePanic}
	defer func() { span.EndRequest(usage, failure) }()
	response, err := j.model.Generate(span.In(ctx), request)
	if failure = modelFailure(err); response != nil {
		usage = response.Usage
	}
	return response, err
}

// digest turns a response into a message that is safe to store and to send
// back to any provider, whatever the model wrote.
func (j *modelJob) digest(sys *System, response *models.Response) error {
	j.usage, j.truncated = totalled(response.Usage), response.Truncated
	calls := response.Message.Calls
	if limit := sys.Limits.CallsPerReply; len(calls) > limit {
		return messages.Errorf(messages.CodeTooLarge, "the model asked for %d calls in one reply, over the limit of %d", len(calls), limit)
	}
	j.message = &messages.Message{Role: messages.RoleAssistant, Parts: slices.Clone(response.Message.Parts), Echo: response.Message.Echo}
	for i, part := range j.message.Parts {
		j.message.Parts[i].Text = validText(part.Text)
	}
	if len(calls) > 0 {
		j.digestCalls(sys, calls)
	} else if j.answerSchema != nil {
		j.badAnswer = sys.answers.Check(j.answerSchema, j.message.Text())
	}
	return nil
}

func (j *modelJob) digestCalls(sys *System, calls []messages.Call) {
	const maxName = 256
	j.message.Calls = make([]messages.Call, len(calls))
	for i, asked := range calls {
		arguments, problem := sys.normalize(asked.Arguments)
		name := asked.Name
		if tool := j.offer.find(name); tool != nil {
			name = tool.Name // one copy for every history
		} else {
			name = validText(name[:min(len(name), maxName)])
			problem = toolrun.Unknown(name, j.offer.names())
		}
		j.message.Calls[i] = messages.Call{ID: newCallID(), Name: name, Arguments: arguments, ProviderID: validText(asked.ProviderID)}
		if problem != nil {
			if j.refusals == nil {
				j.refusals = make([]*messages.Result, len(calls))
			}
			j.refusals[i] = sys.failure(problem)
		}
	}
}

func (s *System) normalize(arguments json.RawMessage) (json.RawMessage, *messages.Error) {
	return toolrun.NormalizeArguments(arguments, s.Limits.ArgumentBytes, s.Limits.ArgumentDepth)
}

func totalled(usage messages.Usage) messages.Usage {
	usage.Total = max(usage.Total, usage.Input+usage.Output)
	return usage
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// newCallID returns nine letters and digits, the one form that every provider accepts.
func newCallID() string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	var id [9]byte
	bits := rand.Uint64()
	for i := range id {
		id[i], bits = alphabet[bits%uint64(len(alphabet))], bits/uint64(len(alphabet))
	}
	return string(id[:])
}
