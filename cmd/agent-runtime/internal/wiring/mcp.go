package wiring

import (
	"context"
	"fmt"
	"time"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/mcp"
)

// newSources returns the client of the file's MCP servers, if it has any. Nothing is started yet.
func (p *parts) newSources() ([]tools.Source, error) {
	var env config.Env
	servers := map[string]mcp.Server{}
	for name, entry := range p.File.MCPServers {
		if !entry.Disabled {
			servers[name] = p.mcpServer(name, entry, &env)
		}
	}
	if err := env.Err(); err != nil || len(servers) == 0 {
		return nil, err
	}
	options := []mcp.Option{mcp.WithLogger(p.Logger)}
	if wait := p.File.MCPStartWait; wait > 0 {
		options = append(options, mcp.WithStartWait(time.Duration(wait)))
	}
	source, err := mcp.New(servers, options...)
	if err != nil {
		return nil, fmt.Errorf("mcpServers: %w", err)
	}
	return []tools.Source{source}, nil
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
