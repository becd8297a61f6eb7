package sqlstore

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stalled returns a queue whose commits each wait to be received, and which is
// in the middle of one.
func stalled(t *testing.T) (*Queue, <-chan []Kind) {
	groups := make(chan []Kind)
	queue := NewQueue(func(ctx context.Context, writes []*Write) error {
		var kinds []Kind
		for _, w := range writes {
			kinds = append(kinds, w.Kind)
		}
		select {
		case groups <- kinds:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	t.Cleanup(queue.Close)
	send(context.Background(), queue, Acquire)
	return queue, groups
}

func send(ctx context.Context, queue *Queue, kind Kind) <-chan error {
	result := make(chan error, 1)
	go func() { result <- queue.Do(ctx, &Write{Kind: kind}) }()
	synctest.Wait()
	return result
}

func TestRenewGoesAheadOfAFullQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, groups := stalled(t)
		for range 3 * groupWrites {
			send(t.Context(), queue, Append)
		}
		renewed := send(t.Context(), queue, Renew)
		<-groups
		next := <-groups
		assert.Len(t, next, groupWrites)
		assert.Contains(t, next, Renew)
		assert.NoError(t, <-renewed)
	})
}

func TestAWriteThatWasGivenUpOnIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, groups := stalled(t)
		ctx, cancel := context.WithCancel(t.Context())
		abandoned := send(ctx, queue, Delete)
		send(t.Context(), queue, Append)
		send(t.Context(), queue, Release)
		cancel()
		require.ErrorIs(t, <-abandoned, context.Canceled)
		<-groups
		assert.Equal(t, []Kind{Append, Release}, <-groups)
	})
}

func TestCloseFailsWhatWaitsAndWhatComesLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, _ := stalled(t)
		waiting := send(t.Context(), queue, Append)
		queue.Close()
		assert.Same(t, ErrClosed, <-waiting)
		assert.Same(t, ErrClosed, <-send(t.Context(), queue, Append))
	})
}
