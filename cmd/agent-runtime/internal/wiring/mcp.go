package wiring

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/mcp"
)

// How long start-up waits for a server, unless the file says. One that hangs
// should cost little, but npx can take a good while to fetch one that is needed.
const (
	usualStartWait  = 5 * time.Second
	neededStartWait = 30 * time.Second
)

// newSources returns the clients of the file's MCP servers. Nothing is started yet.
func (p *parts) newSources() (sources []tools.Source, _ error) {
	var env config.Env
	byWait := map[time.Duration]map[string]mcp.Server{}
	for name, entry := range p.File.MCPServers {
		if entry.Disabled {
			continue
		}
		wait := p.startWait(name)
		if byWait[wait] == nil {
			byWait[wait] = map[string]mcp.Server{}
		}
		byWait[wait][name] = p.mcpServer(name, entry, &env)
	}
	if err := env.Err(); err != nil {
		return nil, err
	}
	for wait, servers := range byWait {
		source, err := mcp.New(servers, mcp.WithLogger(p.Logger), mcp.WithStartWait(wait))
		if err != nil {
			return nil, fmt.Errorf("mcpServers: %w", err)
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func (p *parts) startWait(server string) time.Duration {
	if p.File.MCPStartWait > 0 {
		return time.Duration(p.File.MCPStartWait)
	}
	named := []string{p.Calls}
	for _, agent := range p.File.Agents {
		named = slices.Concat(named, agent.Tools, agent.Approve)
	}
	prefix := strings.TrimSuffix(mcp.ToolName(server, "x"), "x")
	if slices.ContainsFunc(named, func(tool string) bool { return strings.HasPrefix(tool, prefix) }) {
		return neededStartWait
	}
	return usualStartWait
}

func (p *parts) mcpServer(name string, entry config.MCPServer, env *config.Env) mcp.Server {
	server := mcp.Server{
		Command: p.File.Program(env.Expand(entry.Command)), Env: env.ExpandAll(entry.Env),
		URL: env.Expand(entry.URL), Headers: env.ExpandAll(entry.Headers),
		Options: toolOptions(entry.Handling), Idempotent: entry.Idempotent,
	}
	for _, arg := range entry.Args {
		server.Args = append(server.Args, env.Expand(arg))
	}
	// The child starts in the file's folder, so that paths among its arguments resolve from there.
	if dir := env.Expand(entry.Cwd); dir != "" || server.Command != "" {
		server.Dir = p.File.Path(dir)
	}
	byTenant := map[string]map[string]string{}
	for _, tenant := range p.Tenants {
		if headers := tenant.MCPHeaders[name]; len(headers) > 0 {
			byTenant[tenant.Name] = env.ExpandAll(headers)
		}
	}
	if len(byTenant) > 0 {
		server.TenantHeaders = func(_ context.Context, tenant string) (map[string]string, error) { return byTenant[tenant], nil }
	}
	return server
}
