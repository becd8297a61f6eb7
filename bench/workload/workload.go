// Package workload is the turn that every benchmark runs, and the way that it is
// measured: ten tools on offer, three parallel calls, then an answer of 200
// characters in 50 chunks.
package workload

import (
	"context"
	"fmt"
	"strings"
)

// The fixed parts of a turn.
const (
	Instructions = "You help the customers of a shop. Use the tools, then answer briefly."
	Question     = "QUESTION: where are my three orders?"
	Description  = "Looks up an order in one of the shop's systems"
	Arguments    = `{"order":"A-1017","days":3}`
	Tools        = 10
	Calls        = 3
	Chunk        = "word"
	Chunks       = 50
)

// Answer is the model's final text.
var Answer = strings.Repeat(Chunk, Chunks)

// Input is what every tool takes.
type Input struct {
	Order string `json:"order" jsonschema_description:"Order number"`
	Days  int    `json:"days" jsonschema_description:"How far back to look"`
}

const resultMark = "RESULT: "

// Run is every tool's work.
func Run(_ context.Context, in Input) (string, error) { return resultMark + in.Order, nil }

// ToolName names the i-th tool.
func ToolName(i int) string { return fmt.Sprint("lookup_", i) }

// History returns n texts of 400 bytes. The user's are at even positions.
func History(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = (fmt.Sprint(i, ". ") + strings.Repeat("An earlier message, with \"quotes\" and a line break.\n", 8))[:400]
	}
	return texts
}

// Wire is how the model is reached.
type Wire string

// The wires. In process nothing is streamed; over HTTP everything is.
const (
	InProcess Wire = "in process"
	Chat      Wire = "Chat"
	Responses Wire = "Responses"
)

// Setup is what a subject is built for.
type Setup struct {
	Wire Wire
	// URL is the model server's base URL, unless the model is in process.
	URL string
	// Gate, if set, is called by an in-process model before each reply.
	Gate func()
	// Started has this runtime's callers use Start and leave. No peer has such a call.
	Started bool
}

// Subject is one implementation of the turn.
type Subject struct {
	// Open starts a conversation that has this history.
	Open func(history []string) (Conversation, error)
	// Close may be nil.
	Close func()
}

// Conversation runs turns, one at a time.
type Conversation struct {
	// Turn asks Question, and returns how many bytes of the answer reached the caller.
	Turn func(ctx context.Context) (int, error)
	// Close may be nil.
	Close func()
}
