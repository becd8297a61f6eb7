package actors

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
)

// digest returns a copy of a model's reply that is safe to store and to send back
// to any provider, whatever the model wrote. refusals, if not nil, has by
// position the results of the calls that must not run.
func (s *System) digest(reply *messages.Message, offer *toolset) (message *messages.Message, refusals []*messages.Result) {
	const maxName = 256
	message = &messages.Message{Role: messages.RoleAssistant, Parts: slices.Clone(reply.Parts), Calls: slices.Clone(reply.Calls), Echo: reply.Echo}
	for i, part := range message.Parts {
		message.Parts[i].Text = validText(part.Text)
	}
	for i, asked := range reply.Calls {
		arguments, problem := s.normalize(asked.Arguments)
		name := asked.Name
		if tool := offer.find(name); tool != nil {
			name = tool.Name // one copy for every history
		} else {
			name = validText(name[:min(len(name), maxName)])
			problem = toolrun.Unknown(name, offer.names())
		}
		message.Calls[i] = messages.Call{ID: newCallID(), Name: name, Arguments: arguments, ProviderID: validText(asked.ProviderID)}
		if problem != nil {
			if refusals == nil {
				refusals = make([]*messages.Result, len(reply.Calls))
			}
			refusals[i] = s.failure(problem)
		}
	}
	return message, refusals
}

func (s *System) normalize(arguments json.RawMessage) (json.RawMessage, *messages.Error) {
	return toolrun.NormalizeArguments(arguments, s.Limits.ArgumentBytes, s.Limits.ArgumentDepth)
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
