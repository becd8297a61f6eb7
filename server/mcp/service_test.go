package mcp_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server/mcp"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestCallsGetTheRuntimesChecksAndLimits(t *testing.T) {
	rt := shop(t, runtime.WithLimits(runtime.Limits{ResultBytes: 200}), runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithTools(
		saying("long", strings.Repeat("x", 1000)),
		saying("guarded", "ran", tools.NeedsApproval()),
		simple("panics", func(context.Context) (string, error) { panic("boom") }),
	))
	inBothRevisions(t, func(t *testing.T, revision string) {
		c := dial(t, listen(t, handler(t, rt))+"acme", revision)
		text, structured := c.call("add", `{"a":9007199254740992,"b":1}`)
		assert.Equal(t, `{"sum":9007199254740993}`, text)
		assert.Equal(t, text, structured)
		assert.Contains(t, c.text("add", `{"a":"one","b":1}`), "error (invalid_arguments)")
		assert.Contains(t, c.text("add", `{"a":"`+strings.Repeat("x", 1<<20)+`"}`), "at most 1048576 bytes")
		assert.Contains(t, c.text("long", `{}`), "800 of 1000 bytes are missing")
		assert.Contains(t, c.text("panics", `{}`), "error (panic)")
		assert.Contains(t, c.text("refund", `{}`), "error (permission_denied)")
		assert.Contains(t, c.text("guarded", `{}`), "error (permission_denied)")
		_, err := c.CallTool(t.Context(), &sdk.CallToolParams{Name: "changed"})
		assert.ErrorContains(t, err, "unknown_tool")
	})
}

func TestDataForTheHostStaysThere(t *testing.T) {
	rt := shop(t, runtime.WithTools(
		simple("private", func(context.Context) (tools.Output, error) {
			output := tools.Text("found")
			output.Data = []byte(`{"margin":0.4}`)
			return output, nil
		}),
		simple("list", func(context.Context) ([]int, error) { return []int{1}, nil }),
		simple("escaped", func(context.Context) (map[string]string, error) { return map[string]string{"s": "\u2028"}, nil }),
	))
	c := dial(t, listen(t, handler(t, rt))+"acme", older)
	for name, want := range map[string]string{"private": "null", "list": "null", "escaped": `{"s":"\u2028"}`} {
		_, structured := c.call(name, `{}`)
		assert.Equal(t, want, structured, name)
	}
}

func TestADirectCallSaysThatItsStateChangesAreNotKept(t *testing.T) {
	var rt *runtime.Runtime
	rt = shop(t, runtime.WithTools(simple("nested", func(ctx context.Context) (bool, error) {
		result, err := rt.Call(ctx, "note", nil)
		return result.StateDropped, err
	})))
	c := dial(t, listen(t, handler(t, rt))+"acme", newer)
	assert.Contains(t, c.text("note", `{}`), "noted\n[Not saved: ")
	assert.Contains(t, c.text("nested", `{}`), "false\n[Not saved: ")
	assert.Equal(t, "acme", c.text("tenant", `{}`))
}

func TestTheListIsLiveAndItsChangesAreAnnounced(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, revision string) {
		rt, changed := shop(t), make(chan struct{}, 8)
		c := connect(t, &sdk.StreamableClientTransport{Endpoint: listen(t, handler(t, rt)) + "acme"}, revision, &sdk.ClientOptions{
			ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} },
		})
		assert.Equal(t, []string{"add", "ask_assistant", "grow", "note", "refund", "tenant"}, c.names())
		require.NoError(t, rt.Register(t.Context(), saying("new", "hello")))
		require.NoError(t, rt.Unregister(t.Context(), "add"))
		assert.Equal(t, "hello", c.text("new", `{}`))
		<-changed
		assert.Equal(t, []string{"ask_assistant", "grow", "new", "note", "refund", "tenant"}, c.names())
	})
}

func TestALongListComesInPages(t *testing.T) {
	rt := shop(t)
	for i := range 1100 {
		require.NoError(t, rt.Register(t.Context(), saying(fmt.Sprint("tool", i), "")))
	}
	c := dial(t, listen(t, handler(t, rt))+"acme", newer)
	first, err := c.ListTools(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, first.Tools, 1000)
	assert.Len(t, c.names(), 1106)
}

func TestAttachHasLimitsAndNeedsAClient(t *testing.T) {
	file := mcp.File{URI: "x://1", MediaType: "application/pdf", Data: make([]byte, 9<<20)}
	rt := shop(t, runtime.WithTools(simple("attach", func(ctx context.Context) (string, error) { return "", mcp.Attach(ctx, file) })))
	assert.Contains(t, dial(t, listen(t, handler(t, rt))+"acme", newer).text("attach", `{}`), "8 MiB")
	_, err := rt.Call(t.Context(), "attach", nil)
	assert.ErrorIs(t, err, mcp.ErrNoClient)
}

func TestServeEndsWithItsInputOrItsContext(t *testing.T) {
	for _, ending := range []string{"input", "context"} {
		synctest.Test(t, func(t *testing.T) {
			hang, started, cancelled := hanging()
			rt := shop(t, runtime.WithTools(hang))
			in, toServer := io.Pipe()
			fromServer, out := io.Pipe()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			served := make(chan error)
			defer in.Close()
			defer out.Close()
			go func() { served <- mcp.Serve(ctx, rt, "acme", in, out) }()

			c := connect(t, &sdk.IOTransport{Reader: fromServer, Writer: toServer}, newer, nil)
			assert.Equal(t, "acme", c.text("tenant", `{}`))
			go func() { _, _ = c.CallTool(t.Context(), &sdk.CallToolParams{Name: "hang"}) }()
			<-started
			if ending == "input" {
				require.NoError(t, toServer.Close())
			} else {
				cancel()
			}
			assert.NoError(t, <-served)
			<-cancelled
			time.Sleep(time.Second) // for the reader to notice
		})
	}
}

func TestRequestsThatArePipedInAreAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := shop(t, runtime.WithTools(simple("slow", func(context.Context) (string, error) { time.Sleep(time.Second); return "at last", nil })))
		in := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}` + "\r\n\r\n" +
			`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"slow"}}`
		var out strings.Builder
		require.NoError(t, mcp.Serve(t.Context(), rt, "", strings.NewReader(in), &out))
		assert.Contains(t, out.String(), "at last")
	})
}

func hanging() (tool tools.Tool, started, cancelled chan struct{}) {
	started, cancelled = make(chan struct{}), make(chan struct{})
	return simple("hang", func(ctx context.Context) (string, error) {
		close(started)
		<-ctx.Done()
		close(cancelled)
		return "", ctx.Err()
	}), started, cancelled
}
