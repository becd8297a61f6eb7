package simulate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"runtime/pprof"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/actors"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/openai"
	"github.com/agentruntime/agent-runtime/stores"
)

// simulation is one run.
type simulation struct {
	Config
	model   models.Model
	tally   *tally
	ledgers sync.Map // session id → *ledger
}

// Run carries out a simulation. Violations are in the report, and [Report.Err]
// makes an error of them. If ctx ends first, the report covers what was done and
// says Interrupted.
//
// The error is for a bad setting, or a store or runtime that cannot be started
// or cleaned up. There is a report beside it if any session had begun.
func Run(ctx context.Context, config Config) (report *Report, err error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	s := &simulation{Config: config, tally: newTally()}
	store, discard, err := s.Store(ctx)
	if err != nil {
		return nil, fmt.Errorf("opening a throwaway store: %w", err)
	}
	label := rand.Text()
	pprof.Do(ctx, pprof.Labels("simulation", label), func(ctx context.Context) { report, err = s.run(ctx, store) })
	if discard != nil {
		err = errors.Join(err, discard())
	}
	if report == nil {
		return nil, err
	}
	for _, stack := range leakedGoroutines(label) {
		s.violate(CheckGoroutines, "", s.Replay, "after Close, %s", stack)
	}
	s.tally.fill(report)
	for i := range report.Details {
		report.Details[i].Replay = s.ReplayCommand(report.Details[i].Number)
	}
	return report, err
}

func (s *simulation) run(ctx context.Context, store stores.Store) (report *Report, err error) {
	disconnect, err := s.connectModel()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, disconnect()) }()
	h := &host{simulation: s, store: store, restarts: make(chan struct{}), fate: newDice(s.Seed, 0)}
	if err := h.start(); err != nil {
		return nil, err
	}
	defer func() { h.current.Load().stop() }()
	if err := s.checkToolNames(slices.Sorted(maps.Keys(h.current.Load().tools))); err != nil {
		return nil, err
	}
	report = s.newReport()
	if report.IdleBytesPerSession, err = h.storeIdleSessions(ctx); err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("storing idle sessions: %w", err)
	}

	gauge := s.newGauge()
	group, running := errgroup.WithContext(ctx)
	loaded, finish := context.WithCancel(running)
	group.Go(func() error { return h.supervise(loaded) })
	group.Go(func() error {
		gauge.watch(loaded)
		return nil
	})
	h.load(running)
	report.Interrupted = running.Err() != nil
	finish()
	err = group.Wait()
	gauge.fill(report)
	return report, err
}

// connectModel also gives the model to every agent, so that none needs one of its own.
func (s *simulation) connectModel() (disconnect func() error, err error) {
	model, err := NewModel(ModelConfig{Latency: s.Latency, Faults: s.Faults, Seed: s.Seed, Arguments: s.Arguments})
	if err != nil {
		return nil, err
	}
	model.caused = s.tally.caused
	for i := range s.Agents {
		s.Agents[i].Model = model
	}
	if !s.Wire {
		s.model = model
		return func() error { return nil }, nil
	}
	endpoint, err := Serve(model, 0)
	if err != nil {
		return nil, err
	}
	client := openai.New("simulated", openai.WithBaseURL(endpoint.URL), openai.WithAPIKey(""), openai.WithAPI(openai.Chat))
	s.model = client
	return func() error {
		client.CloseIdleConnections()
		return endpoint.Close()
	}, nil
}

// checkToolNames keeps a typing error from quietly testing something else.
func (s *simulation) checkToolNames(names []string) error {
	for _, pattern := range slices.Concat(s.Real, s.Pure, slices.Sorted(maps.Keys(s.Arguments))) {
		if !slices.ContainsFunc(names, func(name string) bool { return actors.Matches([]string{pattern}, name) }) {
			return fmt.Errorf("no tool is named %q; want one of %q", pattern, names)
		}
	}
	return nil
}

func (s *simulation) violate(check, session string, number int, format string, args ...any) {
	s.tally.violated(Violation{Check: check, Session: session, Number: number, Detail: fmt.Sprintf(format, args...)})
}
