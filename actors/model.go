package actors

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/internal/summary"
	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// modelJob is one model request, or one summary. It runs on a goroutine of its
// own, and goes back to the session with the outcome filled in. Of the session
// it uses only sys and self, which never change.
type modelJob struct {
	mayComeLate
	session  *session
	ctx      context.Context
	cancel   context.CancelFunc
	agent    *Agent
	state    messages.State
	turnSpan *telemetry.Operation
	request  models.Request
	summary  *summary.Job

	model models.Model
	offer *toolset

	response *models.Response
	took     time.Duration
	failure  *messages.Error
}

func (j *modelJob) run() {
	sys, returned := j.session.sys, false
	defer func() {
		if !returned {
			j.failure = sys.panicked("the model request", recover())
		}
		sys.send(j.session.self, j)
	}()
	err := j.prepare(sys)
	switch {
	case err != nil:
	case j.summary != nil:
		j.summary.Model, j.summary.Request = j, j.request
		err = j.summary.Run(j.ctx)
	default:
		began := time.Now()
		j.response, err = j.Generate(j.ctx, &j.request)
		j.took = time.Since(began)
	}
	j.failure, returned = modelFailure(err), true
}

func modelFailure(err error) *messages.Error {
	if err == nil {
		return nil
	}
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
	if budget.Per != "" && budget.Per != Day && budget.Per != Month {
		return invalid("the tenant's budget is per %q; want %q, %q, or none for all time", budget.Per, Day, Month)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Limits.StoreTimeout)
	defer cancel()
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
