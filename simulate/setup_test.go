package simulate_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/simulate"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// run simulates in fake time, by default with 20 sessions and a second of latency.
func run(t *testing.T, config simulate.Config) (report *simulate.Report) {
	t.Helper()
	if config.Sessions == 0 {
		config.Sessions = 20
	}
	if config.Latency == 0 {
		config.Latency = time.Second
	}
	synctest.Test(t, func(t *testing.T) {
		var err error
		report, err = simulate.Run(t.Context(), config)
		require.NoError(t, err)
	})
	return report
}

// violated returns the checks that failed.
func violated(report *simulate.Report) (checks []string) {
	for check, count := range report.Checks {
		if count > 0 {
			checks = append(checks, check)
		}
	}
	return checks
}

func tool(name string, body func(context.Context) error, options ...tools.Option) tools.Tool {
	return tools.New(name, "A test's tool", func(ctx context.Context, _ struct{}) (string, error) { return "ok", body(ctx) }, options...)
}

func nothing(context.Context) error { return nil }

// faultyStore changes records on their way in or out.
type faultyStore struct {
	stores.Store
	onAppend func(messages.Fact) messages.Fact
	onRead   func([]messages.Record) []messages.Record
}

func (s faultyStore) open(context.Context) (stores.Store, func() error, error) {
	s.Store = memory.New()
	return s, nil, nil
}

func (s faultyStore) Append(ctx context.Context, batch stores.Batch) error {
	if s.onAppend != nil {
		batch.Records = append([]messages.Record(nil), batch.Records...)
		for i := range batch.Records {
			batch.Records[i].Fact = s.onAppend(batch.Records[i].Fact)
		}
	}
	return s.Store.Append(ctx, batch)
}

func (s faultyStore) Read(ctx context.Context, id messages.SessionID, after int64, limit int) ([]messages.Record, error) {
	records, err := s.Store.Read(ctx, id, after, limit)
	if s.onRead != nil {
		records = s.onRead(records)
	}
	return records, err
}

// shakyStore takes its time over writes, and fails some before or after they are stored.
type shakyStore struct{ stores.Store }

func shakily(write func() error) (err error) {
	pause := func() error {
		time.Sleep(rand.N(50 * time.Millisecond))
		if rand.N(100) == 0 {
			return errors.New("the connection broke")
		}
		return nil
	}
	if err = pause(); err == nil {
		err = errors.Join(write(), pause())
	}
	return err
}

func (s shakyStore) Append(ctx context.Context, batch stores.Batch) error {
	return shakily(func() error { return s.Store.Append(ctx, batch) })
}

func (s shakyStore) Delete(ctx context.Context, lease stores.Lease) error {
	return shakily(func() error { return s.Store.Delete(ctx, lease) })
}

func (s shakyStore) Acquire(ctx context.Context, lease stores.Lease) (journal stores.Journal, err error) {
	err = shakily(func() (err error) {
		journal, err = s.Store.Acquire(ctx, lease)
		return err
	})
	return journal, err
}

// rewriting returns a store that passes facts of one type through change.
func rewriting[F messages.Fact](change func(F) messages.Fact) faultyStore {
	return faultyStore{onAppend: func(fact messages.Fact) messages.Fact {
		if typed, ok := fact.(F); ok {
			return change(typed)
		}
		return fact
	}}
}
