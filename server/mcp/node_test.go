package mcp_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server/mcp"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestTheTypeScriptClient(t *testing.T) {
	modules := testenv.NeedNodeModules(t)
	self, err := os.Executable()
	require.NoError(t, err)
	for transport, target := range map[string]string{"stdio": self, "http": listen(t, handler(t, shop(t))) + "acme"} {
		t.Run(transport, func(t *testing.T) {
			node := exec.CommandContext(t.Context(), "node", filepath.Join("testdata", "client.cjs"), target)
			node.Env = append(os.Environ(), "NODE_PATH="+modules)
			output, err := node.CombinedOutput()
			require.NoError(t, err, string(output))
			assert.Contains(t, string(output), "all checks passed")
		})
	}
}

// The suite's other scenarios need resources, prompts or completion, which are
// not offered, or a tool that asks the client for sampling or elicitation.
var scenarios = []string{
	"tools-list", "tools-call-simple-text", "tools-call-image", "tools-call-audio", "tools-call-embedded-resource",
	"tools-call-mixed-content", "tools-call-error", "tools-call-with-logging", "tools-call-with-progress", "json-schema-2020-12",
	"server-initialize", "ping", "logging-set-level", "server-sse-multiple-streams", "dns-rebinding-protection",
}

func TestConformance(t *testing.T) {
	script := filepath.Join(testenv.NeedNodeModules(t), "@modelcontextprotocol", "conformance", "dist", "index.js")
	url := listen(t, handler(t, shop(t, runtime.WithTools(conformanceTools()...)))) + "acme"
	node := exec.CommandContext(t.Context(), "node", script, "server", "--url", url, "--suite", "all")
	node.Dir = t.TempDir()
	output, _ := node.CombinedOutput() // it exits with 1, for the scenarios that do not apply
	for _, scenario := range scenarios {
		assert.True(t, regexp.MustCompile(` `+scenario+`: [1-9]\d* passed, 0 failed`).Match(output), scenario)
	}
	_, summary, _ := strings.Cut(string(output), "SUMMARY")
	t.Log(cmp.Or(summary, string(output)))
}

// conformanceTools are the ones that the scenarios call.
func conformanceTools() []tools.Tool {
	image := messages.ImagePart("image/png", []byte("\x89PNG\r\n\x1a\n"))
	resource := mcp.File{URI: "test://resource", MediaType: "text/plain", Data: []byte("A resource.")}
	const schema = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","additionalProperties":false,
		"$defs":{"address":{"type":"object","properties":{"city":{"type":"string"}}}},"properties":{"address":{"$ref":"#/$defs/address"}}}`
	return []tools.Tool{
		saying("test_simple_text", "Some text."),
		simple("test_error_handling", func(context.Context) (string, error) { return "", errors.New("as asked") }),
		simple("test_image_content", func(context.Context) (tools.Output, error) { return tools.Output{Parts: []messages.Part{image}}, nil }),
		simple("test_audio_content", func(ctx context.Context) (string, error) {
			return "A sound.", mcp.Attach(ctx, mcp.File{MediaType: "audio/wav", Data: []byte("RIFF")})
		}),
		simple("test_embedded_resource", func(ctx context.Context) (string, error) { return "A file.", mcp.Attach(ctx, resource) }),
		simple("test_multiple_content_types", func(ctx context.Context) (tools.Output, error) {
			return tools.Output{Parts: []messages.Part{messages.TextPart("Three kinds."), image}}, mcp.Attach(ctx, resource)
		}),
		simple("test_tool_with_logging", func(ctx context.Context) (string, error) {
			for _, message := range []string{"started", "working", "finished"} {
				mcp.Log(ctx, slog.LevelInfo, message)
			}
			return "Logged.", nil
		}),
		simple("test_tool_with_progress", func(ctx context.Context) (string, error) {
			for _, done := range []float64{0, 50, 100} {
				mcp.Progress(ctx, done, 100, "")
				time.Sleep(50 * time.Millisecond) // as the scenario asks
			}
			return "Done.", nil
		}),
		tools.Raw("json_schema_2020_12_tool", "Has a schema with definitions.", json.RawMessage(schema),
			func(_ context.Context, arguments json.RawMessage) (any, error) { return arguments, nil }),
	}
}
