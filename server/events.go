package server

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"net/http"
	"strconv"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/agentruntime/agent-runtime/messages"
)

const keepAliveComment = ": keep-alive\n\n"

// followSession streams a session's stored events after the cursor, then the live ones.
func followSession(x *exchange, _ none) (none, error) {
	cursor, last, err := x.stretch()
	if err != nil {
		return none{}, err
	}
	ctx, stop := x.untilDrain()
	defer stop()
	out := x.stream(keepAliveComment)
	out.sendText(keepAliveComment) // so that the client has its headers at once
	if x.r.Method == http.MethodHead {
		return none{}, out.end(nil)
	}
	out.resetIfResumed()
	for event, err := range x.session().Events(ctx, cursor) {
		if err != nil {
			return none{}, out.end(cmp.Or(context.Cause(ctx), err))
		}
		if !out.sendEvent(&event) || last != 0 && event.Seq >= last {
			break
		}
	}
	return none{}, out.end(nil)
}

// stretch returns the cursor and the last seq that is wanted, or 0 for no end.
func (x *exchange) stretch() (cursor, last int64, err error) {
	cursor, cursorErr := x.cursor()
	last, lastErr := x.number(until)
	head, headErr := x.session().Cursor(x.r.Context())
	switch err = cmp.Or(cursorErr, lastErr, headErr); {
	case err != nil:
	case cursor > head:
		err = messages.Errorf(messages.CodeNotFound, "session %q has no event %d; its last is %d", x.session().ID(), cursor, head)
	case last != 0 && last <= cursor:
		err = invalid("until is %d; want more than the cursor, %d", last, cursor)
	case x.server.draining.Err() != nil:
		err = errDraining
	}
	return cursor, last, err
}

// streamTurn sends a turn's events after the cursor. The last one has the reply.
func (x *exchange) streamTurn(events iter.Seq2[messages.Event, error], cursor int64) error {
	out := x.stream(keepAliveComment)
	first := true
	for event, err := range events {
		if err != nil {
			return out.end(err)
		}
		if first {
			first = false
			out.resetIfResumed()
		}
		if event.Seq != 0 && event.Seq <= cursor { // a repeated message replays its turn
			if event.Reply == nil {
				continue
			}
			event.Seq = 0
		}
		if !out.sendEvent(&event) || event.Reply != nil {
			break
		}
	}
	return out.end(nil)
}

// cursor prefers the header, which a reconnecting client adds to its first URL.
func (x *exchange) cursor() (int64, error) {
	if x.text(lastEventID) != "" {
		return x.number(lastEventID)
	}
	return x.number(after)
}

// resetIfResumed has a returning client drop its deltas, since the text so far comes again.
func (s *stream) resetIfResumed() {
	if s.x.text(lastEventID) != "" {
		s.sendEvent(&messages.Event{Type: messages.EventReset})
	}
}

func (s *stream) sendEvent(event *messages.Event) bool {
	return s.send(isDelta(event), func(b *bytes.Buffer) { writeEvent(b, event) })
}

func isDelta(event *messages.Event) bool {
	return event.Type == messages.EventTextDelta || event.Type == messages.EventReasoningDelta
}

// writeEvent gives only stored events an id, so that only they move a client's cursor.
func writeEvent(b *bytes.Buffer, event *messages.Event) {
	head := b.AvailableBuffer()
	if event.Seq > 0 {
		head = append(strconv.AppendInt(append(head, "id: "...), event.Seq, 10), '\n')
	}
	b.Write(append(append(append(head, "event: "...), event.Type...), '\n'))
	if !isDelta(event) {
		writeData(b, new(*event)) // the copy keeps deltas off the heap
		return
	}
	// Deltas are most of the traffic, so they do without reflection.
	data := append(append(b.AvailableBuffer(), `data: {"type":"`...), event.Type...)
	data = strconv.AppendInt(append(data, `","turn":`...), event.Turn, 10)
	b.Write(append(quote(append(data, `,"text":`...), event.Text), "}\n\n"...))
}

// writeData ends a frame with value as JSON, which never spans lines.
func writeData(b *bytes.Buffer, value any) {
	b.WriteString("data: ")
	start := b.Len()
	if err := json.MarshalWrite(b, value, encoding); err != nil {
		b.Truncate(start)
		b.WriteString(`{"error":{"code":"internal","message":"an event could not be encoded","type":"server_error"}}`)
	}
	b.WriteString("\n\n")
}

func quote(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // it reports invalid UTF-8, having replaced it
	return dst
}
