// Package tools is the contract between the runtime and the functions that a
// model may call. [New] makes a tool from a typed function, and [Key] gives it
// the session's state. Ready-made tools are subpackages.
package tools

import (
	"context"
	"encoding/json"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

// Tool is something that a model can call.
type Tool interface {
	// Spec is read once, at registration, which fails if it returns an error.
	Spec() (Spec, error)
	// Call runs with arguments that passed the schema and Check, less any
	// optional property that was null where the schema allows no null. It is
	// called from many goroutines at once. An error or a panic becomes a result
	// that the model sees, and discards the call's state changes.
	Call(ctx context.Context, arguments json.RawMessage) (Output, error)
}

// Spec describes a tool and how its calls are run.
type Spec struct {
	// Name is 1 to 128 letters, digits, '_', '-' or '.'.
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments. Its root must be an object.
	Schema json.RawMessage

	// Timeout includes the wait for a MaxConcurrent slot. If set, the model is
	// told about it. The default is the runtime's, 60 s.
	Timeout time.Duration
	// MaxConcurrent limits running calls across all sessions. The default is no limit.
	MaxConcurrent int
	// Sequential calls start once the reply's earlier calls have committed.
	Sequential bool
	// Idempotent calls may run again, with the same key, after a crash.
	Idempotent bool
	// Agent, if set, names the agent that takes the "task" argument in a child
	// session, in place of Call. runtime.AgentTool sets it.
	Agent string

	// Decodes, if set, refuses what passes the schema but what Call could not
	// decode, such as a malformed date. It runs only where a person may be asked
	// to approve the call, so Call must refuse the same. [New] sets it.
	Decodes func(arguments json.RawMessage) error
	// Check, if set, refuses arguments that the schema cannot. It has no side
	// effects and may run more than once.
	Check func(ctx context.Context, arguments json.RawMessage) error
	// NeedsApproval, if set, says whether a call with these valid arguments must
	// wait for a person.
	NeedsApproval func(ctx context.Context, arguments json.RawMessage) bool
}

// Output is what a call that succeeded gives back.
type Output struct {
	// Parts is the text and images for the model.
	Parts []messages.Part
	// Data is optional JSON for the host, which no model sees.
	Data json.RawMessage
}

// Handler runs one call. [CallFrom] says which.
type Handler func(ctx context.Context, arguments json.RawMessage) (Output, error)

// Middleware runs around each call, after validation and approval. It may
// change the arguments or the output, or answer without calling next.
type Middleware func(ctx context.Context, arguments json.RawMessage, next Handler) (Output, error)

// Registry is a table of tools that can change while turns run. A runtime is
// one, and so is each of its tenants.
type Registry interface {
	// Register adds a tool. A taken name or a bad definition is an error.
	Register(ctx context.Context, tool Tool) error
	// Replace swaps the tool of the same name. Running calls finish on the old one.
	Replace(ctx context.Context, tool Tool) error
	// Unregister removes a tool. Running calls finish.
	Unregister(ctx context.Context, name string) error
}

// Source keeps a changing set of tools in a registry, as an MCP client does.
type Source interface {
	// Start registers the tools that are there now, and follows changes until
	// Close. ctx covers the start only.
	Start(ctx context.Context, registry Registry) error
	// Close ends the source's goroutines and child processes.
	Close() error
}

// Errorf returns an error whose code the model will see. Any other error of a
// tool has the code "failed". The format may use %w.
func Errorf(code messages.Code, format string, args ...any) error {
	return messages.Errorf(code, format, args...)
}
