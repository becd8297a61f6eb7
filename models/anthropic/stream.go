package anthropic

import (
	"cmp"
	"fmt"

	json "github.com/goccy/go-json"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

// event has the fields of every type of event, and of a whole message.
type event struct {
	Index int   `json:"index"`
	Block block `json:"content_block"`
	Delta struct {
		Text        string `json:"text"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
		PartialJSON string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
	} `json:"delta"`
	Message struct {
		Usage *usage `json:"usage"`
	} `json:"message"`
	Usage      *usage  `json:"usage"`
	Content    []block `json:"content"`
	StopReason string  `json:"stop_reason"`
}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	Signature string          `json:"signature"`
	Data      string          `json:"data"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`

	streamed []byte // the text, thinking or input so far
}

// usage is cumulative, and an event may leave out what has not changed.
type usage struct {
	Input      int64 `json:"input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	Output     int64 `json:"output_tokens"`
	Details    struct {
		Thinking int64 `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

type decoder struct {
	reply   *wire.Reply
	event   event
	blocks  []*block
	byIndex map[int]*block
	usage   usage
	stop    string
	done    bool
}

func (*protocol) NewDecoder(reply *wire.Reply) wire.Decoder {
	return &decoder{reply: reply, byIndex: map[int]*block{}}
}

func (d *decoder) Event(name, data []byte) (wire.Step, error) {
	var handle func() error
	switch string(wire.EventType(name, data)) {
	case "content_block_delta":
		handle = d.extend
	case "content_block_start":
		handle = func() error { return d.begin(d.event.Index, d.event.Block) }
	case "message_start", "message_delta", "message": // the last from a server that does not stream
		handle = d.update
	case "message_stop":
		d.done = true
		return wire.Done, nil
	case "error", "":
		return 0, wire.StreamError(data)
	case "ping":
		return wire.KeepAlive, nil
	default:
		return wire.Progress, nil
	}
	// Decoding into the one usage keeps the counts that this event leaves out.
	d.event = event{Usage: &d.usage}
	d.event.Message.Usage = &d.usage
	if err := wire.Decode(data, &d.event); err != nil {
		return 0, err
	}
	return wire.Progress, handle()
}

func (d *decoder) begin(index int, b block) error {
	d.blocks, d.byIndex[index] = append(d.blocks, &b), &b
	d.stream(&b, b.Text, b.Thinking)
	return wire.CheckCount(len(d.blocks))
}

func (d *decoder) extend() error {
	b, delta := d.byIndex[d.event.Index], &d.event.Delta
	if b == nil {
		return fmt.Errorf("the stream continues block %d, which it never began", d.event.Index)
	}
	d.stream(b, delta.Text, delta.Thinking)
	b.streamed = append(b.streamed, delta.PartialJSON...)
	b.Signature = cmp.Or(delta.Signature, b.Signature)
	return nil
}

func (d *decoder) stream(b *block, text, thinking string) {
	b.streamed = append(append(b.streamed, text...), thinking...)
	d.reply.Emit(models.DeltaText, text)
	d.reply.Emit(models.DeltaReasoning, thinking)
}

func (d *decoder) update() error {
	d.stop = cmp.Or(d.event.Delta.StopReason, d.event.StopReason, d.stop)
	for i, b := range d.event.Content {
		if err := d.begin(i, b); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) End() error {
	switch d.stop {
	case "":
		if !d.done {
			return wire.ErrCut
		}
	case "max_tokens", "refusal", "pause_turn":
		d.reply.CutBy = d.stop
	case "model_context_window_exceeded":
		return &models.Error{Code: d.stop, Message: "the reply ran into the end of the model's context window", Overflow: true}
	}
	d.reply.Usage = messages.Usage{
		Input:     d.usage.Input + d.usage.CacheWrite + d.usage.CacheRead,
		Cached:    d.usage.CacheRead,
		Output:    d.usage.Output,
		Reasoning: d.usage.Details.Thinking,
	}
	for _, b := range d.blocks {
		b.addTo(d.reply)
	}
	return nil
}

func (b *block) addTo(reply *wire.Reply) {
	switch b.Type {
	case "text":
		reply.AddText(string(b.streamed), nil)
	case "tool_use":
		if len(b.streamed) == 0 {
			b.streamed = b.Input
		}
		reply.AddCall(b.ID, b.Name, b.streamed, nil)
	case "thinking":
		reply.AddReasoning(string(b.streamed), "")
		if b.Signature != "" {
			signed := wire.Quote([]byte(`{"type":"thinking","thinking":`), b.streamed)
			reply.AddOpaque(append(wire.Field(signed, `,"signature":`, b.Signature), '}'))
		}
	case "redacted_thinking":
		reply.AddOpaque(append(wire.Field(nil, `{"type":"redacted_thinking","data":`, b.Data), '}'))
	}
}
