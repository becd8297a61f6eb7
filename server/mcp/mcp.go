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
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/runtime"
)

// Serve talks to one client as the given tenant, usually on [os.Stdin] and
// [os.Stdout]. It returns nil once in ends or ctx does, and closes neither
// stream: a blocked read of in stays blocked, and a write to out is waited for.
//
// When in ends, running calls get 2 s and are then cancelled. When ctx ends they
// are cancelled at once, but agents' turns are left to the runtime, to finish or
// to resume.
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
		Reader: io.NopCloser(lingering{in, s}), Writer: keptOpen{out},
		MaxLineLength: max(sdk.DefaultMaxLineLength, requestLimit(rt.Limits())),
	}
	if err = s.server.Run(serving, transport); ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// lingering holds back the end of the input for a moment. The SDK answers nothing
// after it, which would leave a script that pipes its requests in without replies.
type lingering struct {
	in      io.Reader
	service *service
}

func (l lingering) Read(p []byte) (int, error) {
	const tick, maxTicks = 100 * time.Millisecond, 20
	n, err := l.in.Read(p)
	if n > 0 || !errors.Is(err, io.EOF) {
		return n, err
	}
	for ticks, quiet := 0, 0; ticks < maxTicks && quiet < 2 && l.service.serving.Err() == nil; ticks++ {
		time.Sleep(tick)
		if quiet++; l.service.calls.Load() > 0 {
			quiet = 0
		}
	}
	return 0, err
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// requestLimit leaves room for a client that escapes all but ASCII.
func requestLimit(limits runtime.Limits) int {
	return 4 * max(limits.ArgumentBytes, limits.MessageBytes, 1<<20)
}
