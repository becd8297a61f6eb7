package relay

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/stores"
)

// version is a frame's first byte. Unknown kinds and unknown fields of a body
// are ignored, so adding either needs no new version.
const version = 1

const (
	// MaxFrameBytes is the most that one frame takes. A longer body is split.
	MaxFrameBytes = chunkBytes + 1024
	chunkBytes    = 64 << 10
	// maxBodyBytes is what a store takes in one write.
	maxBodyBytes = 512 << 20
)

type kind uint8

const (
	kindHello  kind = iota // from the caller: begins a line
	kindPulse              // from either end: the line is alive
	kindHangUp             // from either end: the line is unknown here
	kindOpen               // from the caller: a request
	kindCredit             // from the caller: the cost of the events that it has read
	kindLeave              // from the caller: it has stopped waiting
	kindEvent              // from the server: an event
	kindDone               // from the server: an outcome
)

type frame struct {
	_    struct{} `cbor:",toarray"`
	From string
	// Seq counts the frames of one direction of Line, from 1.
	Line, Seq uint64
	Kind      kind
	Call      uint64
	// More says that Body goes on in the next frame.
	More bool
	Body []byte
}

// CBOR, as in the stores, because it carries raw JSON and images unchanged.
// These options are valid, so there is no error.
var (
	encoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxNestedLevels: 256}.DecMode()
)

func (f *frame) encode() []byte { return append([]byte{version}, encode(f)...) }

func decodeFrame(data []byte) (f frame, err error) {
	if len(data) == 0 || data[0] != version {
		return f, fmt.Errorf("want a frame of version %d", version)
	}
	return f, decoder.Unmarshal(data[1:], &f)
}

// encode takes only plain data, which always encodes.
func encode(value any) []byte {
	data, _ := encoder.Marshal(value)
	return data
}

type request struct {
	Command messages.Command `json:"command"`
	Events  Events           `json:"events"`
}

type outcome struct {
	Reply messages.Reply `json:"reply"`
	// Failure is the command's error, and ReplyFailure stands in for Reply.Error.
	Failure      *failure `json:"failure,omitempty"`
	ReplyFailure *failure `json:"reply_failure,omitempty"`
}

func encodeOutcome(reply messages.Reply, err error) []byte {
	result := outcome{Reply: reply, Failure: describe(err)}
	if reply.Error != nil {
		result.Reply.Error, result.ReplyFailure = nil, describe(reply.Error)
	}
	return encode(&result)
}

func decodeOutcome(body []byte) (messages.Reply, error) {
	var result outcome
	if err := decoder.Unmarshal(body, &result); err != nil {
		return messages.Reply{}, unreadable(err)
	}
	if result.ReplyFailure != nil {
		result.Reply.Error = result.ReplyFailure.restore()
	}
	if result.Failure != nil {
		return result.Reply, result.Failure.restore()
	}
	return result.Reply, nil
}

func unreadable(err error) error {
	return messages.Errorf(messages.CodeFailed, "a message between nodes cannot be read; do they run the same release? %v", err)
}

// failure is an error with the causes that callers look for by errors.Is and As.
type failure struct {
	Code     messages.Code      `json:"code"`
	Message  string             `json:"message"`
	InUse    *stores.InUseError `json:"in_use,omitempty"`
	Model    *models.Error      `json:"model,omitempty"`
	Canceled bool               `json:"canceled,omitempty"`
	Deadline bool               `json:"deadline,omitempty"`
}

func describe(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{
		Code: messages.AsError(err, messages.CodeFailed).Code, Message: err.Error(),
		Canceled: errors.Is(err, context.Canceled), Deadline: errors.Is(err, context.DeadlineExceeded),
	}
	f.InUse, _ = errors.AsType[*stores.InUseError](err)
	if model, ok := errors.AsType[*models.Error](err); ok {
		f.Model = new(*model)
		f.Model.Err = nil
	}
	return f
}

func (f *failure) restore() *messages.Error {
	var causes []error
	if f.InUse != nil {
		causes = append(causes, f.InUse)
	}
	if f.Model != nil {
		causes = append(causes, f.Model)
	}
	if f.Canceled {
		causes = append(causes, context.Canceled)
	}
	if f.Deadline {
		causes = append(causes, context.DeadlineExceeded)
	}
	restored := new(messages.Error)
	if causes != nil {
		restored = messages.AsError(errors.Join(causes...), f.Code)
	}
	restored.Code, restored.Message = f.Code, f.Message
	return restored
}
