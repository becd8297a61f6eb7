package server

import (
	"bytes"
	"iter"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
)

type chatChunk struct {
	chatHeading
	Choices []chunkChoice `json:"choices"`
	Usage   *chatUsage    `json:"usage,omitempty"`
}

type chunkChoice struct {
	Index        int       `json:"index"`
	Delta        chatDelta `json:"delta"`
	FinishReason *string   `json:"finish_reason" jsonschema:"nullable"`
}

type chatDelta struct {
	Role      string `json:"role,omitempty"`
	Content   string `json:"content,omitempty"`
	Reasoning string `json:"reasoning_content,omitempty"`
}

// chatStream turns a turn's events into chunks.
type chatStream struct {
	out     *stream
	heading chatHeading
	// A delta's chunk is these two around its own field.
	before, after string
	begun         bool
	text          shownText
}

func (x *exchange) streamChat(heading chatHeading, events iter.Seq2[messages.Event, error], withUsage bool) error {
	heading.Object = "chat.completion.chunk"
	var empty bytes.Buffer
	writeData(&empty, chatChunk{chatHeading: heading, Choices: []chunkChoice{{}}})
	// The keep-alive is an empty chunk, since some chat clients stumble over comments.
	c := chatStream{out: x.stream(empty.String()), heading: heading}
	split := strings.LastIndex(empty.String(), "{}") + 1
	c.before, c.after = empty.String()[:split], empty.String()[split:]
	for event, err := range events {
		if err == nil {
			err = c.pass(&event, withUsage)
		}
		if err != nil {
			return c.out.end(err)
		}
	}
	return c.out.end(nil)
}

// pass need not watch for a client that has gone: the request's context ends then.
func (c *chatStream) pass(event *messages.Event, withUsage bool) (err error) {
	var fresh string
	switch {
	case event.Type == messages.EventTextDelta:
		fresh, err = c.text.extend(event.Text)
	case event.Type == messages.EventReset:
		c.text.restart()
	case event.Type == messages.EventModelReplied:
		fresh, err = c.text.settle(event.Message)
	case event.Type == messages.EventReasoningDelta:
		c.sendDelta(`"reasoning_content":`, event.Text)
	case event.Reply != nil:
		c.finish(event.Reply, withUsage)
	}
	if fresh != "" {
		c.sendDelta(`"content":`, fresh)
	}
	return err
}

// begin waits for the first output, so that an earlier failure keeps its HTTP status.
func (c *chatStream) begin() {
	if !c.begun {
		c.begun = true
		c.out.sendText(c.before + `"role":"assistant","content":""` + c.after)
	}
}

func (c *chatStream) sendDelta(field, text string) {
	c.begin()
	c.out.send(true, func(b *bytes.Buffer) {
		b.WriteString(c.before)
		b.WriteString(field)
		b.Write(quote(b.AvailableBuffer(), text))
		b.WriteString(c.after)
	})
}

func (c *chatStream) finish(reply *messages.Reply, withUsage bool) {
	c.begin()
	c.out.send(false, func(b *bytes.Buffer) {
		writeData(b, chatChunk{chatHeading: c.heading, Choices: []chunkChoice{{FinishReason: new(finishReason(reply))}}})
		if withUsage {
			writeData(b, chatChunk{chatHeading: c.heading, Usage: new(usageOf(reply))})
		}
		b.WriteString("data: [DONE]\n\n")
	})
}

var errAnswerChanged error = &messages.Error{
	Code:    codeAnswerChanged,
	Message: "the model's answer changed after a part of it had been sent, so the text so far is void; ask again",
}

// shownText is what a client has of the reply in progress. A chat client cannot
// take text back, so after a reset the reply has to begin as it did before.
type shownText struct {
	shown strings.Builder
	// matched is how much of shown the current attempt has produced.
	matched int
	// earlier is set once an earlier reply of the turn has had text.
	earlier bool
}

func (t *shownText) restart() { t.matched = 0 }

// extend returns the part of delta that the client lacks.
func (t *shownText) extend(delta string) (string, error) {
	ahead := t.shown.String()[t.matched:]
	overlap := min(len(ahead), len(delta))
	if ahead[:overlap] != delta[:overlap] {
		return "", errAnswerChanged
	}
	fresh, opens := delta[overlap:], t.shown.Len() == 0
	t.matched += len(delta)
	t.shown.WriteString(fresh)
	if t.earlier && opens && fresh != "" {
		return paragraphBreak + fresh, nil
	}
	return fresh, nil
}

// settle returns what the client lacks of the stored reply, and moves on to the next.
func (t *shownText) settle(stored *messages.Message) (string, error) {
	whole := stored.Text()
	if !strings.HasPrefix(whole, t.shown.String()) {
		whole = "" // deltas have no line break between parts
		for _, part := range stored.Parts {
			if part.Kind == messages.PartText {
				whole += part.Text
			}
		}
	}
	if !strings.HasPrefix(whole, t.shown.String()) {
		return "", errAnswerChanged
	}
	t.restart()
	fresh, err := t.extend(whole)
	*t = shownText{earlier: t.earlier || whole != ""}
	return fresh, err
}
