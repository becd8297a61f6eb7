package wire

import (
	"bytes"
	"fmt"
	"slices"

	json "github.com/goccy/go-json"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// maxItems bounds the calls and blocks of one reply, far above any real one.
const maxItems = 4096

// CheckCount refuses a reply that has grown to too many calls or blocks.
func CheckCount(items int) error {
	if items > maxItems {
		return &models.Error{Message: fmt.Sprintf("the model's reply is too large: it may have %d calls or blocks", maxItems)}
	}
	return nil
}

// Reply collects what a [Decoder] finds.
type Reply struct {
	Usage messages.Usage
	// CutBy is the server's reason, if a limit or a filter ended the reply.
	CutBy string

	request  *models.Request
	endpoint string
	emitted  bool
	message  messages.Message
	echo     Echo
}

// Emit passes on a delta, unless it is empty.
func (r *Reply) Emit(kind models.DeltaKind, text string) {
	if text != "" {
		r.emitted = true
		r.request.Emit(kind, text)
	}
}

// retract takes back the deltas of a failed attempt.
func (r *Reply) retract() {
	if r.emitted {
		r.request.Emit(models.DeltaReset, "")
	}
}

// AddText adds a text part. extra is an object of fields to send back with it, or nil.
func (r *Reply) AddText(text string, extra []byte) {
	if !blank(text) {
		r.message.Parts = append(r.message.Parts, messages.TextPart(text))
		r.echo.Items = append(r.echo.Items, Item{Kind: ItemText, Data: extra})
	}
}

// AddReasoning adds reasoning for people to read. If field is set, the text goes
// back to the server under that name, even when it is empty.
func (r *Reply) AddReasoning(text, field string) {
	if text != "" {
		r.message.Parts = append(r.message.Parts, messages.Part{Kind: messages.PartReasoning, Text: text})
	}
	r.echo.Reasoning = field
}

// AddCall adds a call, with extra as in [Reply.AddText]. Empty arguments mean none.
func (r *Reply) AddCall(id, name string, arguments, extra []byte) {
	if len(arguments) == 0 {
		arguments = []byte("{}")
	}
	r.message.Calls = append(r.message.Calls, messages.Call{ProviderID: id, Name: originalName(r.request, name), Arguments: arguments})
	r.echo.Items = append(r.echo.Items, Item{Kind: ItemCall, Data: extra})
}

// AddOpaque adds a JSON object that the server wants back as it is.
func (r *Reply) AddOpaque(object []byte) {
	r.echo.Items = append(r.echo.Items, Item{Kind: ItemOpaque, Data: object})
}

// CutCalls is the error of a reply that has calls and was cut short for a reason.
func CutCalls(reason string) error {
	return &models.Error{
		Code:    models.CodeCutCalls,
		Message: fmt.Sprintf("the reply was cut short (%s) in its tool calls, so none was run: check the output limit", reason),
	}
}

func (r *Reply) response() (*models.Response, error) {
	if r.CutBy != "" && len(r.message.Calls) > 0 {
		return nil, CutCalls(r.CutBy)
	}
	r.message.Role = messages.RoleAssistant
	r.echo.OwnIDs = uniqueIDs(r.message.Calls, r.request.Messages)
	if !slices.ContainsFunc(r.echo.Items, func(item Item) bool { return item.Data != nil }) {
		r.echo.Items = nil
	}
	if r.echo.OwnIDs || r.echo.Reasoning != "" || r.echo.Items != nil {
		data, err := json.Marshal(&r.echo)
		if err != nil {
			return nil, fmt.Errorf("malformed data in the stream: %w", err)
		}
		r.message.Echo = &messages.Echo{Endpoint: r.endpoint, Data: bytes.ToValidUTF8(data, []byte("\ufffd"))}
	}
	if r.Usage.Total == 0 {
		r.Usage.Total = r.Usage.Input + r.Usage.Output
	}
	return &models.Response{Message: r.message, Usage: r.Usage, Truncated: r.CutBy != ""}, nil
}

// uniqueIDs reports whether there are calls, and the server gave each an id that
// no other call in the conversation has.
func uniqueIDs(calls []messages.Call, history []*messages.Message) bool {
	if len(calls) == 0 {
		return false
	}
	ids := make(map[string]bool, len(calls))
	for i := range calls {
		ids[calls[i].ProviderID] = true
	}
	if len(ids) < len(calls) || ids[""] {
		return false
	}
	for _, message := range history {
		for i := range message.Calls {
			if call := &message.Calls[i]; ids[call.ProviderID] || ids[call.ID] {
				return false
			}
		}
	}
	return true
}
