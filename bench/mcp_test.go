package bench_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	mcpserver "github.com/agentruntime/agent-runtime/server/mcp"
	"github.com/agentruntime/agent-runtime/tools"
	mcptools "github.com/agentruntime/agent-runtime/tools/mcp"
)

// mcpChildEnv makes this program a bare server on stdio, with that many tools.
const mcpChildEnv = "BENCH_MCP_TOOLS"

func init() {
	if count, err := strconv.Atoi(os.Getenv(mcpChildEnv)); err == nil {
		_ = bareMCPServer(count).Run(context.Background(), &sdk.StdioTransport{})
		os.Exit(0)
	}
}

type mcpEcho struct {
	Text string `json:"text"`
}

var mcpCases = []struct {
	name         string
	tools, bytes int
}{{"small", 1, 16}, {"500tools", 500, 16}, {"1MiB", 1, 1<<20 - 16}}

// mcpLimits keeps the runtime from saving work by cutting the large result.
var mcpLimits = runtime.WithLimits(runtime.Limits{ResultBytes: 2 << 20})

func mcpArguments(size int) json.RawMessage {
	return json.RawMessage(`{"text":"` + strings.Repeat("x", size) + `"}`)
}

// bareMCPServer uses the SDK's typed tools, which validate arguments as the runtime does.
func bareMCPServer(count int) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "bare"}, nil)
	for i := range count {
		sdk.AddTool(server, &sdk.Tool{Name: fmt.Sprint("echo", i), Description: "Echoes."},
			func(_ context.Context, _ *sdk.CallToolRequest, in mcpEcho) (*sdk.CallToolResult, any, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: in.Text}}}, nil, nil
			})
	}
	return server
}

func bareMCPHandler(count int, stateless bool) http.Handler {
	server := bareMCPServer(count)
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
}

func mcpListen(b *testing.B, handler http.Handler) string {
	server := httptest.NewServer(handler)
	b.Cleanup(server.Close)
	return server.URL
}

func mcpRuntime(b *testing.B, option runtime.Option) *runtime.Runtime {
	rt, err := runtime.New(runtime.Agent{Model: scripted.New()}, option, mcpLimits)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, rt.Close(context.Background())) })
	return rt
}

func mcpConnect(b *testing.B, transport sdk.Transport, revision string) *sdk.ClientSession {
	session, err := sdk.NewClient(&sdk.Implementation{Name: "bare"}, nil).Connect(b.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	require.NoError(b, err)
	b.Cleanup(func() { _ = session.Close() })
	return session
}

func mcpCall(session *sdk.ClientSession, size int) func() error {
	params := &sdk.CallToolParams{Name: "echo0", Arguments: mcpArguments(size)}
	return func() error {
		result, err := session.CallTool(context.Background(), params)
		if err == nil && len(result.Content[0].(*sdk.TextContent).Text) != size {
			err = errors.New("the echo has the wrong size")
		}
		return err
	}
}

// mcpCompare takes turns between the two, so that noise hits both alike, and reports their medians.
func mcpCompare(b *testing.B, bare, ours func() error) {
	var took [2][]time.Duration
	sides := [2]func() error{bare, ours}
	for b.Loop() {
		for i, run := range sides {
			began := time.Now()
			require.NoError(b, run())
			took[i] = append(took[i], time.Since(began))
		}
	}
	var median [2]float64
	for i, name := range []string{"bare", "ours"} {
		slices.Sort(took[i])
		median[i] = float64(took[i][len(took[i])/2]) / float64(time.Microsecond)
		b.ReportMetric(median[i], name+"-µs")
		b.ReportMetric(testing.AllocsPerRun(5, func() { _ = sides[i]() }), name+"-allocs")
	}
	b.ReportMetric(median[1]/median[0], "ratio")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkMCPClient calls the same kind of server through Runtime.Call and through the SDK's client.
func BenchmarkMCPClient(b *testing.B) {
	self, err := os.Executable()
	require.NoError(b, err)
	for _, c := range mcpCases {
		compare := func(b *testing.B, bare sdk.Transport, server mcptools.Server) {
			source, err := mcptools.New(map[string]mcptools.Server{"s": server}, mcptools.WithStartWait(time.Minute))
			require.NoError(b, err)
			rt, arguments := mcpRuntime(b, runtime.WithSources(source)), mcpArguments(c.bytes)
			mcpCompare(b, mcpCall(mcpConnect(b, bare, ""), c.bytes), func() error {
				result, err := rt.Call(context.Background(), "s__echo0", arguments)
				if err == nil && len(result.Text()) != c.bytes {
					err = errors.New("the echo has the wrong size")
				}
				return err
			})
		}
		b.Run("stdio/"+c.name, func(b *testing.B) {
			child, count := exec.Command(self), strconv.Itoa(c.tools)
			child.Env = []string{mcpChildEnv + "=" + count}
			compare(b, &sdk.CommandTransport{Command: child}, mcptools.Server{Command: self, Env: map[string]string{mcpChildEnv: count}})
		})
		b.Run("http/"+c.name, func(b *testing.B) {
			url := mcpListen(b, bareMCPHandler(c.tools, true))
			compare(b, &sdk.StreamableClientTransport{Endpoint: url}, mcptools.Server{URL: url})
		})
	}
}

// BenchmarkMCPServer has the SDK's client call the runtime's handler and the SDK's own.
func BenchmarkMCPServer(b *testing.B) {
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		connect := func(b *testing.B, count int) (bare, ours *sdk.ClientSession) {
			var echoes []tools.Tool
			for i := range count {
				echoes = append(echoes, tools.New(fmt.Sprint("echo", i), "Echoes.", func(_ context.Context, in mcpEcho) (string, error) { return in.Text, nil }))
			}
			handler, err := mcpserver.NewHandler(mcpRuntime(b, runtime.WithTools(echoes...)), func(*http.Request) (string, error) { return "", nil })
			require.NoError(b, err)
			b.Cleanup(func() { require.NoError(b, handler.Close()) })
			dial := func(handler http.Handler) *sdk.ClientSession {
				return mcpConnect(b, &sdk.StreamableClientTransport{Endpoint: mcpListen(b, handler)}, revision)
			}
			return dial(bareMCPHandler(count, revision == "2026-07-28")), dial(handler)
		}
		for _, c := range mcpCases {
			b.Run(revision+"/"+c.name, func(b *testing.B) {
				bare, ours := connect(b, c.tools)
				mcpCompare(b, mcpCall(bare, c.bytes), mcpCall(ours, c.bytes))
			})
		}
		b.Run(revision+"/list500", func(b *testing.B) {
			list := func(session *sdk.ClientSession) func() error {
				return func() error { _, err := session.ListTools(context.Background(), nil); return err }
			}
			bare, ours := connect(b, 500)
			mcpCompare(b, list(bare), list(ours))
		})
	}
}
