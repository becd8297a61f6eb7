package openai

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	json "github.com/goccy/go-json"

	"github.com/agentruntime/agent-runtime/models/internal/wire"
)

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments wire.Text `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

type partialCall struct {
	index     *int
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

// callList puts calls together from their fragments. Servers leave out or reuse
// both the index and the id, so neither alone says where a fragment belongs.
type callList []*partialCall

func (l *callList) add(delta *callDelta) error {
	call := l.continued(delta)
	if call == nil {
		call = &partialCall{index: delta.Index}
		*l = append(*l, call)
	}
	call.id = cmp.Or(call.id, delta.ID)
	call.name = cmp.Or(delta.Function.Name, call.name) // some servers repeat it in every fragment
	call.arguments = append(call.arguments, delta.Function.Arguments...)
	if wire.Present(delta.ExtraContent) {
		call.extra = delta.ExtraContent
	}
	return wire.CheckCount(len(*l))
}

// continued returns the call that the fragment belongs to, or nil if it starts one.
func (l callList) continued(delta *callDelta) *partialCall {
	for _, call := range slices.Backward(l) {
		otherIndex := delta.Index != nil && call.index != nil && *delta.Index != *call.index
		otherID := delta.ID != "" && call.id != "" && delta.ID != call.id
		// Under a known index, only a fragment with a name can start a call.
		if otherIndex || otherID && (delta.Index == nil || delta.Function.Name != "") {
			continue
		}
		if call.endsBefore(delta) {
			return nil
		}
		return call
	}
	return nil
}

// endsBefore reports whether a fragment with no index or id of its own is still
// another call: it has a name, and that differs or comes with a second object.
func (c *partialCall) endsBefore(delta *callDelta) bool {
	name, arguments := delta.Function.Name, string(delta.Function.Arguments)
	if name == "" || c.name == "" {
		return false
	}
	if name != c.name {
		return true
	}
	reopens := strings.HasPrefix(arguments, "{") || arguments == "" && delta.Index == nil && delta.ID == "" && delta.ExtraContent == nil
	return reopens && bytes.HasSuffix(c.arguments, []byte("}")) && json.Valid(c.arguments)
}

// detail is a fragment of reasoning_details, in which gateways pass on signed reasoning.
type detail map[string]json.RawMessage

type joinedDetail struct {
	fields detail
	texts  map[string][]byte
}

// details joins fragments by type and index, since a signature covers the whole text.
type details []joinedDetail

func (d *details) add(fragment detail) error {
	if !d.continues(fragment) {
		*d = append(*d, joinedDetail{detail{}, map[string][]byte{}})
	}
	last := (*d)[len(*d)-1]
	for name, value := range fragment {
		var text wire.Text
		if name == "text" || name == "summary" {
			_ = text.UnmarshalJSON(value)
			last.texts[name] = append(last.texts[name], text...)
		} else if last.fields[name] == nil || wire.Present(value) && string(value) != `""` {
			last.fields[name] = value
		}
	}
	return wire.CheckCount(len(*d))
}

func (d details) continues(fragment detail) bool {
	if len(d) == 0 || wire.Present(fragment["data"]) { // encrypted blocks come whole
		return false
	}
	last := d[len(d)-1].fields
	return bytes.Equal(last["type"], fragment["type"]) && bytes.Equal(last["index"], fragment["index"])
}

func (d details) encode() ([]byte, error) {
	list := make([]detail, len(d))
	for i, joined := range d {
		for name, text := range joined.texts {
			joined.fields[name] = wire.Quote(nil, text)
		}
		list[i] = joined.fields
	}
	return json.Marshal(list)
}
