package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

const maxTenantLinks = 1024 // to one server

// remote is one server: its shared link, and the links of tenants with headers of their own.
type remote struct {
	Server
	name   string
	timing timing
	log    *slog.Logger

	ctx     context.Context
	running *sync.WaitGroup
	shared  *link
	// tried is closed once the tools are registered, or the first attempt has failed.
	tried chan struct{}

	mu      sync.Mutex
	tenants map[tenantKey]*tenantLink
	closed  bool
}

// tenantKey includes the headers, so that a renewed token gets a new link.
type tenantKey struct{ tenant, headers string }

type tenantLink struct {
	*link
	stop     context.CancelFunc
	calls    int
	lastUsed time.Time
}

func (r *remote) start(ctx context.Context, registry tools.Registry, running *sync.WaitGroup) {
	r.ctx, r.running, r.tried, r.tenants = ctx, running, make(chan struct{}), map[tenantKey]*tenantLink{}
	r.shared = newLink(r, r.header(nil), r.log)
	r.shared.catalog = &catalog{remote: r, registry: registry, entries: map[string]digest{}}
	r.shared.tried = sync.OnceFunc(func() { close(r.tried) })
	running.Go(func() {
		r.shared.maintain(ctx)
		r.shared.catalog.update(context.WithoutCancel(ctx), nil)
	})
	if r.TenantHeaders != nil {
		running.Go(r.expireTenants)
	}
}

// linkFor returns the link of the tenant that a call runs for.
func (r *remote) linkFor(ctx context.Context) (l *link, release func(), err error) {
	var headers map[string]string
	tenant := tools.CallFrom(ctx).Tenant
	if r.TenantHeaders != nil {
		if headers, err = r.TenantHeaders(ctx, tenant); err == nil {
			err = checkHeaders(headers)
		}
	}
	if err != nil {
		r.log.Warn("no MCP headers for a tenant", "tenant", tenant, "error", r.shared.secrets.describe(err))
		return nil, nil, tools.Errorf(messages.CodePermissionDenied, "this tenant has no credentials for the MCP server %q", r.name)
	}
	if len(headers) == 0 {
		return r.shared, func() {}, nil
	}
	return r.acquire(tenant, headers)
}

func (r *remote) acquire(tenant string, headers map[string]string) (l *link, release func(), err error) {
	key := tenantKey{tenant, fmt.Sprintf("%q", headers)} // fmt sorts the keys
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.tenants[key]
	if own == nil {
		if r.closed {
			return nil, nil, r.unavailable(errClosed.Error(), 0)
		}
		if len(r.tenants) >= maxTenantLinks && !r.dropOldest(time.Now()) {
			return nil, nil, r.unavailable(fmt.Sprintf("all %d connections for tenants are in use", maxTenantLinks), 0)
		}
		ctx, stop := context.WithCancel(r.ctx)
		own = &tenantLink{link: newLink(r, r.header(headers), r.log.With("tenant", tenant)), stop: stop}
		r.tenants[key] = own
		r.running.Go(func() { own.maintain(ctx) })
	}
	own.calls++
	return own.link, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		own.calls, own.lastUsed = own.calls-1, time.Now()
	}, nil
}

func (r *remote) expireTenants() {
	ticker := time.NewTicker(r.timing.idle / 4)
	defer ticker.Stop()
	for closed := false; !closed; {
		select {
		case <-r.ctx.Done():
			closed = true
		case <-ticker.C:
		}
		r.mu.Lock()
		r.closed = closed
		for more := true; more; {
			more = r.dropOldest(time.Now().Add(-r.timing.idle))
		}
		r.mu.Unlock()
	}
}

// dropOldest ends the link that has been unused for longest, if since before the given time.
func (r *remote) dropOldest(before time.Time) (dropped bool) {
	var oldest tenantKey
	for key, own := range r.tenants {
		if own.calls == 0 && own.lastUsed.Before(before) {
			oldest, before, dropped = key, own.lastUsed, true
		}
	}
	if dropped {
		r.tenants[oldest].stop()
		delete(r.tenants, oldest)
	}
	return dropped
}

var errClosed = errors.New("the client is closed")

// unavailable is the error of a call that had no effect.
func (r *remote) unavailable(why string, retryAfter time.Duration) error {
	return tools.Transient(fmt.Errorf("the MCP server %q is unavailable, and the call did not run: %s", r.name, why), retryAfter)
}
