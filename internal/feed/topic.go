package feed

import (
	"strings"
	"sync"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// Topic is the live side of one session's events.
type Topic struct {
	id                  messages.SessionID
	holders, publishers int32 // guarded by the hub's lock

	mu      sync.Mutex // also guards the draft and the readers' queues
	readers []*Reader
	draft   *Draft
}

// Draft is a model's reply while it is being produced. It keeps the text so
// far for readers that arrive in the middle.
type Draft struct {
	topic *Topic
	turn  int64
	after int64 // the session's last Seq when the request was made
	text  [2]strings.Builder
}

// item is one entry of a reader's queue: a record, a delta or a child's event.
type item struct {
	record messages.Record
	draft  *Draft
	kind   models.DeltaKind
	text   string
	child  *messages.Event
}

// Publish hands stored records to the readers.
func (t *Topic) Publish(records []messages.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, record := range records {
		if t.draft != nil && record.Turn == t.draft.turn && replacesDeltas(record.Fact) {
			t.draft = nil
		}
		t.push(item{record: record})
	}
}

// PublishChild passes on an event of the sub-agent that works on a call.
func (t *Topic) PublishChild(turn int64, callID string, event messages.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.readers) > 0 {
		t.push(item{child: &messages.Event{Type: messages.EventChild, Turn: turn, CallID: callID, Child: new(event)}})
	}
}

// BeginDraft starts the reply to a request made after the record with this
// Seq. Earlier drafts go quiet.
func (t *Topic) BeginDraft(turn, after int64) *Draft {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.draft = &Draft{topic: t, turn: turn, after: after}
	return t.draft
}

// DropDraft takes back a reply that will not be stored.
func (t *Topic) DropDraft() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.draft != nil {
		t.draft.reset()
		t.draft = nil
	}
}

// Add extends or resets the draft, unless it has been replaced.
func (d *Draft) Add(delta models.Delta) {
	t := d.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.draft != d:
	case delta.Kind >= models.DeltaReset:
		d.reset()
	case delta.Text != "":
		text := &d.text[delta.Kind]
		if text.Cap() == 0 {
			text.Grow(256)
		}
		text.WriteString(delta.Text)
		t.push(item{draft: d, kind: delta.Kind, text: delta.Text})
	}
}

func (d *Draft) reset() {
	if d.text[models.DeltaText].Len()+d.text[models.DeltaReasoning].Len() > 0 {
		d.text = [2]strings.Builder{}
		d.topic.push(item{draft: d, kind: models.DeltaReset})
	}
}

func (t *Topic) push(next item) {
	for _, reader := range t.readers {
		reader.push(next)
	}
}

func (t *Topic) announce(head int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, reader := range t.readers {
		if head == 0 || head != reader.announced {
			reader.announced, reader.behind = head, true
			reader.wake()
		}
	}
}

func replacesDeltas(fact messages.Fact) bool {
	switch fact.(type) {
	case messages.ModelReplied, messages.TurnEnded:
		return true
	default:
		return false
	}
}
