package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

// question is the arguments of an agent's tool.
type question struct {
	Message string `json:"message,omitempty" jsonschema_description:"What to tell the agent. Leave it out to get the session's latest answer, such as after an approval."`
	Session string `json:"session,omitempty" jsonschema_description:"The conversation to continue, as an earlier reply named it. Leave it out to start a new one."`
}

// answer is the structured content of an agent's reply.
type answer struct {
	Session string          `json:"session"`
	Status  messages.Status `json:"status"`
	Text    string          `json:"text"`
	Pending []messages.Call `json:"pending,omitempty"`
	Error   *messages.Error `json:"error,omitempty"`
}

// agent is one of the runtime's agents as a tool.
type agent struct {
	name     string
	tool     *sdk.Tool
	compiled *toolrun.Tool // for its validation
	limits   runtime.Limits
}

func agentsOf(rt *runtime.Runtime) ([]agent, error) {
	if rt == nil {
		return nil, errors.New("mcp: want a runtime, got nil")
	}
	var agents []agent
	for _, a := range rt.Agents() {
		description := strings.TrimSpace(fmt.Sprintf("Sends a message to the %s agent and returns its answer. %s", a.Name, a.Description))
		compiled, err := toolrun.Compile(tools.New(toolName(a.Name), description,
			func(context.Context, question) (string, error) { return "", errors.ErrUnsupported }))
		if err != nil {
			return nil, err
		}
		tool := &sdk.Tool{Name: compiled.Name, Description: compiled.Definition.Description, InputSchema: compiled.Schema}
		agents = append(agents, agent{name: a.Name, tool: tool, compiled: compiled, limits: rt.Limits()})
	}
	return agents, nil
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// toolName adds a hash where it has to change a name, to keep agents distinct.
func toolName(agent string) string {
	const maxLength, kept = 60, 48
	safe := unsafeInName.ReplaceAllString(agent, "_")
	if safe == agent && len(agent) <= maxLength {
		return "ask_" + agent
	}
	sum := sha256.Sum256([]byte(agent))
	return fmt.Sprintf("ask_%.*s_%x", kept, safe, sum[:4])
}

// needsApproval reports whether the host guards this agent as a sub-agent, so
// that asking it directly would be a way round.
func (a *agent) needsApproval(registered []runtime.ToolInfo) bool {
	return slices.ContainsFunc(registered, func(tool runtime.ToolInfo) bool { return tool.Agent == a.name && tool.NeedsApproval })
}

func (a *agent) decode(ctx context.Context, raw json.RawMessage) (q question, err error) {
	arguments, problem := toolrun.NormalizeArguments(raw, requestLimit(a.limits), a.limits.ArgumentDepth)
	if problem == nil {
		problem = a.compiled.Validate(ctx, arguments)
	}
	if problem != nil {
		return q, problem
	}
	if err = schema.Decode(arguments, &q); err == nil && q == (question{}) {
		err = errors.New("want a message, or a session whose latest answer to fetch")
	}
	if err != nil {
		return q, messages.AsError(err, messages.CodeInvalidArguments)
	}
	return q, nil
}

func (s *service) ask(ctx context.Context, a *agent, client *caller) *sdk.CallToolResult {
	registered, err := s.tenant.Tools(ctx)
	if err != nil {
		return failure(err)
	}
	if a.needsApproval(registered) {
		return failure(messages.Errorf(messages.CodePermissionDenied, "a task for the %s agent needs a person's approval, which only a session can ask for", a.name))
	}
	q, err := a.decode(ctx, client.request.Params.Arguments)
	if err != nil {
		return failure(err)
	}
	session := s.tenant.Session(cmp.Or(q.Session, "mcp-"+strings.ToLower(rand.Text())))
	var started runtime.Reply
	if q.Message != "" {
		// Once the message may be stored, we need its turn's number to cancel it.
		starting, cancel := s.whileServing(context.WithoutCancel(ctx))
		defer cancel()
		if started, err = session.Start(starting, q.Message, runtime.ToAgent(a.name)); err != nil {
			return failure(err)
		}
	}
	reply, err := follow(ctx, session, started, client)
	if ctx.Err() != nil && s.serving.Err() == nil && q.Message != "" {
		// The client gave up. A server that shuts down leaves the turn alone.
		err = errors.Join(err, session.CancelTurn(s.serving, started.Turn))
	}
	if reply.Status == "" && q.Message == "" {
		return failure(err)
	}
	return report(session.ID(), reply, err)
}

// follow waits for a turn, and reports its calls as progress if the client wants that.
func follow(ctx context.Context, session runtime.Session, started runtime.Reply, client *caller) (reply runtime.Reply, err error) {
	if client.request.Params.GetProgressToken() == nil {
		return session.Wait(ctx, started.Turn)
	}
	calls := 0.0
	for event, err := range session.StreamTurn(ctx, started.Turn, started.Cursor) {
		switch {
		case err != nil:
			return reply, err
		case event.Reply != nil:
			reply = *event.Reply
		case event.Result != nil:
			calls++
			client.progress(ctx, calls, 0, "Called "+event.Result.Name)
		}
	}
	return reply, nil
}

func report(session string, reply runtime.Reply, err error) *sdk.CallToolResult {
	result := &sdk.CallToolResult{Content: []sdk.Content{text(reply.Text)}}
	switch {
	case err != nil:
		result = failure(err)
	case reply.Status == messages.StatusAwaitingApproval:
		var names []string
		for _, call := range reply.Pending {
			names = append(names, call.Name)
		}
		result.Content[0] = text("No answer yet: the agent waits for a person to approve " + strings.Join(names, ", ") +
			". That cannot be done over MCP. Afterwards, call again with this session and no message.")
	case reply.Truncated:
		result.Content = append(result.Content, text("[The model's output limit cut this answer short.]"))
	}
	result.Content = append(result.Content, text("[session: "+session+"]"))
	result.StructuredContent = answer{
		Session: session, Status: cmp.Or(reply.Status, messages.StatusRunning), Text: reply.Text,
		Pending: reply.Pending, Error: messages.AsError(err, messages.CodeFailed),
	}
	return result
}
