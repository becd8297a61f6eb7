package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxAttachedBytes = 8 << 20
	maxAttachments   = 64
)

// ErrNoClient is [Attach]'s error in a call that no MCP client made directly,
// or that has ended.
var ErrNoClient = errors.New("no MCP client is waiting for this call")

// Progress tells the MCP client that called a tool how far the call has got.
// done must grow from one report to the next, and total is 0 if unknown. It does
// nothing unless such a client asked for progress.
func Progress(ctx context.Context, done, total float64, message string) {
	if c, ok := ctx.Value(callerKey{}).(*caller); ok {
		c.progress(ctx, done, total, message)
	}
}

// Log sends a message to the MCP client that called a tool. It does nothing
// unless such a client asked for messages of this level.
func Log(ctx context.Context, level slog.Level, message string) {
	if c, ok := ctx.Value(callerKey{}).(*caller); ok {
		params := &sdk.LoggingMessageParams{Logger: c.request.Params.Name, Level: levelName(level), Data: message} //nolint:staticcheck // clients still use it
		_ = c.request.Session.Log(ctx, params)                                                                     //nolint:staticcheck // as above
	}
}

// File is content that a tool's own output cannot hold, for [Attach].
type File struct {
	// URI names the file to the client, such as "reports://2026/q3.pdf". Audio needs none.
	URI string
	// MediaType is such as "application/pdf".
	MediaType string
	Data      []byte
}

// Attach adds a file to the result of a tool that an MCP client called, if the
// call succeeds: as audio content or else as an embedded resource. One call can
// have 64 files, of 8 MiB in all. For any other caller it returns [ErrNoClient].
func Attach(ctx context.Context, file File) error {
	c, ok := ctx.Value(callerKey{}).(*caller)
	if !ok {
		return ErrNoClient
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ended:
		return ErrNoClient
	case len(c.attached) == maxAttachments || c.attachedBytes+len(file.Data) > maxAttachedBytes:
		return fmt.Errorf("want at most %d attached files, of %d MiB in all", maxAttachments, maxAttachedBytes>>20)
	case file.MediaType == "" || file.URI == "" && !file.isAudio():
		return errors.New("want a MediaType for an attached file and, unless it is audio, a URI")
	}
	c.attached, c.attachedBytes = append(c.attached, file.content()), c.attachedBytes+len(file.Data)
	return nil
}

func (f File) isAudio() bool { return strings.HasPrefix(f.MediaType, "audio/") }

func (f File) content() sdk.Content {
	if f.isAudio() {
		return &sdk.AudioContent{MIMEType: f.MediaType, Data: slices.Clone(f.Data)}
	}
	resource := &sdk.ResourceContents{URI: f.URI, MIMEType: f.MediaType}
	if (strings.HasPrefix(f.MediaType, "text/") || strings.HasSuffix(f.MediaType, "json")) && utf8.Valid(f.Data) {
		resource.Text = string(f.Data)
	} else {
		resource.Blob = append([]byte{}, f.Data...)
	}
	return &sdk.EmbeddedResource{Resource: resource}
}

type callerKey struct{}

// caller is the client that waits for one call.
type caller struct {
	request *sdk.CallToolRequest

	mu            sync.Mutex
	attached      []sdk.Content
	attachedBytes int
	ended         bool
}

// progress ignores errors: a client that has gone is no fault of the tool's.
func (c *caller) progress(ctx context.Context, done, total float64, message string) {
	if token := c.request.Params.GetProgressToken(); token != nil {
		_ = c.request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: done, Total: total, Message: message})
	}
}

// end refuses further files and returns those so far.
func (c *caller) end() []sdk.Content {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	return c.attached
}

func levelName(level slog.Level) sdk.LoggingLevel { //nolint:staticcheck // clients still use it
	switch {
	case level >= slog.LevelError:
		return "error"
	case level >= slog.LevelWarn:
		return "warning"
	case level >= slog.LevelInfo:
		return "info"
	default:
		return "debug"
	}
}
