package actors

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// owner is this system's standing in its store. One heartbeat keeps all of its
// leases alive, however many sessions it holds.
type owner struct {
	name    string
	store   stores.Store
	ttl     time.Duration
	private bool
	born    time.Time

	fence      atomic.Int64
	doubted    atomic.Int64 // leases up to this fence have lapsed at some time
	aliveUntil atomic.Int64 // since born; 0 until the first session is taken
	renewal    singleflight.Group
}

func newOwner(config Config) *owner {
	host, _ := os.Hostname()
	return &owner{
		name:    fmt.Sprintf("%s/%d/%s", host, os.Getpid(), rand.Text()[:8]),
		store:   config.Store,
		ttl:     config.Limits.LeaseTime,
		private: config.PrivateStore,
		born:    time.Now(),
	}
}

func (o *owner) lease(session messages.SessionID, fence int64) stores.Lease {
	return stores.Lease{Session: session, Owner: o.name, Fence: fence}
}

func (o *owner) acquire(ctx context.Context, lease stores.Lease) (journal.Session, error) {
	if err := o.revive(ctx); err != nil {
		return journal.Session{}, err
	}
	stored, err := o.store.Acquire(ctx, lease)
	if err != nil {
		return journal.Session{}, err
	}
	return journal.Restore(stored.Checkpoint, stored.Records)
}

// append stores a batch. If it starts calls and the lease may have lapsed
// meanwhile, as when the process was paused, the lease is checked once more.
func (o *owner) append(ctx context.Context, batch stores.Batch, startsCalls bool) error {
	until := o.aliveUntil.Load()
	if err := o.store.Append(ctx, batch); err != nil || !startsCalls || o.before(until) {
		return err
	}
	if err := o.revive(ctx); err != nil {
		return err
	}
	return o.store.Append(ctx, stores.Batch{Lease: batch.Lease, Status: batch.Status, Parent: batch.Parent})
}

// doubts reports whether a lease can have been lost since this fence was drawn.
func (o *owner) doubts(fence int64) bool {
	return !o.before(o.aliveUntil.Load()) || fence <= o.doubted.Load()
}

// confirm asks the store whether the lease holds, and returns a fence for doubts.
func (o *owner) confirm(ctx context.Context, lease stores.Lease) (int64, error) {
	if err := o.revive(ctx); err != nil {
		return 0, err
	}
	fence := o.fence.Add(1)
	return fence, o.store.Append(ctx, stores.Batch{Lease: lease})
}

// heartbeat renews the leases, once there are any.
func (o *owner) heartbeat(ctx context.Context) error {
	if o.aliveUntil.Load() == 0 {
		return nil
	}
	return o.renew(ctx)
}

func (o *owner) retire(ctx context.Context) error {
	if o.aliveUntil.Load() == 0 {
		return nil
	}
	return journal.StoreError(o.store.Retire(ctx, o.name))
}

func (o *owner) before(until int64) bool { return o.private || int64(time.Since(o.born)) < until }

func (o *owner) revive(ctx context.Context) error {
	if o.before(o.aliveUntil.Load()) {
		return nil
	}
	return o.renew(ctx)
}

func (o *owner) renew(ctx context.Context) error {
	_, err, _ := o.renewal.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(ctx, o.ttl)
		defer cancel()
		until := time.Since(o.born) + o.ttl
		err := o.store.Renew(ctx, o.name, o.ttl)
		if err == nil {
			if last := o.aliveUntil.Load(); last != 0 && !o.before(last) {
				o.doubted.Store(o.fence.Load())
			}
			o.aliveUntil.Store(int64(until))
		}
		return nil, err
	})
	return err
}
