package runtime

import (
	"context"
	"reflect"
	"slices"

	"github.com/agentruntime/agent-runtime/internal/answer"
	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
)

// Ask is [Session.Send] for an answer of type T. The model is shown T's schema,
// made as for a tool's arguments, and gets to correct an answer that breaks it
// or does not decode.
//
// If the turn has to wait for approval, the error is [ErrNoAnswer]; pass the
// later reply to [Answer].
func Ask[T any](ctx context.Context, session Session, text string, options ...SendOption) (value T, reply Reply, err error) {
	want, err := answer.For(reflect.TypeFor[T]())
	if err != nil {
		return value, reply, invalid("the answer's type: %w", err)
	}
	reply, err = session.Send(ctx, text, append(slices.Clip(options), func(s *sending) {
		s.AnswerSchema, s.parts = want.Stored, append(s.parts, messages.TextPart(answer.Request(want.Shown)))
	})...)
	if err == nil {
		value, err = Answer[T](reply)
	}
	return value, reply, err
}

// ErrNoAnswer means that a reply's turn is not done.
var ErrNoAnswer = sentinel("no_answer", "the turn has no answer yet; see the reply's status")

// Answer decodes the reply of a turn that [Ask] began.
func Answer[T any](reply Reply) (value T, err error) {
	if reply.Status != messages.StatusDone {
		return value, ErrNoAnswer
	}
	encoded, err := answer.JSON(reply.Text)
	if err == nil {
		err = schema.Decode(encoded, &value)
	}
	if err != nil {
		return value, messages.Errorf(messages.CodeInvalidAnswer, "the answer is invalid: %w", err)
	}
	return value, nil
}
