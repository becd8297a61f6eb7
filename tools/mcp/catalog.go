package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/tools"
)

const (
	maxTools = 10_000 // of one server, and also its pages
	// maxListFailures in a row end a connection that has worked before.
	maxListFailures = 5
	// listSpacing keeps a server that announces changes without end from using up a core.
	listSpacing = 20 * time.Millisecond
)

// listVerbatim stands for tools/list up to the transport, so that we get each
// tool as it was written. The SDK's own type loses a whole page to one malformed
// tool, and a schema's property order and large numbers.
const listVerbatim = "tools/list/verbatim"

// onTheWire returns the message as the server must get it.
func onTheWire(message jsonrpc.Message) jsonrpc.Message {
	if request, ok := message.(*jsonrpc.Request); ok && request.Method == listVerbatim {
		return &jsonrpc.Request{ID: request.ID, Method: "tools/list", Params: request.Params}
	}
	return message
}

type pageRequest struct {
	sdk.ParamsBase
	Cursor string `json:"cursor,omitempty"`
}

type page struct {
	sdk.ResultBase
	Tools      []json.RawMessage `json:"tools"`
	NextCursor string            `json:"nextCursor"`
}

// definition is what we use of a listed tool. Annotations are left out on purpose.
type definition struct {
	Name        string          `json:"name"`
	Title       string          `json:"title"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Execution   struct {
		TaskSupport string `json:"taskSupport"`
	} `json:"execution"`
}

// catalog keeps one server's tools in the registry. They stay there while it is
// down, so that a model is told "unavailable" rather than lose them mid-turn.
type catalog struct {
	remote   *remote
	registry tools.Registry
	entries  map[string]digest // of each definition, by registered name
	// skipped holds the definitions that were refused, to log each only once.
	skipped map[digest]bool
}

type digest = [sha256.Size]byte

// follow keeps the tools up to date for as long as the connection works.
func (c *catalog) follow(conn *connection, listed func()) error {
	var pause backoff
	for failures, first := 0, true; ; first = false {
		wait := c.remote.timing.recheck
		if definitions, err := c.list(conn); err == nil {
			c.update(context.WithoutCancel(conn.ctx), definitions)
			listed()
			failures, pause = 0, 0
		} else if failures++; first || failures == maxListFailures {
			return fmt.Errorf("listing tools: %w", err)
		} else {
			wait = time.Second + pause.next()
		}
		sleep(conn.ctx, listSpacing)
		select {
		case <-conn.ctx.Done():
			return nil
		case <-conn.changed:
		case <-time.After(wait):
		}
	}
}

func (c *catalog) list(conn *connection) (definitions []json.RawMessage, err error) {
	defer conn.expectAnswer(c.remote.timing.answer).Stop()
	size, cursors := 0, map[string]bool{}
	for cursor := ""; ; {
		next, err := sdk.CallCustomMethod[*pageRequest, *page](conn.ctx, conn.session, listVerbatim, &pageRequest{Cursor: cursor})
		if refusal := answerIn(err); refusal != nil && refusal.Code == jsonrpc.CodeMethodNotFound {
			return nil, nil // a server of resources or prompts only
		}
		if err != nil {
			return nil, err
		}
		definitions, cursors[cursor], cursor = append(definitions, next.Tools...), true, next.NextCursor
		size += len(cursor)
		for _, tool := range next.Tools {
			size += len(tool)
		}
		switch {
		case max(len(definitions), len(cursors)) > maxTools || size > maxMessageBytes:
			return nil, fmt.Errorf("want at most %d tools, of %d MiB in all", maxTools, maxMessageBytes>>20)
		case cursor == "":
			return definitions, nil
		case cursors[cursor]:
			return nil, errors.New("the server's pages go round in a circle")
		}
	}
}

// update makes the registry hold these definitions, and touches only what changed.
func (c *catalog) update(ctx context.Context, definitions []json.RawMessage) {
	entries, skipped := make(map[string]digest, len(definitions)), map[digest]bool{}
	for _, encoded := range definitions {
		var tool definition
		err := json.Unmarshal(encoded, &tool)
		name, listed := ToolName(c.remote.name, tool.Name), sha256.Sum256(encoded)
		if _, taken := entries[name]; taken {
			err = errors.New("the server lists another tool of this name")
		}
		if err == nil && c.entries[name] != listed {
			err = c.put(ctx, name, tool)
		}
		if err == nil {
			entries[name] = listed
			continue
		}
		if skipped[listed] = true; !c.skipped[listed] && c.remote.ctx.Err() == nil {
			c.remote.log.Warn("skipping an MCP tool", "tool", name, "error", c.remote.shared.secrets.describe(err))
		}
	}
	for name := range c.entries {
		if _, kept := entries[name]; !kept {
			_ = c.registry.Unregister(ctx, name) // it fails if the tool or the runtime is gone already
		}
	}
	c.entries, c.skipped = entries, skipped
}

func (c *catalog) put(ctx context.Context, name string, listed definition) error {
	switch {
	case listed.Name == "":
		return errors.New("want a name")
	case listed.Execution.TaskSupport == "required":
		return errors.New("it runs only as an MCP task, which this client does not support")
	}
	options := c.remote.Options
	if slices.Contains(c.remote.Idempotent, listed.Name) {
		options = append(slices.Clip(options), tools.Idempotent())
	}
	tool := tools.Raw(name, cmp.Or(listed.Description, listed.Title), objectSchema(listed.InputSchema),
		func(ctx context.Context, arguments json.RawMessage) (any, error) {
			return c.remote.call(ctx, listed.Name, arguments)
		}, options...)
	if _, ours := c.entries[name]; ours {
		return c.registry.Replace(ctx, tool)
	}
	return c.registry.Register(ctx, tool)
}

// objectSchema adds the "type" that servers leave out, often for a tool without arguments.
func objectSchema(schema json.RawMessage) json.RawMessage {
	var keywords map[string]json.RawMessage
	switch {
	case len(schema) > 0 && json.Unmarshal(schema, &keywords) != nil, keywords["type"] != nil:
		return schema
	case len(keywords) == 0:
		return json.RawMessage(`{"type":"object"}`)
	default:
		return slices.Concat([]byte(`{"type":"object",`), schema[1:])
	}
}
