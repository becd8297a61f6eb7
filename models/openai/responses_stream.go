package openai

import (
	"cmp"
	"slices"
	"strings"

	json "github.com/goccy/go-json"
	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

type outputItem struct {
	Type      string       `json:"type"`
	Status    string       `json:"status"`
	CallID    string       `json:"call_id"`
	Name      string       `json:"name"`
	Arguments wire.Text    `json:"arguments"`
	Content   []outputPart `json:"content"`
	Summary   []outputPart `json:"summary"`
	Encrypted string       `json:"encrypted_content"`
	itemExtras

	raw json.RawMessage
}

// itemExtras go back with a message or a call.
type itemExtras struct {
	ID        string `json:"id,omitempty"`
	Phase     string `json:"phase,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

type outputPart struct {
	Text    string `json:"text"`
	Refusal string `json:"refusal"`
}

type finalResponse struct {
	Status     string            `json:"status"`
	Output     []json.RawMessage `json:"output"`
	Usage      *usage            `json:"usage"`
	Error      json.RawMessage   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

type responsesDecoder struct {
	reply *wire.Reply
	event struct {
		Delta string          `json:"delta"`
		Item  json.RawMessage `json:"item"`
	}
	text  strings.Builder
	items []json.RawMessage
	begun int // output items announced
	final *finalResponse
}

func (*responses) NewDecoder(reply *wire.Reply) wire.Decoder { return &responsesDecoder{reply: reply} }

func (d *responsesDecoder) Event(name, data []byte) (wire.Step, error) {
	var err error
	d.event.Delta, d.event.Item = "", nil
	switch string(wire.EventType(name, data)) {
	case "response.output_text.delta", "response.refusal.delta":
		err = wire.Decode(data, &d.event)
		d.text.WriteString(d.event.Delta)
		d.reply.Emit(models.DeltaText, d.event.Delta)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		err = wire.Decode(data, &d.event)
		d.reply.Emit(models.DeltaReasoning, d.event.Delta)
	case "response.reasoning_summary_part.added":
		if gjson.GetBytes(data, "summary_index").Int() > 0 {
			d.reply.Emit(models.DeltaReasoning, paragraph)
		}
	case "response.output_item.added":
		d.begun++
	case "response.output_item.done":
		err = cmp.Or(wire.Decode(data, &d.event), wire.CheckCount(len(d.items)))
		d.items = append(d.items, d.event.Item)
	case "response.completed", "response.incomplete", "response.done":
		var event struct {
			Response finalResponse `json:"response"`
		}
		d.final = &event.Response
		return wire.Done, wire.Decode(data, &event)
	case "response.failed", "error":
		err = wire.StreamError(data)
	case "keepalive", "ping":
		return wire.KeepAlive, nil
	case "":
		return d.untyped(data)
	}
	return wire.Progress, err
}

// untyped reads an error, or the whole response of a server that does not stream.
func (d *responsesDecoder) untyped(data []byte) (wire.Step, error) {
	if string(data) == "[DONE]" {
		return wire.Done, nil
	}
	if !gjson.GetBytes(data, "output").IsArray() {
		return 0, wire.StreamError(data)
	}
	d.final = new(finalResponse)
	return wire.Done, wire.Decode(data, d.final)
}

func (d *responsesDecoder) End() error {
	switch {
	case d.final == nil:
		return wire.ErrCut
	case wire.Present(d.final.Error):
		return wire.StreamError(d.final.Error)
	case d.final.Status == "incomplete":
		d.reply.CutBy = cmp.Or(d.final.Incomplete.Reason, "incomplete")
	case d.final.Status != "completed" && d.final.Status != "":
		return wire.ErrCut
	}
	d.final.Usage.report(d.reply)
	// Some servers list the items only as they end, and others only in the response.
	if len(d.final.Output) > len(d.items) {
		d.items = d.final.Output
	}
	if len(d.items) < d.begun && d.reply.CutBy == "" {
		return wire.ErrCut
	}
	if err := wire.CheckCount(len(d.items)); err != nil {
		return err
	}
	items := make([]outputItem, len(d.items))
	for i, raw := range d.items {
		if err := wire.Decode(raw, &items[i]); err != nil {
			return err
		}
		items[i].raw = raw
	}
	return d.addItems(items)
}

func (d *responsesDecoder) addItems(items []outputItem) error {
	// With nothing stored, an id is of use only to tie an item to the reasoning
	// before it, and is refused if that reasoning is not sent too.
	tied := slices.ContainsFunc(items, func(item outputItem) bool { return item.isReplayable() })
	hasMessage := false
	for _, item := range items {
		if !tied {
			item.ID = ""
		}
		extras, err := item.encode()
		if err != nil {
			return err
		}
		switch item.Type {
		case "reasoning":
			d.reply.AddReasoning(cmp.Or(joinParts(item.Summary, paragraph), joinParts(item.Content, paragraph)), "")
			if item.isReplayable() {
				d.reply.AddOpaque(item.raw)
			}
		case "message":
			hasMessage = true
			d.reply.AddText(joinParts(item.Content, ""), extras)
		case "function_call":
			if item.Status == "incomplete" {
				d.reply.CutBy = cmp.Or(d.reply.CutBy, item.Status)
			}
			d.reply.AddCall(item.CallID, item.Name, []byte(item.Arguments), extras)
		}
	}
	if !hasMessage {
		d.reply.AddText(d.text.String(), nil)
	}
	return nil
}

// isReplayable reports whether the item is reasoning that holds its own content.
func (item *outputItem) isReplayable() bool {
	return item.Type == "reasoning" && (item.Encrypted != "" || len(item.Content) > 0)
}

func (extras itemExtras) encode() ([]byte, error) {
	if extras == (itemExtras{}) {
		return nil, nil
	}
	return json.Marshal(extras)
}

const paragraph = "\n\n"

func joinParts(parts []outputPart, separator string) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text + part.Refusal
	}
	return strings.Join(texts, separator)
}
