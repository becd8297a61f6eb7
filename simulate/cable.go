package simulate

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/stores"
)

var errCut = errors.New("a simulated crash cut the process off from its store")

// cable connects a runtime to its store. Once it is cut, the store sees what it
// would after a kill -9: no last writes, and leases that lapse in their own time.
type cable struct {
	stores.Store
	cut atomic.Bool
}

// carry fails a write that the cut overtakes, although it may have been stored.
func (c *cable) carry(write func() error) error {
	if !c.cut.Load() {
		if err := write(); !c.cut.Load() {
			return err
		}
	}
	return errCut
}

func (c *cable) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	return c.carry(func() error { return c.Store.Renew(ctx, owner, ttl) })
}

func (c *cable) Retire(ctx context.Context, owner string) error {
	return c.carry(func() error { return c.Store.Retire(ctx, owner) })
}

func (c *cable) Acquire(ctx context.Context, lease stores.Lease) (journal stores.Journal, err error) {
	err = c.carry(func() (err error) {
		journal, err = c.Store.Acquire(ctx, lease)
		return err
	})
	return journal, err
}

func (c *cable) Release(ctx context.Context, leases []stores.Lease) error {
	return c.carry(func() error { return c.Store.Release(ctx, leases) })
}

func (c *cable) Append(ctx context.Context, batch stores.Batch) error {
	return c.carry(func() error { return c.Store.Append(ctx, batch) })
}

func (c *cable) Delete(ctx context.Context, lease stores.Lease) error {
	return c.carry(func() error { return c.Store.Delete(ctx, lease) })
}
