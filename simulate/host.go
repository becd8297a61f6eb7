package simulate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores"
)

// host is the service under test: one runtime after another on the same store.
type host struct {
	*simulation
	store   stores.Store
	current atomic.Pointer[process]
	// restarts is heard only when the host is ready for another.
	restarts chan struct{}
	fate     dice
}

// process is one life of the runtime.
type process struct {
	*runtime.Runtime
	// tools are those that it started with, by name.
	tools map[string]runtime.ToolInfo
	// cable is set if that life will end in a crash.
	cable *cable
}

func (h *host) start() error {
	p, store := &process{tools: map[string]runtime.ToolInfo{}}, h.store
	// The others get the store itself, since a runtime is quicker with one that it knows.
	if h.Faults > 0 && h.fate.IntN(2) == 0 {
		p.cable = &cable{Store: store}
		store = p.cable
	}
	options := slices.Concat(
		[]runtime.Option{
			runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithLimits(h.Limits),
			runtime.WithAgents(h.Agents[1:]...), runtime.WithTools(h.Tools...),
		},
		h.Options,
		[]runtime.Option{
			runtime.WithStore(store), runtime.WithLink(nil), runtime.WithExpiry(0),
			runtime.WithModelMiddleware(h.answerRequest), runtime.WithToolMiddleware(h.answerCall),
		},
	)
	if h.Sources != nil {
		sources, err := h.Sources()
		if err != nil {
			return err
		}
		options = append(options, runtime.WithSources(sources...))
	}
	var err error
	if p.Runtime, err = runtime.New(h.Agents[0], options...); err != nil {
		return err
	}
	registered, err := p.Tools(context.Background())
	for _, tool := range registered {
		p.tools[tool.Name] = tool
	}
	h.current.Store(p)
	return err
}

// stop gives running turns no time, so the error that says so is expected.
func (p *process) stop() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = p.Close(ended)
}

func (h *host) askForRestart() {
	select {
	case h.restarts <- struct{}{}:
	default:
	}
}

// supervise restarts the runtime when asked, until ctx ends. The pauses leave most
// of the time for work, and grow so that a slow leak has time to show.
func (h *host) supervise(ctx context.Context) error {
	for began := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-h.restarts:
		}
		stopped := time.Now()
		if err := h.restart(ctx); err != nil {
			return fmt.Errorf("restarting the runtime: %w", err)
		}
		_ = sleep(ctx, max(3*h.Latency, 3*time.Since(stopped), time.Since(began)/4))
	}
}

// restart lets users reach the new runtime while it resumes, as they would.
func (h *host) restart(ctx context.Context) error {
	old, fault := h.current.Load(), FaultRestart
	if old.cable != nil {
		fault = FaultCrash
		old.cable.cut.Store(true)
	}
	h.tally.caused(fault)
	old.stop()
	if err := h.start(); err != nil {
		return err
	}
	if err := h.current.Load().Resume(ctx); err != nil && ctx.Err() == nil {
		h.tally.refused(err) // a session that it missed is resumed by its user, or else is stuck
	}
	return nil
}

// ask does what a client of a restarting service must: it repeats a request
// that failed for a passing reason, until ctx ends.
func (h *host) ask(ctx context.Context, id string, request func(runtime.Session) error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := request(h.current.Load().Session(id))
		if err == nil || ctx.Err() != nil || !passing(err) {
			return err
		}
		h.tally.refused(err)
		if sleep(ctx, pause) != nil {
			return err
		}
	}
}

func passing(err error) bool {
	return errors.Is(err, runtime.ErrClosed) || errors.Is(err, runtime.ErrStore) ||
		errors.Is(err, runtime.ErrInUse) || errors.Is(err, runtime.ErrQueueFull)
}
