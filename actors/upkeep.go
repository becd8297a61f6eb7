package actors

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

const (
	upkeepPage     = 500
	upkeepParallel = 64
)

// Start begins the periodic work, which lasts until Close.
func (s *System) Start() {
	s.every(min(time.Second, s.Limits.IdleTime), "sweeping idle sessions", func(context.Context) error {
		s.dispatcher.trim()
		s.modelRunner.trim()
		s.send(s.directory, sweep{})
		return nil
	})
	if !s.PrivateStore {
		s.every(s.Limits.LeaseTime/4, "renewing leases", s.owner.heartbeat)
		s.every(time.Second, "polling for events", s.pollHeads)
	}
	if s.AutoResume {
		s.every(time.Second, "resuming turns", s.resumeUnowned)
	}
	if s.Expiry > 0 {
		s.every(min(s.Expiry, time.Minute), "expiring sessions", s.expire)
	}
}

func (s *System) every(interval time.Duration, what string, task func(context.Context) error) {
	s.background.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for failing := false; ; {
			select {
			case <-s.ctx.Done():
				return
			case <-ticker.C:
			}
			err := task(s.ctx)
			if err != nil && !failing && !s.closing.Load() {
				s.Logger.Warn(what+" failed, and will be tried again", "error", err)
			}
			failing = err != nil
		}
	})
}

// pollHeads lets readers here see what other processes write.
func (s *System) pollHeads(ctx context.Context) error {
	for ids := range slices.Chunk(s.hub.Unfed(), upkeepPage) {
		heads, err := s.Store.Heads(ctx, ids)
		if err != nil {
			return err
		}
		for i, head := range heads {
			s.hub.Announce(ids[i], head)
		}
	}
	return nil
}

// Resume takes up every unfinished turn. Where another owner holds one, it
// waits for as long as a dead owner's lease could last.
func (s *System) Resume(ctx context.Context) error {
	const pause = 200 * time.Millisecond
	for deadline := time.Now().Add(s.Limits.LeaseTime); ; {
		held, err := s.othersRunTurns(ctx)
		if err != nil {
			return err
		}
		last := !held || time.Now().After(deadline)
		if err := s.resumeUnowned(ctx); last {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (s *System) othersRunTurns(ctx context.Context) (bool, error) {
	for info, err := range s.list(ctx, stores.Query{AllTenants: true, Status: messages.StatusRunning}) {
		if err != nil || info.Owner != "" && info.Owner != s.owner.name {
			return err == nil, err
		}
	}
	return false, nil
}

// resumeUnowned leaves sub-agents' sessions to their parents, and deletes the
// scratch sessions whose process is gone.
func (s *System) resumeUnowned(ctx context.Context) error {
	if s.closing.Load() {
		return ErrClosed
	}
	unfinished := stores.Query{AllTenants: true, Unowned: true, Status: messages.StatusRunning}
	scratch := stores.Query{AllTenants: true, Unowned: true, Parent: ScratchPrefix}
	return errors.Join(
		s.forEach(ctx, unfinished, func(id messages.SessionID) error {
			_, err := s.Router.Do(ctx, messages.Command{Op: messages.OpResume, Session: id}, nil)
			return unlessInUse(err)
		}),
		s.forEach(ctx, scratch, func(id messages.SessionID) error { return unlessInUse(s.Delete(ctx, id)) }),
	)
}

func (s *System) expire(ctx context.Context) error {
	cutoff := time.Now().Add(-s.Expiry)
	old := stores.Query{AllTenants: true, Status: messages.StatusIdle, After: &stores.Info{Updated: cutoff}}
	return s.forEach(ctx, old, func(id messages.SessionID) error {
		err := s.erase(ctx, messages.Command{Op: messages.OpDelete, Session: id, IdleSince: cutoff})
		if errors.Is(err, errNotIdle) {
			return nil
		}
		return unlessInUse(err)
	})
}

// Delete removes a session and its sub-agents' sessions.
func (s *System) Delete(ctx context.Context, id messages.SessionID) error {
	// Children go first, so that a crash leaves none without a parent. The cancel
	// keeps the parent from acting on their loss; a corrupt parent cannot anyway.
	for _, err := range s.list(ctx, stores.Query{Tenant: id.Tenant, Parent: id.ID}) {
		if err == nil {
			_, _ = s.Router.Do(ctx, messages.Command{Op: messages.OpCancel, Session: id, AlsoQueued: true}, nil)
			err = s.deleteChildren(ctx, id)
		}
		if err != nil {
			return err
		}
		break
	}
	return s.erase(ctx, messages.Command{Op: messages.OpDelete, Session: id})
}

func (s *System) erase(ctx context.Context, command messages.Command) error {
	if _, err := s.Router.Do(ctx, command, nil); err != nil {
		return err
	}
	return s.deleteChildren(ctx, command.Session)
}

func (s *System) deleteChildren(ctx context.Context, parent messages.SessionID) error {
	children := stores.Query{Tenant: parent.Tenant, Parent: parent.ID}
	return s.forEach(ctx, children, func(child messages.SessionID) error { return s.Delete(ctx, child) })
}

// forEach visits every match, whatever fails, and returns the first failure.
func (s *System) forEach(ctx context.Context, query stores.Query, visit func(messages.SessionID) error) error {
	var visits errgroup.Group
	visits.SetLimit(upkeepParallel)
	for info, err := range s.list(ctx, query) {
		if err != nil {
			return errors.Join(err, visits.Wait())
		}
		visits.Go(func() error {
			if err := visit(info.Session); err != nil {
				return fmt.Errorf("session %q: %w", info.Session.ID, err)
			}
			return nil
		})
	}
	return visits.Wait()
}

func (s *System) list(ctx context.Context, query stores.Query) iter.Seq2[stores.Info, error] {
	return func(yield func(stores.Info, error) bool) {
		for query.Limit = upkeepPage; ; {
			page, err := s.Store.List(ctx, query)
			if err != nil {
				yield(stores.Info{}, journal.StoreError(err))
				return
			}
			for _, info := range page {
				if !yield(info, nil) {
					return
				}
			}
			if len(page) < query.Limit {
				return
			}
			query.After = &page[len(page)-1]
		}
	}
}

// unlessInUse drops the error of losing a race to another process.
func unlessInUse(err error) error {
	if errors.Is(err, stores.ErrInUse) {
		return nil
	}
	return err
}
