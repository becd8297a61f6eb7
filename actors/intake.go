package actors

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentruntime/agent-runtime/messages"
)

// What a host hands in is checked and copied here, before it becomes a command.

// CheckParts refuses content that is over a limit, or is not what it claims to be.
func (s *System) CheckParts(parts []messages.Part) error {
	var text, images int
	for _, part := range parts {
		switch {
		case part.Kind == messages.PartText || part.Kind == messages.PartReasoning:
			text += len(part.Text)
		case part.Kind != messages.PartImage || part.Image == nil:
			return invalid("a part of kind %q: want text, reasoning, or an image with its data", part.Kind)
		case !slices.Contains(imageTypes, part.Image.MediaType) || len(part.Image.Data) == 0:
			return invalid("an image of type %q with %d bytes: want data of type %s", part.Image.MediaType, len(part.Image.Data), strings.Join(imageTypes, ", "))
		default:
			images += len(part.Image.Data)
		}
	}
	switch {
	case text > s.Limits.MessageBytes:
		return messages.Errorf(messages.CodeTooLarge, "the message has %d bytes of text, over the limit of %d", text, s.Limits.MessageBytes)
	case images > s.Limits.ImageBytes:
		return messages.Errorf(messages.CodeTooLarge, "the message has %d bytes of images, over the limit of %d", images, s.Limits.ImageBytes)
	case slices.ContainsFunc(parts, func(part messages.Part) bool { return !utf8.ValidString(part.Text) }):
		return invalid("the message is not valid UTF-8")
	}
	return nil
}

// imageTypes are those that every provider takes. Any other would make each
// later request of the session fail.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// CopyChanges returns a checked copy of a host's changes, with compact values.
func (s *System) CopyChanges(changes []messages.Change) ([]messages.Change, error) {
	changes = slices.Clone(changes)
	for i, change := range changes {
		if !utf8.ValidString(change.Key) || !utf8.Valid(change.Value) {
			return nil, invalid("state %q: want UTF-8 text", change.Key)
		}
		if change.Op == messages.ChangeDelete {
			changes[i].Value = nil
			continue
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, change.Value); err != nil {
			return nil, invalid("state %q: want a JSON value: %v", change.Key, err)
		}
		changes[i].Value = compact.Bytes()
	}
	return changes, nil
}

// CopyHistory returns a checked copy of messages from elsewhere. Every call must
// be followed by its result; they come back in call order, under new ids.
func (s *System) CopyHistory(history []messages.Message) ([]*messages.Message, error) {
	copied := make([]*messages.Message, 0, len(history))
	for i := 0; i < len(history); i += 1 + len(history[i].Calls) {
		step, err := s.copyStep(history[i], history[i+1:])
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i, err)
		}
		copied = append(copied, step...)
	}
	return copied, nil
}

// copyStep copies a user or assistant message, and its results from the start of rest.
func (s *System) copyStep(message messages.Message, rest []messages.Message) ([]*messages.Message, error) {
	switch {
	case message.Role != messages.RoleUser && message.Role != messages.RoleAssistant:
		return nil, invalid("the role is %q: want user or assistant, or tool right after its call", message.Role)
	case message.Role == messages.RoleUser && len(message.Calls) > 0:
		return nil, invalid("a user message cannot have calls")
	case len(message.Calls) > s.Limits.CallsPerReply:
		return nil, messages.Errorf(messages.CodeTooLarge, "%d calls are over the limit of %d", len(message.Calls), s.Limits.CallsPerReply)
	}
	if err := s.CheckParts(message.Parts); err != nil {
		return nil, err
	}
	step := []*messages.Message{{Role: message.Role, Parts: messages.CloneParts(message.Parts)}}
	results := slices.Clone(rest[:min(len(rest), len(message.Calls))])
	for _, call := range message.Calls {
		i := slices.IndexFunc(results, func(m messages.Message) bool { return m.Result != nil && m.Result.CallID == call.ID })
		if i < 0 {
			return nil, invalid("call %q is not followed by its result", call.ID)
		}
		result := results[i].Result.Clone()
		results = slices.Delete(results, i, i+1)
		if err := s.CheckParts(result.Parts); err != nil {
			return nil, err
		}
		if result.Data != nil && !json.Valid(result.Data) {
			return nil, invalid("the data of call %q is not JSON", call.ID)
		}
		arguments, problem := s.normalize(call.Arguments)
		if problem != nil {
			return nil, invalid("call %q: %v", call.ID, problem)
		}
		result.CallID, result.Name = newCallID(), validText(call.Name)
		step[0].Calls = append(step[0].Calls, messages.Call{ID: result.CallID, Name: result.Name, Arguments: arguments})
		step = append(step, &messages.Message{Role: messages.RoleTool, Result: &result})
	}
	return step, nil
}

func invalid(format string, args ...any) error {
	return messages.Errorf(messages.CodeInvalidRequest, format, args...)
}
