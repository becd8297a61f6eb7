// Package prompted gives tool calling to a model that has none. It lists the
// tools in the instructions, and reads calls out of the reply's text.
package prompted

import (
	"context"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

// Model is a text-only model that can call tools.
type Model struct{ inner models.Model }

// New wraps a model. That model is offered no tools, and sees earlier calls and
// their results as text.
func New(model models.Model) *Model { return &Model{inner: model} }

// Name implements [models.Named] with the wrapped model's name.
func (m *Model) Name() (provider, model string) { return models.NameOf(m.inner) }

// CloseIdleConnections passes the call on to the wrapped model.
func (m *Model) CloseIdleConnections() { models.CloseIdleConnections(m.inner) }

// Generate implements [models.Model]. The text of a call is in neither the
// deltas nor the reply's text.
func (m *Model) Generate(ctx context.Context, request *models.Request) (*models.Response, error) {
	plain := *request
	plain.Tools = nil
	plain.Messages, plain.Cache = request.Cache.Derive(request.Messages, asText)
	if len(request.Tools) == 0 {
		return m.inner.Generate(ctx, &plain)
	}
	plain.Instructions = instructions(request)

	live := &splitter{tools: request.Tools}
	if request.OnDelta != nil {
		plain.OnDelta = func(delta models.Delta) {
			switch delta.Kind {
			case models.DeltaText:
				emit(request, live.write(delta.Text))
				return
			case models.DeltaReset:
				*live = splitter{tools: request.Tools}
			}
			request.OnDelta(delta)
		}
	}
	response, err := m.inner.Generate(ctx, &plain)
	if err != nil {
		return nil, err
	}
	emit(request, live.close())
	return withCalls(*response, request.Tools)
}

func emit(request *models.Request, text string) {
	if text != "" {
		request.Emit(models.DeltaText, text)
	}
}

// withCalls reads the whole reply again, since a model need not send deltas.
func withCalls(response models.Response, tools []*messages.ToolDefinition) (*models.Response, error) {
	whole := splitter{tools: tools}
	text := whole.write(response.Message.Text()) + whole.close()
	if len(whole.calls) == 0 {
		return &response, nil
	}
	if response.Truncated {
		return nil, wire.CutCalls("output limit")
	}
	parts := slices.DeleteFunc(slices.Clone(response.Message.Parts), func(part messages.Part) bool { return part.Kind == messages.PartText })
	if text = strings.TrimSpace(text); text != "" {
		parts = append(parts, messages.TextPart(text))
	}
	response.Message.Parts, response.Message.Calls = parts, whole.calls
	return &response, nil
}
