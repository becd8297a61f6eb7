package server

import (
	"cmp"
	"math"
	"net/http"
	"strings"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

type newMessage struct {
	Text     string           `json:"text,omitempty"`
	Images   []messages.Image `json:"images,omitempty"`
	Agent    string           `json:"agent,omitempty" jsonschema_description:"Gives the session to this agent, from this turn on."`
	User     string           `json:"user,omitempty" jsonschema_description:"The person behind the message, for tools."`
	WhenBusy string           `json:"when_busy,omitempty" jsonschema:"enum=queue,enum=reject,enum=interrupt,enum=steer"`
}

func (m *newMessage) options(key string) ([]runtime.SendOption, error) {
	options := []runtime.SendOption{runtime.Detached(), runtime.IdempotencyKey(key), runtime.ToAgent(m.Agent), runtime.AsUser(m.User)}
	for _, image := range m.Images {
		options = append(options, runtime.WithImage(image.MediaType, image.Data))
	}
	switch m.WhenBusy {
	case "", "queue":
		return options, nil
	case "reject":
		return append(options, runtime.RejectIfBusy()), nil
	case "interrupt":
		return append(options, runtime.Interrupt()), nil
	case "steer":
		return append(options, runtime.Steer()), nil
	default:
		return nil, invalid("when_busy is %q; want queue, reject, interrupt or steer", schema.Excerpt(m.WhenBusy))
	}
}

func sendMessage(x *exchange, message newMessage) (messages.Reply, error) {
	options, err := message.options(x.text(idempotencyKey))
	if err != nil {
		return messages.Reply{}, err
	}
	ctx, session := x.r.Context(), x.session()
	switch {
	case x.wantsStream():
		cursor, err := x.number(lastEventID)
		if err != nil {
			return messages.Reply{}, err
		}
		return messages.Reply{}, x.streamTurn(session.Stream(ctx, message.Text, options...), cursor)
	case strings.Contains(x.text(prefer), "respond-async"):
		x.status = http.StatusAccepted
		return settled(session.Start(ctx, message.Text, options...))
	default:
		return settled(session.Send(ctx, message.Text, options...))
	}
}

func awaitTurn(x *exchange, _ none) (messages.Reply, error) {
	turn, turnErr := x.number(turnID)
	cursor, cursorErr := x.cursor()
	if err := cmp.Or(turnErr, cursorErr); err != nil {
		return messages.Reply{}, err
	}
	if x.wantsStream() {
		return messages.Reply{}, x.streamTurn(x.session().StreamTurn(x.r.Context(), turn, cursor), cursor)
	}
	return settled(x.session().Wait(x.r.Context(), turn))
}

// settled leaves a turn's own failure to its reply: the request itself worked.
func settled(reply messages.Reply, err error) (messages.Reply, error) {
	if reply.Error != nil {
		return reply, nil
	}
	return reply, err
}

func listSessions(x *exchange, _ none) (runtime.Page, error) {
	size, err := x.number(pageSize)
	if err != nil {
		return runtime.Page{}, err
	}
	return x.tenant().Sessions(x.r.Context(), runtime.Query{
		Status: messages.Status(x.text(statusFilter)), After: x.text(pageToken), Limit: int(min(size, math.MaxInt32)),
	})
}

func showSession(x *exchange, _ none) (runtime.Transcript, error) {
	return x.session().Transcript(x.r.Context())
}

func showInfo(x *exchange, _ none) (runtime.Info, error) { return x.session().Info(x.r.Context()) }

func (x *exchange) mustExist() error {
	_, err := x.session().Cursor(x.r.Context())
	return err
}

func deleteSession(x *exchange, _ none) (none, error) {
	if err := x.mustExist(); err != nil {
		return none{}, err
	}
	return none{}, x.session().Delete(x.r.Context())
}

func cancelTurn(x *exchange, _ none) (none, error) {
	turn, err := x.number(turnToCancel)
	if err := cmp.Or(err, x.mustExist()); err != nil {
		return none{}, err
	}
	return none{}, x.session().CancelTurn(x.r.Context(), turn)
}

type approval struct {
	Approve *bool  `json:"approve"`
	Reason  string `json:"reason,omitempty" jsonschema_description:"What the model is told with a denial."`
}

func answerApproval(x *exchange, answer approval) (none, error) {
	if answer.Approve == nil {
		return none{}, invalid(`the body has no "approve"; want true or false`)
	}
	if err := x.mustExist(); err != nil {
		return none{}, err
	}
	if *answer.Approve {
		return none{}, x.session().Approve(x.r.Context(), x.text(callID))
	}
	return none{}, x.session().Deny(x.r.Context(), x.text(callID), answer.Reason)
}
