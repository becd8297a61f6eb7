package mcp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/mcp"
)

// child is this test program in one of play's roles.
func child(role string) mcp.Server {
	self, _ := os.Executable()
	return mcp.Server{Command: self, Env: map[string]string{"TEST_ROLE": role, "GORACE": "atexit_sleep_ms=0"}}
}

func play(role string) {
	var input io.Reader = os.Stdin
	switch role {
	case "hang":
		time.Sleep(time.Minute)
	case "crash":
		os.Exit(3)
	case "host":
		source, _ := mcp.New(servers{"s": child("plain")}, mcp.WithStartWait(time.Minute))
		rt, _ := runtime.New(runtime.Agent{Model: scripted.New()}, runtime.WithSources(source))
		result, _ := rt.Call(context.Background(), "s__spawn", nil)
		fmt.Println(result.Text())
		time.Sleep(time.Minute)
	case "old":
		buffered := bufio.NewReader(os.Stdin)
		if first, _ := buffered.Peek(50); !strings.Contains(string(first), "initialize") {
			os.Exit(1)
		}
		input = buffered
	case "noisy":
		fmt.Print("Listening on stdio\r\n\n{\"level\":\"info\"}\n")
		fmt.Fprintln(os.Stderr, "my token is", os.Getenv("TOKEN"))
	}
	_ = childServer().Run(context.Background(), &sdk.IOTransport{Reader: io.NopCloser(input), Writer: os.Stdout})
}

func childServer() *sdk.Server {
	server := newServer(nil)
	for name, run := range map[string]func() string{
		"pid":  func() string { return strconv.Itoa(os.Getpid()) },
		"env":  func() string { dir, _ := os.Getwd(); return strings.Join(append(os.Environ(), dir), "\n") },
		"die":  func() string { os.Exit(3); return "" },
		"huge": func() string { fmt.Print(strings.Repeat("x", 33<<20)); return "" },
		"hang": func() string { fmt.Fprintln(os.Stderr, "hanging"); time.Sleep(time.Minute); return "" },
		"stall": func() string {
			server.AddReceivingMiddleware(func(sdk.MethodHandler) sdk.MethodHandler {
				return func(context.Context, string, sdk.Request) (sdk.Result, error) { select {} }
			})
			return ""
		},
		// spawn returns the ids of itself, and of two stubborn children: one in its group, one not.
		"spawn": func() string {
			ids := strconv.Itoa(os.Getpid())
			for _, prefix := range []string{"", "setsid"} {
				cmd := exec.Command("sh", "-c", `trap '' TERM; exec `+prefix+` sh -c 'echo $$; exec sleep 60'`)
				out, _ := cmd.StdoutPipe()
				_ = cmd.Start()
				id, _ := bufio.NewReader(out).ReadString('\n')
				ids += " " + strings.TrimSpace(id)
			}
			return ids
		},
	} {
		addTool(server, name, func(context.Context, *sdk.CallToolRequest) string { return run() })
	}
	return server
}

func TestAChildGetsAMinimalEnvironmentAndItsOutputIsLogged(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the host's")
	server := child("noisy")
	server.Env["TOKEN"], server.Dir = "env-secret", t.TempDir()
	h := start(t, servers{"s": server})
	env := h.call("s__env", `{}`).Text()
	assert.Contains(t, env, "TOKEN=env-secret")
	assert.Contains(t, env, "PATH=")
	assert.Contains(t, env, server.Dir)
	assert.NotContains(t, env, "OPENAI_API_KEY")
	h.awaitLog(`mcp_server=s stderr="my token is [redacted]"`)
	h.awaitLog(`stdout="Listening on stdio"`)
}

func TestAChildThatDiesIsRestartedAndAffectsNoOther(t *testing.T) {
	h := start(t, servers{"a": child("plain"), "b": child("plain")})
	a, b := h.call("a__pid", `{}`).Text(), h.call("b__pid", `{}`).Text()
	result := h.call("a__die", `{}`)
	assert.Equal(t, messages.CodeOutcomeUnknown, code(result))
	assert.Contains(t, result.Text(), "exit status 3")

	restarted := h.call("a__pid", `{}`)
	require.Nil(t, restarted.Error)
	assert.NotEqual(t, a, restarted.Text())
	assert.Equal(t, b, h.call("b__pid", `{}`).Text())
}

func TestAMessagePastTheLimitNamesIt(t *testing.T) {
	h := start(t, servers{"s": child("plain")}, mcp.WithTiming(mcp.Timing{Grace: 50 * time.Millisecond}))
	assert.Contains(t, h.call("s__huge", `{}`).Text(), "over 32 MiB")
	large := `{"text":"` + strings.Repeat("é", 60_000) + `"}`
	assert.Equal(t, large, h.call("s__echo", large).Text())
}

func TestChildrenThatFailAtStartAreLoggedAndStopNoOther(t *testing.T) {
	h := start(t, servers{"crash": child("crash"), "missing": {Command: "no-such-mcp-server"}, "old": child("old")})
	assert.Contains(t, h.logged(), "exit status 3")
	assert.Contains(t, h.logged(), "executable file not found")
	assert.Nil(t, h.call("old__echo", `{}`).Error, "a server that exits at the newer handshake gets the older")
}

func TestAChildThatHangsAtStartIsGivenUpOn(t *testing.T) {
	h := start(t, servers{"s": child("hang")}, mcp.WithTiming(mcp.Timing{Answer: 50 * time.Millisecond, Grace: 50 * time.Millisecond}))
	assert.Contains(t, h.logged(), "does not answer within 50ms")
}

func TestAChildThatHangsLaterIsRestarted(t *testing.T) {
	server := child("plain")
	server.Options = []tools.Option{tools.Timeout(time.Second)}
	h := start(t, servers{"s": server}, mcp.WithTiming(mcp.Timing{Answer: time.Second, Recheck: time.Millisecond, Grace: 50 * time.Millisecond}))
	eventually(t, func() bool { return h.call("s__stall", `{}`).Error == nil })
	h.awaitLog("does not answer")
	eventually(t, func() bool { return h.call("s__pid", `{}`).Error == nil })
}

func TestCloseEndsACallInFlight(t *testing.T) {
	h := start(t, nil)
	source, err := mcp.New(servers{"s": child("plain")}, mcp.WithStartWait(time.Minute), mcp.WithLogger(slog.New(slog.NewTextHandler(h, nil))))
	require.NoError(t, err)
	require.NoError(t, source.Start(t.Context(), h))
	ended := make(chan messages.Result)
	go func() { ended <- h.call("s__hang", `{}`) }()
	h.awaitLog("hanging")
	require.NoError(t, source.Close())
	assert.Equal(t, messages.CodeOutcomeUnknown, code(<-ended))
}

func FuzzLinesAreReadAsTheSDKReadsThem(f *testing.F) {
	for _, rest := range []string{`"id":1,"result":{"a": 1}`, `"id":"1","result":{}`, `"id":2,"result":null`, `"id":1,"error":{"code":1}`, `"method":"ping"`} {
		f.Add(`{"jsonrpc":"2.0",` + rest + `}`)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if want, err := jsonrpc.DecodeMessage([]byte(line)); err == nil {
			got, err := mcp.DecodeLine([]byte(line))
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
