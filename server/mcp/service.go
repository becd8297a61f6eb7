package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

const (
	pollInterval = 500 * time.Millisecond
	pageSize     = 1000
	maxCalls     = 1024 // that one tenant has running

	instructions = "Each ask_ tool talks to an agent, in a session that keeps its history and state. " +
		"The other tools run outside any session: they see an empty state, and their changes to it are not kept."
	approvalNote = "Calls that need a person's approval are refused here. An agent can ask for it."
	droppedNote  = "[Not saved: the tool changed session state, but a direct call has no session. To keep such a change, ask an agent to make it.]"
)

// service is the MCP server of one tenant. It answers tools/list and tools/call
// from the registry itself, so there is no second table to fall behind.
type service struct {
	serving context.Context
	tenant  runtime.Tenant
	agents  []agent
	server  *sdk.Server
	calls   atomic.Int64
	// announced is the tool list as of the last notification. It is watch's.
	announced []runtime.ToolInfo
}

func newService(serving context.Context, tenant runtime.Tenant, agents []agent) *service {
	s := &service{serving: serving, tenant: tenant, agents: agents}
	s.announced, _ = tenant.Tools(serving) // a bad tenant name fails each request instead
	s.server = sdk.NewServer(&sdk.Implementation{Name: "agent-runtime", Version: "1"}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{
			Tools:   &sdk.ToolCapabilities{ListChanged: true},
			Logging: &sdk.LoggingCapabilities{}, //nolint:staticcheck // clients still use it
		},
	})
	s.server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			switch request := request.(type) {
			case *sdk.ListToolsRequest:
				return s.list(ctx, request.Params)
			case *sdk.CallToolRequest:
				return s.call(ctx, request)
			}
			return next(ctx, method, request)
		}
	})
	return s
}

// watch tells clients when the tool list changes, until serving ends or done says so.
func (s *service) watch(done func() bool) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.serving.Done():
			return
		case <-ticker.C:
		}
		if done() {
			return
		}
		if current, err := s.tenant.Tools(s.serving); err == nil && !slices.EqualFunc(current, s.announced, sameTool) {
			s.announced = current
			// The SDK notifies only when its own table changes, which no client sees.
			s.server.AddTool(&sdk.Tool{Name: "changed", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
		}
	}
}

func sameTool(a, b runtime.ToolInfo) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema) &&
		a.NeedsApproval == b.NeedsApproval && a.Idempotent == b.Idempotent && a.Agent == b.Agent
}

// list gives the tools by name. A cursor is the last name of the page before.
func (s *service) list(ctx context.Context, params *sdk.ListToolsParams) (sdk.Result, error) {
	registered, err := s.tenant.Tools(ctx)
	if err != nil {
		return nil, err
	}
	offered := make([]*sdk.Tool, 0, len(registered)+len(s.agents))
	for _, info := range registered {
		if info.Agent == "" && s.agent(info.Name) == nil {
			offered = append(offered, describe(info))
		}
	}
	for _, agent := range s.agents {
		if !agent.needsApproval(registered) {
			offered = append(offered, agent.tool)
		}
	}
	slices.SortFunc(offered, func(a, b *sdk.Tool) int { return strings.Compare(a.Name, b.Name) })
	if params != nil {
		offered = slices.DeleteFunc(offered, func(tool *sdk.Tool) bool { return tool.Name <= params.Cursor })
	}
	page := &sdk.ListToolsResult{Tools: offered, Cacheable: sdk.Cacheable{CacheScope: "private"}}
	if len(offered) > pageSize {
		page.Tools, page.NextCursor = offered[:pageSize], offered[pageSize-1].Name
	}
	return page, nil
}

func describe(info runtime.ToolInfo) *sdk.Tool {
	tool := &sdk.Tool{Name: info.Name, Description: info.Description, InputSchema: info.Schema}
	if info.NeedsApproval {
		tool.Description = strings.TrimSpace(tool.Description + "\n\n" + approvalNote)
	}
	if info.Idempotent {
		tool.Annotations = &sdk.ToolAnnotations{IdempotentHint: true}
	}
	return tool
}

func (s *service) agent(tool string) *agent {
	if i := slices.IndexFunc(s.agents, func(a agent) bool { return a.tool.Name == tool }); i >= 0 {
		return &s.agents[i]
	}
	return nil
}

func (s *service) call(ctx context.Context, request *sdk.CallToolRequest) (sdk.Result, error) {
	defer s.calls.Add(-1)
	if s.calls.Add(1) > maxCalls {
		return failure(messages.Errorf(messages.CodeUnavailable, "the limit of %d calls at once is reached; try again later", maxCalls)), nil
	}
	ctx, cancel := s.whileServing(ctx)
	defer cancel()

	client := &caller{request: request}
	if agent := s.agent(request.Params.Name); agent != nil {
		return s.ask(ctx, agent, client), nil
	}
	result, _ := s.tenant.Call(context.WithValue(ctx, callerKey{}, client), request.Params.Name, request.Params.Arguments)
	attached := client.end()
	switch {
	case result.Error == nil:
		return success(result, attached), nil
	case result.Error.Code == messages.CodeUnknownTool:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: result.Text()}
	default:
		return failure(result.Error), nil
	}
}

func (s *service) whileServing(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.serving, cancel)
	return ctx, func() { stop(); cancel() }
}

func success(result messages.Result, attached []sdk.Content) *sdk.CallToolResult {
	content := make([]sdk.Content, 0, len(result.Parts)+len(attached))
	for _, part := range result.Parts {
		if part.Image != nil {
			content = append(content, &sdk.ImageContent{MIMEType: part.Image.MediaType, Data: part.Image.Data})
		} else {
			content = append(content, text(part.Text))
		}
	}
	reply := &sdk.CallToolResult{Content: append(content, attached...)}
	if result.StateDropped {
		reply.Content = append(reply.Content, text(droppedNote))
	}
	if textIsData(result) {
		reply.StructuredContent = result.Data
	}
	return reply
}

// textIsData reports whether a result's Data is an object that its text shows
// anyway. Other Data is for the host only, and clients pass what they get to a model.
func textIsData(result messages.Result) bool {
	if !bytes.HasPrefix(result.Data, []byte("{")) {
		return false
	}
	shown := jsontext.Value(result.Text())
	return shown.Format() == nil && bytes.Equal(shown, result.Data)
}

func failure(err error) *sdk.CallToolResult {
	result := messages.Result{Error: messages.AsError(err, messages.CodeFailed)}
	return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{text(result.Text())}}
}

func text(s string) sdk.Content { return &sdk.TextContent{Text: s} }
