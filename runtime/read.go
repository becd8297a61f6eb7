package runtime

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// Reading goes to the store, which holds all that anyone has been told. So it
// never waits for a turn, takes no ownership, and works beside another process.

// Info is where a session stands.
type Info struct {
	ID string `json:"id"`
	// Status is idle, running or awaiting_approval.
	Status messages.Status `json:"status"`
	Agent  string          `json:"agent"`
	State  messages.State  `json:"state"`
	// Pending are the calls that wait for a person.
	Pending []messages.Call `json:"pending"`
	Usage   messages.Usage  `json:"usage"`
	Updated time.Time       `json:"updated"`
	// Cursor is the Seq of the last event that this reflects.
	Cursor int64 `json:"cursor"`
}

// Transcript is a whole session in a form for showing.
type Transcript struct {
	Info
	History []Line `json:"history"`
}

// Line is one message of a [Transcript].
type Line struct {
	Role      messages.Role `json:"role"`
	Text      string        `json:"text"`
	Reasoning string        `json:"reasoning,omitempty"`
	// Images counts the message's images.
	Images int             `json:"images,omitempty"`
	Calls  []messages.Call `json:"calls,omitempty"`
	// CallID, Name and Error belong to a tool message.
	CallID string          `json:"call_id,omitempty"`
	Name   string          `json:"name,omitempty"`
	Error  *messages.Error `json:"error,omitempty"`
}

// Info returns where the session stands, or [ErrNotFound].
func (s Session) Info(ctx context.Context) (Info, error) {
	folded, err := s.read(ctx, journal.Load)
	if err != nil {
		return Info{}, err
	}
	return s.describe(&folded), nil
}

// Cursor returns the Seq of the session's last event, or [ErrNotFound]. Unlike
// [Session.Info], it costs the same however long the session is.
func (s Session) Cursor(ctx context.Context) (int64, error) {
	id, err := s.readable(ctx)
	if err != nil {
		return 0, err
	}
	heads, err := s.tenant.sys.Store.Heads(ctx, []messages.SessionID{id})
	switch {
	case err != nil:
		return 0, journal.StoreError(err)
	case heads[0] == 0:
		return 0, ErrNotFound
	default:
		return heads[0], nil
	}
}

// State returns the session's state, which is empty for a new session.
func (s Session) State(ctx context.Context) (messages.State, error) {
	folded, err := s.read(ctx, journal.Load)
	return folded.State, unlessNew(err)
}

// History returns a copy of the whole conversation, with the messages that the
// model now sees only as a summary. Queued messages are not in it yet.
func (s Session) History(ctx context.Context) ([]messages.Message, error) {
	folded, err := s.read(ctx, journal.LoadWhole)
	return folded.History(), unlessNew(err)
}

// Transcript returns the session's info and history as of one moment, or [ErrNotFound].
func (s Session) Transcript(ctx context.Context) (Transcript, error) {
	folded, err := s.read(ctx, journal.LoadWhole)
	if err != nil {
		return Transcript{}, err
	}
	history := folded.History()
	transcript := Transcript{Info: s.describe(&folded), History: make([]Line, len(history))}
	for i, message := range history {
		line := Line{Role: message.Role, Text: message.Text(), Reasoning: message.Reasoning(), Images: len(message.Images()), Calls: message.Calls}
		if result := message.Result; result != nil {
			line.CallID, line.Name, line.Error = result.CallID, result.Name, result.Error
		}
		transcript.History[i] = line
	}
	return transcript, nil
}

// Events yields the session's stored events after a cursor, each exactly once,
// and then the live ones, starting with the text so far of an answer in progress.
// It ends with an error when ctx ends, the runtime closes, or the session is
// deleted. What another process writes arrives within about a second.
func (s Session) Events(ctx context.Context, after int64) iter.Seq2[messages.Event, error] {
	return func(yield func(messages.Event, error) bool) {
		id, err := s.readable(ctx)
		reading := true
		if err == nil {
			command := messages.Command{Op: messages.OpFollow, Session: id, After: max(after, 0)}
			_, err = s.tenant.sys.Router.Do(ctx, command, func(event messages.Event) bool {
				reading = yield(event, nil)
				return reading
			})
		}
		if reading {
			yield(messages.Event{}, err)
		}
	}
}

type loader func(context.Context, stores.Store, messages.SessionID) (journal.Session, error)

func (s Session) read(ctx context.Context, load loader) (journal.Session, error) {
	id, err := s.readable(ctx)
	if err != nil {
		return journal.Session{}, err
	}
	return load(ctx, s.tenant.sys.Store, id)
}

func (s Session) describe(folded *journal.Session) Info {
	info := Info{
		ID: s.id, Status: folded.Status(), Agent: s.tenant.sys.AgentName(folded.State), State: folded.State,
		Pending: []messages.Call{}, Usage: folded.Usage, Updated: time.UnixMicro(folded.At).UTC(), Cursor: folded.Seq,
	}
	if folded.Turn != nil {
		info.Pending = folded.Turn.Pending()
	}
	return info
}

func unlessNew(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
