package runtime_test

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/tools"
)

var errDisk = errors.New("the disk is on fire")

// faultyStore is one process's view of a shared store. Once it is cut off, the
// process is as good as dead.
type faultyStore struct {
	stores.Store
	latency time.Duration
	// cutBefore and cutAfter cut it off around the append with this number.
	cutBefore, cutAfter int64
	// afterAppend, if set, runs before an append that succeeded returns.
	afterAppend func(stores.Batch)

	appends atomic.Int64
	cut     atomic.Bool
	loaded  atomic.Int64 // records, by the latest Acquire
}

func (f *faultyStore) Append(ctx context.Context, batch stores.Batch) error {
	time.Sleep(f.latency)
	n := f.appends.Add(1)
	if n == f.cutBefore {
		f.cut.Store(true)
	}
	err := f.unlessCut(func() error { return f.Store.Append(ctx, batch) })
	if n == f.cutAfter {
		f.cut.Store(true)
		return errDisk
	}
	if err == nil && f.afterAppend != nil {
		f.afterAppend(batch)
	}
	return err
}

func (f *faultyStore) Acquire(ctx context.Context, lease stores.Lease) (loaded stores.Journal, err error) {
	err = f.unlessCut(func() (err error) {
		loaded, err = f.Store.Acquire(ctx, lease)
		return err
	})
	f.loaded.Store(int64(len(loaded.Records)))
	return loaded, err
}

func (f *faultyStore) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	return f.unlessCut(func() error { return f.Store.Renew(ctx, owner, ttl) })
}

func (f *faultyStore) Release(ctx context.Context, leases []stores.Lease) error {
	return f.unlessCut(func() error { return f.Store.Release(ctx, leases) })
}

func (f *faultyStore) Retire(ctx context.Context, owner string) error {
	return f.unlessCut(func() error { return f.Store.Retire(ctx, owner) })
}

func (f *faultyStore) unlessCut(operation func() error) error {
	if f.cut.Load() {
		return errDisk
	}
	return operation()
}

// effects counts how often each call really ran, by its key.
type effects struct {
	mu   sync.Mutex
	runs map[string]map[string]int // tool → key → count
}

func (e *effects) tool(name string, takes time.Duration, options ...tools.Option) tools.Tool {
	return action(name, func(ctx context.Context) error {
		e.mu.Lock()
		if e.runs == nil {
			e.runs = map[string]map[string]int{}
		}
		if e.runs[name] == nil {
			e.runs[name] = map[string]int{}
		}
		e.runs[name][tools.CallFrom(ctx).Key]++
		e.mu.Unlock()
		return cmp.Or(tools.Append(ctx, notes, name), sleep(ctx, takes))
	}, options...)
}

// of returns how often a tool ran, and under how many keys.
func (e *effects) of(name string) (runs, keys int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, count := range e.runs[name] {
		runs += count
	}
	return runs, len(e.runs[name])
}
