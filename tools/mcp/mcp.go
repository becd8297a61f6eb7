// Package mcp brings the tools of MCP servers into a runtime, over stdio or
// streamable HTTP.
//
//	source, err := mcp.New(map[string]mcp.Server{
//		"files": {Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-filesystem", "./notes"}},
//	})
//	...
//	rt, err := runtime.New(agent, runtime.WithSources(source))
//
// A server that hangs, dies or restarts affects only its own tools, and is
// reconnected with backoff. A call that may have reached it and got no answer
// ends as "outcome_unknown", and only a tool in [Server.Idempotent] is ever
// called again for it. What a server says about its tools in annotations changes
// nothing in how they are run.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agentruntime/agent-runtime/tools"
)

// Source is a [tools.Source] for a set of servers. It can be started once.
type Source struct {
	servers   []*remote
	logger    *slog.Logger
	startWait time.Duration
	timing    timing

	mu      sync.Mutex
	started bool
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

// timing holds the waits that only tests change.
type timing struct {
	// answer limits a handshake or a listing. It is long, as npx may have to download the server.
	answer time.Duration
	// patience is how long a call waits for a connection that is being made.
	patience time.Duration
	// recheck is the time between listings, which find a hung server or a change that it did not announce.
	recheck time.Duration
	// idle is how long a tenant's own connection is kept unused.
	idle time.Duration
	// grace is a child's time to exit, after its input ends and again after SIGTERM.
	grace time.Duration
}

// Option configures [New].
type Option func(*Source)

// WithLogger sets where faults and the servers' stderr go. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(s *Source) { s.logger = logger } }

// WithStartWait sets how long Start waits for the servers. The default is 5 s.
// The tools of a slower one join when it is ready.
func WithStartWait(wait time.Duration) Option { return func(s *Source) { s.startWait = wait } }

// New checks the servers' settings, and starts nothing yet. Each key names its
// server in logs and in the names of its tools; see [ToolName].
func New(servers map[string]Server, options ...Option) (*Source, error) {
	s := &Source{startWait: 5 * time.Second, stop: func(error) {}}
	s.timing = timing{answer: time.Minute, patience: 10 * time.Second, recheck: 30 * time.Second, idle: 5 * time.Minute, grace: time.Second}
	for _, option := range options {
		option(s)
	}
	s.logger = cmp.Or(s.logger, slog.Default())
	prefixes := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if err := servers[name].check(name); err != nil {
			return nil, fmt.Errorf("MCP server %q: %w", name, err)
		}
		if other, taken := prefixes[prefix(name)]; taken {
			return nil, fmt.Errorf("the tools of MCP servers %q and %q would have the same names; rename one", other, name)
		}
		prefixes[prefix(name)] = name
		s.servers = append(s.servers, &remote{name: name, Server: servers[name].clone(), timing: s.timing, log: s.logger.With("mcp_server", name)})
	}
	return s, nil
}

// Start connects to all servers at once, and registers their tools. It returns
// when each has answered or failed, or after the start wait. A server's failure
// is logged and retried, and is no error here.
func (s *Source) Start(ctx context.Context, registry tools.Registry) error {
	if err := s.launch(registry); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, s.startWait)
	defer cancel()
	for _, server := range s.servers {
		select {
		case <-server.tried:
		case <-waiting.Done():
		}
	}
	for _, server := range s.servers {
		select {
		case <-server.tried:
		default:
			server.log.Warn("MCP server is slow to start; its tools will join when it is ready")
		}
	}
	return ctx.Err()
}

func (s *Source) launch(registry tools.Registry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started {
		return errors.New("the MCP source was already started or closed; make a new one")
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancelCause(context.Background())
	s.started = true
	for _, server := range s.servers {
		server.start(ctx, registry, &s.running)
	}
	return nil
}

// Close unregisters the tools, ends calls in flight, and returns once every
// connection and child process has ended. Further calls do nothing.
func (s *Source) Close() error {
	s.mu.Lock()
	s.started = true
	s.stop(errClosed)
	s.mu.Unlock()
	s.running.Wait()
	return nil
}
