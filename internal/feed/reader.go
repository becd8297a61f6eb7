package feed

import (
	"context"
	"errors"
	"slices"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

const (
	mergeAbove = 256
	dropAbove  = 2048
)

// ErrStopped means that the reader's function returned false.
var ErrStopped = errors.New("the reader stopped")

// Reader passes a session's events to a function. One goroutine uses it.
type Reader struct {
	hub   *Hub
	topic *Topic
	ready chan struct{}

	// Guarded by the topic's lock.
	queue     []item
	behind    bool // the store has records that the queue lacks
	dropped   bool // the queue overflowed, and takes nothing until the next Drain
	announced int64

	taken  []item
	emit   func(messages.Event) bool
	cursor int64
	turn   int64 // 0 for every turn
	// The last records passed on that replace deltas. Catching up from the store
	// can overtake deltas in the queue, and these tell which.
	repliedAt, endedTurn int64
	showsDeltas          bool
}

// Subscribe starts to queue a session's events, beginning with the reply in
// progress. Close the reader afterwards.
func (h *Hub) Subscribe(id messages.SessionID, emit func(messages.Event) bool) *Reader {
	r, _ := h.spare.Get().(*Reader)
	if r == nil {
		r = &Reader{ready: make(chan struct{}, 1)}
	}
	r.hub, r.topic, r.emit = h, h.hold(id, 0), emit
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	r.topic.readers = append(r.topic.readers, r)
	r.queueDraft()
	return r
}

// Close ends the subscription.
func (r *Reader) Close() {
	hub, topic := r.hub, r.topic
	topic.mu.Lock()
	topic.readers = slices.DeleteFunc(topic.readers, func(other *Reader) bool { return other == r })
	topic.mu.Unlock()
	hub.drop(topic, 0)
	clear(r.queue)
	clear(r.taken)
	*r = Reader{ready: r.ready, queue: r.queue[:0], taken: r.taken[:0]}
	hub.spare.Put(r)
}

// StartAt selects the events after a cursor: those of one turn, or with turn 0 all.
func (r *Reader) StartAt(turn, after int64) { r.turn, r.cursor = turn, after }

// Ready signals that Drain may have something to pass on.
func (r *Reader) Ready() <-chan struct{} { return r.ready }

// Drain passes on what is queued, and fills any gap from the store.
func (r *Reader) Drain(ctx context.Context) error {
	behind, dropped := r.take()
	if dropped && !r.reset() {
		return ErrStopped
	}
	if behind || dropped {
		if err := r.CatchUp(ctx); err != nil {
			return err
		}
	}
	for i := range r.taken {
		if r.taken[i].record.Seq > r.cursor+1 {
			if err := r.CatchUp(ctx); err != nil {
				return err
			}
		}
		if !r.pass(&r.taken[i]) {
			return ErrStopped
		}
	}
	return nil
}

// DrainTo drains, and makes sure that the record with this Seq has been passed.
func (r *Reader) DrainTo(ctx context.Context, seq int64) error {
	if err := r.Drain(ctx); err != nil || r.cursor >= seq {
		return err
	}
	return r.CatchUp(ctx)
}

// CatchUp passes on what the store holds after the cursor. It fails with
// not_found if the record at the cursor is gone.
func (r *Reader) CatchUp(ctx context.Context) error {
	found := r.cursor == 0
	for record, err := range journal.Records(ctx, r.hub.store, r.topic.id, max(r.cursor-1, 0)) {
		if err != nil {
			return err
		}
		found = true
		if !r.passRecord(record) {
			return ErrStopped
		}
		if r.turn != 0 && r.turn == r.endedTurn {
			break
		}
	}
	if !found {
		return messages.Errorf(messages.CodeNotFound, "session %q has no event %d; it may have been deleted", r.topic.id.ID, r.cursor)
	}
	return nil
}

func (r *Reader) take() (behind, dropped bool) {
	clear(r.taken)
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	behind, dropped = r.behind, r.dropped
	r.behind, r.dropped = false, false
	if dropped {
		r.queueDraft()
	}
	r.taken, r.queue = r.queue, r.taken[:0]
	return behind, dropped
}

func (r *Reader) pass(next *item) bool {
	switch {
	case next.child != nil:
		return !r.wants(next.child.Turn) || r.emit(*next.child)
	case next.draft == nil:
		return r.passRecord(next.record)
	case !r.wants(next.draft.turn) || next.draft.after < r.repliedAt || next.draft.turn == r.endedTurn:
		return true
	case next.kind == models.DeltaReset:
		return r.reset()
	}
	r.showsDeltas = true
	event := messages.Event{Type: messages.EventTextDelta, Turn: next.draft.turn, Text: next.text}
	if next.kind == models.DeltaReasoning {
		event.Type = messages.EventReasoningDelta
	}
	return r.emit(event)
}

func (r *Reader) passRecord(record messages.Record) bool {
	if record.Seq <= r.cursor {
		return true
	}
	r.cursor = record.Seq
	if steered, ok := record.Fact.(messages.Steered); ok && steered.Queued == r.turn {
		r.turn = record.Turn
	}
	if !r.wants(record.Turn) {
		return true
	}
	switch record.Fact.(type) {
	case messages.ModelReplied:
		r.repliedAt, r.showsDeltas = record.Seq, false
	case messages.TurnEnded:
		r.endedTurn = record.Turn
	}
	return r.emit(record.Event())
}

func (r *Reader) wants(turn int64) bool { return r.turn == 0 || r.turn == turn }

func (r *Reader) reset() bool {
	shown := r.showsDeltas
	r.showsDeltas = false
	return !shown || r.emit(messages.Event{Type: messages.EventReset, Turn: r.turn})
}

// The methods below run under the topic's lock.

func (r *Reader) push(next item) {
	n := len(r.queue)
	switch {
	case r.dropped:
	case n >= mergeAbove && r.queue[n-1].continuedBy(next):
		last, whole := &r.queue[n-1], next.draft.text[next.kind].String()
		last.text = whole[len(whole)-len(last.text)-len(next.text):]
	case n >= dropAbove:
		r.queue, r.dropped = nil, true
	default:
		r.queue = append(r.queue, next)
	}
	if n == 0 {
		r.wake()
	}
}

func (i *item) continuedBy(next item) bool {
	return next.draft != nil && next.kind != models.DeltaReset && i.draft == next.draft && i.kind == next.kind
}

func (r *Reader) queueDraft() {
	draft := r.topic.draft
	if draft == nil {
		return
	}
	for _, kind := range []models.DeltaKind{models.DeltaReasoning, models.DeltaText} {
		if text := draft.text[kind].String(); text != "" {
			r.push(item{draft: draft, kind: kind, text: text})
		}
	}
}

func (r *Reader) wake() {
	select {
	case r.ready <- struct{}{}:
	default:
	}
}
