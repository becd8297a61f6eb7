package runtime

import "github.com/agentruntime/agent-runtime/messages"

// SendOption changes how one message is sent. It is stored with the message, so
// it holds after an approval or a restart.
type SendOption func(*sending)

type sending struct {
	messages.Options
	parts    []messages.Part
	detached bool
}

// AsUser names the person behind the message, for tools and Prepare functions.
func AsUser(id string) SendOption { return func(s *sending) { s.User = id } }

// IdempotencyKey makes sending safe to repeat: the same message with this key
// starts no turn and gets the first one's reply. Another message, or another
// user's, is [ErrInvalid]. A session remembers its last 1,024 keys and approvals.
func IdempotencyKey(key string) SendOption { return func(s *sending) { s.Key = key } }

// ToAgent gives the session to the named agent, from this turn on.
func ToAgent(name string) SendOption { return func(s *sending) { s.Agent = name } }

// WithImage adds a PNG, JPEG, GIF or WebP image, such as "image/png", to the message.
func WithImage(mediaType string, data []byte) SendOption {
	return func(s *sending) { s.parts = append(s.parts, messages.ImagePart(mediaType, data)) }
}

// Detached lets the turn go on when its sender stops waiting.
func Detached() SendOption { return func(s *sending) { s.detached = true } }

// RejectIfBusy refuses the message with [ErrBusy] rather than queue it.
func RejectIfBusy() SendOption { return whenBusy(messages.BusyReject) }

// Interrupt cancels the running turn, if any, before the message queues.
func Interrupt() SendOption { return whenBusy(messages.BusyInterrupt) }

// Steer adds the message to the running turn's next model request, and shares
// that turn's reply. If the turn makes no further request, or is another user's
// or agent's, the message gets a turn of its own.
func Steer() SendOption { return whenBusy(messages.BusySteer) }

func whenBusy(choice messages.WhenBusy) SendOption { return func(s *sending) { s.WhenBusy = choice } }
