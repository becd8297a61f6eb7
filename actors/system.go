package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/agentruntime/agent-runtime/internal/answer"
	"github.com/agentruntime/agent-runtime/internal/feed"
	"github.com/agentruntime/agent-runtime/internal/telemetry"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/tools"
)

// Config is what a [System] runs with. Package runtime fills in every default.
type Config struct {
	// Agents has at least one entry. The first takes new sessions.
	Agents []Agent
	Limits Limits
	Store  stores.Store
	// InlineStore says that the store never waits, so actors call it directly.
	InlineStore bool
	// PrivateStore says that no other runtime uses the store, so leases never lapse.
	PrivateStore bool
	// AutoResume keeps taking up turns that have lost their owner.
	AutoResume bool
	// Expiry, if positive, deletes sessions that have been idle for that long.
	Expiry time.Duration
	// TenantBudget may be nil.
	TenantBudget    func(tenant string) TenantBudget
	ModelMiddleware []models.Middleware
	ToolMiddleware  []tools.Middleware
	Logger          *slog.Logger
	Telemetry       *telemetry.Telemetry
}

// Router delivers a command to its session, wherever that is.
type Router interface {
	// Do returns when the command's effect is stored, or for a command that waits,
	// when its turn has ended or awaits approval. A turn's failure is in the
	// reply, not the error. Meanwhile emit, if not nil, gets the events on the
	// caller's goroutine, and stops the wait by returning false.
	Do(ctx context.Context, command messages.Command, emit func(messages.Event) bool) (messages.Reply, error)
}

// ErrClosed is the answer of a system that is closing or closed.
var ErrClosed error = &messages.Error{Code: messages.CodeClosed, Message: "the runtime is closed"}

// System is the actors of one runtime. As a [Router] it serves sessions in
// this process.
type System struct {
	Config
	// Router carries all commands, those that sessions send to each other too.
	// It is the system itself, unless it is replaced before Start.
	Router Router

	actors     *actor.ActorSystem
	dispatcher *dispatcher
	// modelRunner has goroutines of its own. The actors' have deep stacks, which
	// would sit unused for as long as a model thinks.
	modelRunner *dispatcher
	directory   *actor.PID
	registry    *actor.PID
	table       toolTable
	toolActors  toolPool
	hub         *feed.Hub
	owner       *owner
	answers     answer.Checker
	spareWork   sync.Pool // of *work
	counters    sync.Map  // tenant → *telemetry.Counters

	closing    atomic.Bool
	ctx        context.Context // ends when the system has stopped
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// New spawns the directory and the registry. Start begins the upkeep.
func New(config Config) *System {
	s := &System{Config: config, dispatcher: newDispatcher(), modelRunner: newDispatcher(), hub: feed.NewHub(config.Store)}
	s.Router = s
	s.spareWork.New = func() any { return new(work) }
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.owner = newOwner(config)
	s.actors = actor.NewActorSystem(
		// Proto.Actor's log lines hold whole messages, and so conversations.
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }),
	)
	s.table.shared.Store(new(toolset))
	s.toolActors.init(s)
	s.registry = s.spawn(props(s.dispatcher, func() actor.Actor { return newRegistry(s) }))
	s.directory = s.spawn(props(s.dispatcher, func() actor.Actor { return newDirectory(s) }))
	return s
}

// Owner returns the name under which this system holds sessions in its store.
func (s *System) Owner() string { return s.owner.name }

// closeGrace is how long a close waits for what it has told to stop.
const closeGrace = time.Second

// Close refuses new work and lets running turns finish until ctx ends. It then
// stops them, leaving them for Resume, and returns ctx's error. Call it once.
func (s *System) Close(ctx context.Context) (err error) {
	s.closing.Store(true)
	drained := make(chan struct{})
	s.send(s.directory, drain{done: drained})
	select {
	case <-drained:
	case <-ctx.Done():
		err = s.halt(ctx, drained)
	}
	s.cancel()
	s.background.Wait()

	retireCtx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	err = errors.Join(err, s.owner.retire(retireCtx))
	s.dispatcher.stop()
	s.modelRunner.stop()
	// Tools and models get a moment to notice that they were cancelled.
	for pause := time.Microsecond; s.dispatcher.alive.Load()+s.modelRunner.alive.Load() > 0 && pause < closeGrace/4; pause *= 2 {
		time.Sleep(pause)
	}
	return err
}

func (s *System) halt(ctx context.Context, drained <-chan struct{}) (err error) {
	stopped := make(chan int, 1)
	s.send(s.directory, haltAll{stopped: stopped})
	if count := <-stopped; count > 0 {
		err = fmt.Errorf("stopped %d busy sessions, whose turns are left for Resume: %w", count, ctx.Err())
	}
	select {
	case <-drained:
	case <-time.After(closeGrace):
	}
	return err
}

func props(on actor.Dispatcher, produce actor.Producer) *actor.Props {
	return actor.PropsFromProducer(produce, actor.WithDispatcher(on), actor.WithMailbox(actor.UnboundedLockfree()))
}

func (s *System) spawn(props *actor.Props) *actor.PID { return s.actors.Root.Spawn(props) }

// dismiss ends an actor that has nothing to clean up and nobody watching. A Stop
// would cost a wake-up, and never get through a mailbox that Goexit has wedged.
func (s *System) dismiss(pid *actor.PID) { s.actors.ProcessRegistry.Remove(pid) }

func (s *System) send(to *actor.PID, message any) { s.actors.Root.Send(to, message) }

// panicked logs a stack and describes the panic. Call it in a deferred
// function, with what recover gave: nil stands for runtime.Goexit.
func (s *System) panicked(what string, value any) *messages.Error {
	cause := fmt.Sprintf("%T", value) // the value itself can quote the conversation
	if fault, ok := value.(runtime.Error); ok {
		cause = fault.Error()
	}
	s.Logger.Error("recovered from a panic", "in", what, "cause", cause, "stack", string(debug.Stack()))
	if value == nil {
		return messages.Errorf(messages.CodePanic, "%s called runtime.Goexit", what)
	}
	return messages.Errorf(messages.CodePanic, "%s panicked: %v", what, value)
}
