package wire

import (
	"cmp"
	"slices"
	"strings"

	json "github.com/goccy/go-json"

	"github.com/agentruntime/agent-runtime/messages"
)

// Many servers refuse empty content, so these stand in for it.
const (
	noReply   = "(no reply)"
	noContent = "(empty)"

	imageLeftOut = "(An image is left out here, because this model cannot take it.)"
)

// ItemKind says what an [Item] of an assistant message is.
type ItemKind string

// The kinds of item.
const (
	ItemText   ItemKind = "text"
	ItemCall   ItemKind = "call"
	ItemOpaque ItemKind = "opaque"
)

// Item is a piece of an assistant message, in the place where the server put it.
type Item struct {
	Kind ItemKind `json:"kind"`
	// Data is the whole of an opaque item, such as signed reasoning. For the other
	// kinds it is an object with the server's extra fields, if any.
	Data json.RawMessage `json:"data,omitempty"`

	// These come from the message itself, never from its echo, so what the session
	// or a middleware has corrected stays corrected.
	Text string         `json:"-"`
	Call *messages.Call `json:"-"`
	ID   string         `json:"-"`
}

// Echo is the content of a [messages.Echo].
type Echo struct {
	// OwnIDs says that the calls go back under the server's ids, which are unique.
	OwnIDs bool `json:"own_ids,omitempty"`
	// Reasoning names the field in which the message's reasoning text came.
	Reasoning string `json:"reasoning,omitempty"`
	// Items is left out when it would list only the texts and then the calls.
	Items []Item `json:"items,omitempty"`
}

// Replay lays out an assistant message for an endpoint. It uses the message's
// echo only if that came from there and still fits. Blank text is left out.
func Replay(message *messages.Message, endpoint string) Echo {
	var echo Echo
	if message.Echo == nil || message.Echo.Endpoint != endpoint || json.Unmarshal(message.Echo.Data, &echo) != nil {
		echo = Echo{}
	}
	own := make([]Item, 0, len(message.Parts)+len(message.Calls))
	for _, part := range message.Parts {
		if part.Kind == messages.PartText && !blank(part.Text) {
			own = append(own, Item{Kind: ItemText, Text: part.Text})
		}
	}
	texts := len(own)
	for i := range message.Calls {
		call := &message.Calls[i]
		id := cmp.Or(call.ID, call.ProviderID)
		if echo.OwnIDs {
			id = cmp.Or(call.ProviderID, id)
		}
		own = append(own, Item{Kind: ItemCall, Call: call, ID: id})
	}
	if len(own) == 0 {
		return Echo{Items: []Item{{Kind: ItemText, Text: noReply}}}
	}
	if !fill(echo.Items, own[:texts], own[texts:]) {
		echo.Items = own
	}
	return echo
}

// fill gives the echo's items their content, and reports whether they match it.
func fill(items, texts, calls []Item) bool {
	for i, item := range items {
		source := &calls
		switch item.Kind {
		case ItemOpaque:
			continue
		case ItemText:
			source = &texts
		}
		if len(*source) == 0 {
			return false
		}
		items[i], *source = (*source)[0], (*source)[1:]
		items[i].Data = item.Data
	}
	return len(texts)+len(calls) == 0
}

// Result is a call's result, with the id under which the call was sent.
type Result struct {
	ID     string
	Parts  []messages.Part
	Failed bool
}

// Results returns all the results of an assistant message's calls if history[i]
// is the last of them, and otherwise nil.
func Results(history []*messages.Message, i int, endpoint string) []Result {
	first := i
	for first > 0 && history[first-1].Role == messages.RoleTool {
		first--
	}
	if first == 0 || len(history[first-1].Calls) != i+1-first {
		return nil
	}
	results := make([]Result, 0, i+1-first)
	for _, item := range Replay(history[first-1], endpoint).Items {
		if item.Kind == ItemCall {
			message := history[first+len(results)]
			results = append(results, Result{item.ID, Content(message), message.Result != nil && message.Result.Error != nil})
		}
	}
	return results
}

// Content returns the text and images of a user or tool message. It has at
// least one part, and no part that a server would refuse.
func Content(message *messages.Message) []messages.Part {
	parts := message.Parts
	if result := message.Result; result != nil && result.Error != nil {
		return []messages.Part{messages.TextPart(result.Text())}
	} else if result != nil {
		parts = result.Parts
	}
	if len(parts) > 0 && !slices.ContainsFunc(parts, unfit) {
		return parts
	}
	var fit []messages.Part
	for _, part := range parts {
		if !unfit(part) {
			fit = append(fit, part)
		} else if part.Image != nil {
			fit = append(fit, messages.TextPart(imageLeftOut))
		}
	}
	if fit == nil {
		fit = append(fit, messages.TextPart(noContent))
	}
	return fit
}

func unfit(part messages.Part) bool {
	if image := part.Image; image != nil {
		return len(image.Data) == 0 || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType)
	}
	return part.Kind != messages.PartText || blank(part.Text)
}

// Images returns the parts that are images, or nil.
func Images(parts []messages.Part) (images []messages.Part) {
	for _, part := range parts {
		if part.Image != nil {
			images = append(images, part)
		}
	}
	return images
}

// JoinText returns the text of the parts.
func JoinText(parts []messages.Part) string { return messages.Message{Parts: parts}.Text() }

func blank(text string) bool { return strings.TrimSpace(text) == "" }
