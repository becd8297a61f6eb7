// Package mcp offers a runtime to MCP clients: each of a tenant's tools, and
// each agent as a tool named "ask_" and the agent's name. [NewHandler] does so
// over streamable HTTP, and [Serve] over stdio.
//
// Calls get the runtime's own validation and limits. Nothing can be approved
// over MCP: a direct call that needs approval is refused, and an agent's turn
// that needs one reports that it waits.
package mcp

import (
	"context"
	"errors"
	"io"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/runtime"
)

// Serve talks to one client as the given tenant, usually on [os.Stdin] and
// [os.Stdout]. It returns nil once in ends or ctx does, and closes neither
// stream, so a blocked read of in stays blocked.
//
// Calls that are still running then are cancelled. If it was ctx that ended,
// agents' turns are left to the runtime, to finish or to resume.
func Serve(ctx context.Context, rt *runtime.Runtime, tenant string, in io.Reader, out io.Writer) error {
	agents, err := agentsOf(rt)
	if err != nil {
		return err
	}
	if _, err := rt.Tenant(tenant).Tools(ctx); err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	s := newService(serving, rt.Tenant(tenant), agents)
	watching.Go(func() { s.watch(func() bool { return false }) })

	// The limit is well past that of arguments, since a longer line ends the
	// connection, where the runtime's refusal only ends the call.
	transport := &sdk.IOTransport{
		Reader: io.NopCloser(in), Writer: keptOpen{out},
		MaxLineLength: max(sdk.DefaultMaxLineLength, requestLimit(rt.Limits())),
	}
	if err = s.server.Run(serving, transport); ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// requestLimit leaves room for a client that escapes all but ASCII.
func requestLimit(limits runtime.Limits) int {
	return 4 * max(limits.ArgumentBytes, limits.MessageBytes, 1<<20)
}
