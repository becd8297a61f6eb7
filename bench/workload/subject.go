package workload

import (
	"context"
	"encoding/json"
	"strconv"
	"sync/atomic"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/openai"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

// NewTools returns the tools, for this runtime.
func NewTools(count int) []tools.Tool {
	list := make([]tools.Tool, count)
	for i := range list {
		list[i] = tools.New(ToolName(i), Description, Run)
	}
	return list
}

// NewModel returns the model that setup asks for, for this runtime.
func NewModel(setup Setup) models.Model {
	if setup.Wire != InProcess {
		api := map[Wire]openai.API{Chat: openai.Chat, Responses: openai.Responses}[setup.Wire]
		return openai.New("bench", openai.WithBaseURL(setup.URL), openai.WithAPIKey("key"), openai.WithAPI(api))
	}
	return models.Func(func(_ context.Context, request *models.Request) (*models.Response, error) {
		if setup.Gate != nil {
			setup.Gate()
		}
		if request.Last().Role == messages.RoleTool {
			return answering, nil
		}
		return calling, nil
	})
}

var answering, calling = func() (*models.Response, *models.Response) {
	calls := make([]messages.Call, Calls)
	for i := range calls {
		calls[i] = messages.Call{Name: ToolName(i), Arguments: json.RawMessage(Arguments)}
	}
	usage := messages.Usage{Input: 100, Output: 50}
	return &models.Response{Message: messages.Assistant(Answer), Usage: usage}, &models.Response{Message: messages.Message{Calls: calls}, Usage: usage}
}()

// Messages turns texts from [History] into this runtime's messages.
func Messages(history []string) []messages.Message {
	return Alternate(history, messages.User, messages.Assistant)[:len(history)]
}

// Runtime is this runtime through its public API, with default settings but for
// options: arguments are validated and every turn is journaled.
func Runtime(setup Setup, options ...runtime.Option) (Subject, error) {
	return Agent(setup, runtime.Agent{Instructions: Instructions, Model: NewModel(setup)}, options...)
}

// Agent is [Runtime] with an agent of the caller's.
func Agent(setup Setup, agent runtime.Agent, options ...runtime.Option) (Subject, error) {
	rt, err := runtime.New(agent, append(options, runtime.WithTools(NewTools(Tools)...))...)
	if err != nil {
		return Subject{}, err
	}
	ctx := context.Background()
	var opened atomic.Int64
	return Subject{
		Open: func(history []string) (Conversation, error) {
			session := rt.Session(strconv.FormatInt(opened.Add(1), 10))
			turn := func(ctx context.Context) (int, error) { return stream(ctx, session) }
			if setup.Wire == InProcess {
				turn = func(ctx context.Context) (int, error) {
					reply, err := session.Send(ctx, Question)
					return len(reply.Text), err
				}
			}
			if setup.Started {
				turn = func(ctx context.Context) (int, error) {
					_, err := session.Start(ctx, Question)
					return len(Answer), err
				}
			}
			return Conversation{Turn: turn, Close: func() { _ = session.Delete(ctx) }}, session.Import(ctx, Messages(history)...)
		},
		Close: func() { _ = rt.Close(ctx) },
	}, nil
}

func stream(ctx context.Context, session runtime.Session) (received int, _ error) {
	for event, err := range session.Stream(ctx, Question) {
		if err != nil {
			return 0, err
		}
		if event.Result != nil && event.Result.Error != nil {
			return 0, event.Result.Error
		}
		if event.Type == messages.EventTextDelta {
			received += len(event.Text)
		}
	}
	return received, nil
}
