package journal

import (
	"fmt"
	"slices"

	"github.com/agentruntime/agent-runtime/messages"
)

// BytesPerToken errs on the side of too many tokens for English, and is about
// right for JSON and Chinese.
const BytesPerToken = 3

// measurement is the provider's token count for the window when it had this weight.
type measurement struct{ tokens, weight int }

// Weight estimates a message's share of a model's window, in bytes of text.
func Weight(message *messages.Message) int {
	const framing, image = 16, 1500 * BytesPerToken
	weight, parts := framing, message.Parts
	if result := message.Result; result != nil {
		parts = result.Parts
		if result.Error != nil {
			weight += len(result.Error.Message)
		}
	}
	for _, part := range parts {
		weight += len(part.Text)
		if part.Image != nil {
			weight += image
		}
	}
	for _, call := range message.Calls {
		weight += framing + len(call.Name) + len(call.Arguments)
	}
	return weight
}

// weigh counts a message that enters the window, or with sign -1 leaves it.
func (s *Session) weigh(message *messages.Message, sign int) {
	s.weight += sign * Weight(message)
	for _, image := range message.Images() {
		s.attached += sign * len(image.Data)
	}
	if message.Result != nil {
		s.attached += sign * len(message.Result.Data)
	}
	if message.Echo != nil {
		s.attached += sign * len(message.Echo.Data)
	}
}

// Weight returns the weight of the whole window.
func (s *Session) Weight() int { return s.weight }

// Tokens estimates the size of the next request, from the provider's last
// count where there is one.
func (s *Session) Tokens() int {
	return s.measured.tokens + (s.weight-s.measured.weight)/BytesPerToken
}

// History returns a copy of the window, with the running step's results so far.
func (s *Session) History() []messages.Message {
	history := make([]messages.Message, len(s.Window))
	for i, message := range s.Window {
		history[i] = message.Clone()
	}
	if s.Turn != nil && s.Turn.Open > 0 {
		for _, call := range s.Turn.Step() {
			if call.Result != nil {
				history = append(history, messages.Message{Role: messages.RoleTool, Result: call.Result}.Clone())
			}
		}
	}
	return history
}

func (s *Session) add(message *messages.Message) error {
	if message == nil {
		return errNoMessage
	}
	s.Window = append(s.Window, message)
	s.weigh(message, 1)
	return nil
}

// addResults puts a finished step's results into the window in call order,
// whichever finished first.
func (s *Session) addResults() {
	step := s.Turn.Step()
	results := make([]messages.Message, len(step))
	for i, call := range step {
		results[i] = messages.Message{Role: messages.RoleTool, Result: call.Result}
		s.Window = append(s.Window, &results[i])
		s.weigh(&results[i], 1)
	}
}

func (s *Session) compact(fact messages.Compacted) error {
	if s.whole {
		return nil
	}
	if fact.Summary == nil || fact.Dropped < 0 || fact.Dropped > len(s.Window) {
		return fmt.Errorf("cannot replace %d of %d messages", fact.Dropped, len(s.Window))
	}
	s.weigh(fact.Summary, 1)
	for _, message := range s.Window[:fact.Dropped] {
		s.weigh(message, -1)
	}
	s.Window = slices.Concat([]*messages.Message{fact.Summary}, s.Window[fact.Dropped:])
	s.measured = measurement{}
	return nil
}
