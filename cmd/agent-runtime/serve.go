package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/wiring"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
	"github.com/agentruntime/agent-runtime/server/mcp"
	"github.com/agentruntime/agent-runtime/simulate"
)

const tokenVariable = "AGENT_RUNTIME_TOKEN"

// serving has the flags of serve.
type serving struct {
	addr              string
	grace             time.Duration
	demo, behindProxy bool
	real              []string
}

func (a *app) serveCommand() *cobra.Command {
	var s serving
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the web console",
		Long: `Serve the HTTP API, an OpenAI-compatible endpoint, MCP, metrics and the console,
and take up the turns that an earlier run left unfinished.

Requests need a bearer token: ` + tokenVariable + `, or a tenant's from the config
file. With neither, one is made and printed. SIGTERM or Ctrl-C turns /readyz off
and lets running turns finish. With a cluster section in the config file, this
is one node of many.`,
		Example: `  agent-runtime serve --demo
  agent-runtime serve --config agent.yaml --addr 0.0.0.0:8080`,
		Args: arguments(0, 0),
		RunE: action(func(ctx context.Context, _ []string) error { return a.serve(ctx, s) }),
	}
	flags := cmd.Flags()
	a.modelFlag(flags)
	flags.StringVar(&s.addr, "addr", "127.0.0.1:8080", "listen on this `host:port`; port 0 picks a free one")
	flags.DurationVar(&s.grace, "grace", 20*time.Second, "`time` that running turns get to finish at shutdown")
	flags.BoolVar(&s.behindProxy, "behind-proxy", false, "let /mcp accept any Host, for a reverse proxy on this machine")
	flags.BoolVar(&s.demo, "demo", false, "use a scripted model, a throwaway store and faked tools; needs no key")
	realFlag(flags, &s.real)
	return cmd
}

func (s serving) check() error {
	if _, _, err := net.SplitHostPort(s.addr); err != nil {
		return usage("--addr: want HOST:PORT, such as 127.0.0.1:8080, got %q", s.addr)
	}
	if len(s.real) > 0 && !s.demo {
		return usage("--real goes with --demo")
	}
	return nil
}

func (a *app) serve(ctx context.Context, s serving) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	plan, err := a.servingPlan(s)
	if err != nil {
		return err
	}
	tenantByToken, madeToken, err := tokens(plan.Tenants)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
	defer listener.Close()
	service, err := wiring.Start(ctx, plan)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Stop(0)) }()
	api, err := server.New(service.Runtime, server.BearerTokens(tenantByToken), s.options(plan.Logger)...)
	if err != nil {
		return err
	}
	if err := a.announce(listener.Addr().(*net.TCPAddr), madeToken); err != nil {
		return errors.Join(err, api.Close())
	}
	defer context.AfterFunc(ctx, func() { plan.Logger.Info("shutting down; running turns may finish", "grace", s.grace) })()
	return api.Serve(ctx, listener, s.grace)
}

func (a *app) servingPlan(s serving) (wiring.Plan, error) {
	plan, err := a.plan()
	if err != nil {
		return plan, err
	}
	file := plan.File
	plan.Tenants, plan.Logger = file.Tenants, a.logger(slog.LevelInfo)
	if s.demo {
		if a.configPath == "" { // so that there is an approval to try
			firstAgent(file).Approve = []string{"complete_todo"}
		}
		plan.Storage, plan.Models = wiring.Throwaway, wiring.Only(simulate.Demo())
		plan.Options = []runtime.Option{wiring.FakeTools(s.real)}
		return plan, nil
	}
	forTurns(&plan)
	plan.Clustered = file.Cluster != nil
	plan.Options = []runtime.Option{runtime.WithExpiry(time.Duration(file.Expiry))}
	// With no model chosen and no key, the console and the tools are still worth
	// serving. A stored turn must not be resumed then, since it could only fail.
	if _, err := plan.Models(config.Model{}); err != nil && len(file.Agents) == 0 && !plan.Clustered {
		plan.Models = plan.Models.Lenient(func(err error) { a.note("Messages will fail: %v. Or try --demo.", err) })
		return plan, nil
	}
	plan.Options = append(plan.Options, runtime.WithAutoResume())
	return plan, nil
}

func (s serving) options(logger *slog.Logger) []server.Option {
	options := []server.Option{server.WithLogger(logger)}
	if s.demo {
		options = append(options, server.WithDemoLabel("The model is scripted, and nothing is kept after the server stops."))
	}
	if s.behindProxy {
		options = append(options, server.WithMCP(mcp.BehindProxy()))
	}
	return options
}

// tokens returns the tenant of each token. If none is set, it makes one for the default tenant.
func tokens(tenants []config.Tenant) (tenantByToken map[string]string, made string, err error) {
	tenantByToken = map[string]string{}
	if token := strings.TrimSpace(os.Getenv(tokenVariable)); token != "" {
		tenantByToken[token] = ""
	}
	var env config.Env
	for _, tenant := range tenants {
		token := env.Secret(tenant.Token)
		if _, taken := tenantByToken[token]; taken && token != "" {
			return nil, "", fmt.Errorf("the token in %s is another tenant's too; give %q one of its own", tenant.Token.Name, tenant.Name)
		}
		tenantByToken[token] = tenant.Name
	}
	if len(tenantByToken) == 0 {
		made = rand.Text()
		tenantByToken[made] = ""
	}
	return tenantByToken, made, env.Err()
}

// announce prints where the server is. It prints a token only if it made that token.
func (a *app) announce(addr *net.TCPAddr, madeToken string) error {
	if !addr.IP.IsLoopback() {
		a.note("Other machines can reach %s, in plain HTTP. Put TLS in front of it.", addr)
	}
	host := addr.IP.String()
	if addr.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	where := struct {
		URL     string `json:"url"`
		Console string `json:"console"`
		Token   string `json:"token,omitempty"`
	}{URL: "http://" + net.JoinHostPort(host, strconv.Itoa(addr.Port)), Token: madeToken}
	where.Console = where.URL + "/"
	token := "from the environment"
	if madeToken != "" {
		where.Console += "#token=" + madeToken
		token = madeToken + " (set " + tokenVariable + " to choose your own)"
	}
	if a.json {
		return a.printJSON(where)
	}
	return a.printText(fmt.Sprintf("API      %s\nConsole  %s\nToken    %s", where.URL, where.Console, token))
}
