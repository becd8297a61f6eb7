package scripted

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// Step is what a [Model] does with one request. Its methods return a changed
// copy, and one step can be played any number of times.
type Step struct {
	text      string
	reasoning string
	calls     []messages.Call
	usage     messages.Usage
	truncated bool
	err       error

	gate    <-chan struct{}
	latency time.Duration
	chunk   int
	pace    time.Duration
}

// Text answers in text, which ends the turn.
func Text(text string) Step { return Step{text: text} }

// Calls asks for tool calls.
func Calls(calls ...messages.Call) Step { return Step{calls: calls} }

// Call returns a call for [Calls]. The arguments are passed on as they are, so
// they can be malformed on purpose.
func Call(name, argumentsJSON string) messages.Call {
	return messages.Call{Name: name, Arguments: json.RawMessage(argumentsJSON)}
}

// Fail returns err. With [Step.WithText], it fails after streaming that text.
func Fail(err error) Step { return Step{err: err} }

// After waits for latency before the first output.
func (s Step) After(latency time.Duration) Step { s.latency = latency; return s }

// When waits to receive from gate before anything else. Closing the gate lets
// every request through.
func (s Step) When(gate <-chan struct{}) Step { s.gate = gate; return s }

// Chunked streams the reasoning and the text in deltas of size characters,
// instead of one delta each.
func (s Step) Chunked(size int) Step { s.chunk = size; return s }

// Paced waits for pace after each delta.
func (s Step) Paced(pace time.Duration) Step { s.pace = pace; return s }

// WithText sets the text, such as a remark that comes with calls.
func (s Step) WithText(text string) Step { s.text = text; return s }

// WithReasoning shows reasoning before the text.
func (s Step) WithReasoning(reasoning string) Step { s.reasoning = reasoning; return s }

// WithUsage reports token counts. A zero Total becomes Input plus Output.
func (s Step) WithUsage(usage messages.Usage) Step {
	if usage.Total == 0 {
		usage.Total = usage.Input + usage.Output
	}
	s.usage = usage
	return s
}

// Truncated marks the answer as cut short by the output limit.
func (s Step) Truncated() Step { s.truncated = true; return s }

func (s *Step) play(ctx context.Context, request *models.Request) (*models.Response, error) {
	if s.gate != nil {
		select {
		case <-s.gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := sleep(ctx, s.latency); err != nil {
		return nil, err
	}
	if err := s.stream(ctx, request, models.DeltaReasoning, s.reasoning); err != nil {
		return nil, err
	}
	if err := s.stream(ctx, request, models.DeltaText, s.text); err != nil {
		return nil, err
	}
	if s.err != nil {
		return nil, s.err
	}
	message := messages.Message{Role: messages.RoleAssistant, Calls: slices.Clone(s.calls)}
	if s.reasoning != "" {
		message.Parts = append(message.Parts, messages.Part{Kind: messages.PartReasoning, Text: s.reasoning})
	}
	if s.text != "" {
		message.Parts = append(message.Parts, messages.TextPart(s.text))
	}
	return &models.Response{Message: message, Usage: s.usage, Truncated: s.truncated}, nil
}

func (s *Step) stream(ctx context.Context, request *models.Request, kind models.DeltaKind, text string) error {
	for text != "" {
		delta := prefix(text, s.chunk)
		text = text[len(delta):]
		request.Emit(kind, delta)
		if err := sleep(ctx, s.pace); err != nil {
			return err
		}
	}
	return nil
}

// prefix returns the first n characters of text, or all of it if n is not positive.
func prefix(text string, n int) string {
	if n <= 0 {
		return text
	}
	for i := range text {
		if n == 0 {
			return text[:i]
		}
		n--
	}
	return text
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
