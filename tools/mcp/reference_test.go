package mcp_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools/mcp"
)

func reference(t *testing.T, name string, args ...string) mcp.Server {
	script := filepath.Join(testenv.NeedNodeModules(t), "@modelcontextprotocol", name, "dist", "index.js")
	return mcp.Server{Command: "node", Args: append([]string{script}, args...)}
}

func TestServerEverything(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the host's")
	h := start(t, servers{"e": reference(t, "server-everything", "stdio")})
	assert.Equal(t, "Echo: 你好", h.call("e__echo", `{"message":"你好"}`).Text())
	assert.Contains(t, h.call("e__get-sum", `{"a":2,"b":3}`).Text(), "5")
	assert.Equal(t, messages.CodeInvalidArguments, code(h.call("e__get-sum", `{"a":"two"}`)))
	image := h.call("e__get-tiny-image", `{}`)
	assert.Len(t, messages.Message{Result: &image}.Images(), 1)
	assert.Contains(t, string(h.call("e__get-structured-content", `{"location":"Chicago"}`).Data), `"temperature"`)
	assert.Contains(t, h.call("e__get-resource-links", `{"count":2}`).Text(), "[resource link demo://")
	assert.Contains(t, h.call("e__get-resource-reference", `{}`).Text(), "[resource demo://")
	assert.Contains(t, h.call("e__trigger-long-running-operation", `{"duration":0.02,"steps":2}`).Text(), "completed")
	env := h.call("e__get-env", `{}`).Text()
	assert.Contains(t, env, "PATH")
	assert.NotContains(t, env, "OPENAI_API_KEY")
	assert.NotContains(t, h.logged(), "not connected")
}

// onLoopback makes a Node server listen on the loopback port in PORT, and print which that is.
const onLoopback = `data:text/javascript,import net from "node:net"; const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function () {
	return listen.call(this, Number(process.env.PORT), "127.0.0.1", () => console.log("port", this.address().port));
};`

func everythingOverHTTP(t *testing.T, port string) (chosen string, stop func()) {
	server := reference(t, "server-everything", "streamableHttp")
	node := exec.Command(server.Command, append([]string{"--import", onLoopback}, server.Args...)...)
	node.Env = append(os.Environ(), "PORT="+port, "NO_COLOR=1")
	out, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	stop = func() { _ = node.Process.Kill(); _ = node.Wait() }
	t.Cleanup(stop)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if chosen, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			return chosen, stop
		}
	}
	require.FailNow(t, "the server ended without listening")
	return "", nil
}

func TestServerEverythingOverHTTPAcrossARestart(t *testing.T) {
	port, stop := everythingOverHTTP(t, "0")
	h := start(t, servers{"e": {URL: "http://127.0.0.1:" + port + "/mcp"}})
	assert.Equal(t, "Echo: one", h.call("e__echo", `{"message":"one"}`).Text())
	stop()
	everythingOverHTTP(t, port)
	eventually(t, func() bool { return h.call("e__echo", `{"message":"two"}`).Text() == "Echo: two" })
}

func TestServerFilesystem(t *testing.T) {
	root := t.TempDir()
	server := reference(t, "server-filesystem", root)
	server.Dir = root
	h := start(t, servers{"files": server})
	require.Nil(t, h.call("files__write_file", `{"path":"note.txt","content":"naïve"}`).Error)
	written, err := os.ReadFile(filepath.Join(root, "note.txt"))
	require.NoError(t, err)
	assert.Equal(t, "naïve", string(written))
	assert.Equal(t, "naïve", h.call("files__read_text_file", `{"path":"note.txt"}`).Text())
	assert.Equal(t, messages.CodeFailed, code(h.call("files__read_text_file", `{"path":"missing.txt"}`)))
	assert.NotContains(t, h.logged(), "skipping")
}
