package main

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

// previewWidth is how much of a call's arguments or result a progress line shows.
const previewWidth = 120

// turnView shows one turn. Calls go to stderr as they happen. Text is streamed
// only to a terminal: a pipe cannot take back an attempt that is retried.
type turnView struct {
	*app
	live bool
	// streamed is what has been shown of the reply in progress, and shown the last whole one.
	streamed strings.Builder
	shown    string
	midLine  bool
	// brokeOff is set from a reset until more text comes, which after a cancel is never.
	brokeOff bool
}

func newTurnView(a *app) *turnView { return &turnView{app: a, live: terminal.Is(a.out) && !a.json} }

func (v *turnView) show(event messages.Event) {
	switch event.Type {
	case messages.EventTextDelta:
		v.stream(event.Text)
	case messages.EventReset:
		v.startOver()
	case messages.EventModelReplied:
		v.complete(event.Message.Text())
	case messages.EventCompacted:
		v.progress("", "(older messages were summarised)")
	default:
		v.showCall("", event)
	}
}

// showEarlier keeps an earlier turn to stderr, since stdout is for this one's answer.
func (v *turnView) showEarlier(event messages.Event) {
	switch {
	case event.Type == messages.EventModelReplied && event.Message.Text() != "":
		v.note("(to an earlier message) %s", event.Message.Text())
	case event.Type == messages.EventTurnEnded && event.Error != nil:
		v.note("(to an earlier message) %s", describe(event.Error))
	default:
		v.showCall("", event)
	}
}

func (v *turnView) showCall(indent string, event messages.Event) {
	switch event.Type {
	case messages.EventCallStarted, messages.EventCallDelegated:
		v.progress(indent, "→ "+event.Call.Name+" "+terminal.Line(string(event.Call.Arguments), previewWidth))
	case messages.EventCallFinished:
		v.progress(indent, "← "+event.Result.Name+" "+terminal.Line(event.Result.Text(), previewWidth))
	case messages.EventChild:
		v.showCall(indent+"  ", *event.Child)
	}
}

func (v *turnView) progress(indent, line string) {
	v.endLine()
	v.note("%s%s", indent, terminal.Line(line, 3*previewWidth)) // a model can put a line feed in a tool's name
}

func (v *turnView) stream(text string) {
	if v.live && text != "" {
		if v.brokeOff {
			v.progress("", "(the reply broke off, and starts again)")
			v.brokeOff = false
		}
		v.streamed.WriteString(text)
		v.midLine = !strings.HasSuffix(text, "\n")
		_, _ = io.WriteString(v.out, terminal.Text(text)) // a terminal that has gone sends SIGHUP
	}
}

func (v *turnView) startOver() {
	if v.streamed.Len() > 0 {
		v.brokeOff = true
		v.streamed.Reset()
	}
}

// complete shows whatever the deltas left out of a reply.
func (v *turnView) complete(text string) {
	rest, continues := strings.CutPrefix(text, v.streamed.String())
	if !continues && strings.TrimSpace(text) != strings.TrimSpace(v.streamed.String()) {
		v.startOver()
		v.stream(text)
	} else if continues {
		v.stream(rest)
	}
	v.endLine()
	v.streamed.Reset()
	v.shown, v.brokeOff = text, false
}

func (v *turnView) endLine() {
	if v.midLine {
		_, _ = io.WriteString(v.out, "\n")
		v.midLine = false
	}
}

// finish prints the reply, unless the turn never got as far as one.
func (v *turnView) finish(reply runtime.Reply) error {
	v.endLine()
	if reply.Truncated {
		defer v.note("(the model's output limit cut the answer short)")
	}
	switch {
	case reply.Status == "":
		return nil
	case v.json:
		return v.printJSON(reply)
	case v.live && v.shown == reply.Text:
		return nil
	default:
		return v.printText(reply.Text)
	}
}

// indented lays JSON out over lines that line up under a first one with two spaces before it.
func indented(value json.RawMessage) []byte {
	var out bytes.Buffer
	if json.Indent(&out, value, "  ", "  ") != nil {
		return value
	}
	return out.Bytes()
}
