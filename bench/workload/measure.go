package workload

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/internal/cputime"
)

// Sessions is how many conversations run at once.
const Sessions = 64

// turnsEach keeps a conversation near its stated length: this runtime adds each
// turn's six messages to it, while the peers are handed the same history each time.
const turnsEach = 5

// Shape says what the timed turns start from.
type Shape struct {
	History int
	// Cold times each conversation's first turn, as when a session has just woken.
	// Otherwise one turn goes untimed first. Without history, every turn is cold.
	Cold bool
}

// Cost is what a number of turns took in this process.
type Cost struct {
	Turns              int
	CPU, Wall          time.Duration
	Allocations, Bytes uint64
}

// Micros returns the CPU time of one turn, in microseconds.
func (c Cost) Micros() float64 { return c.CPU.Seconds() * 1e6 / float64(c.Turns) }

// Measure runs batches of turns until enough says so. Opening and closing
// conversations is not timed, and no collection is forced in between.
func Measure(subject Subject, shape Shape, enough func(Cost) bool) (cost Cost, err error) {
	history := History(shape.History)
	for err == nil && (cost.Turns == 0 || !enough(cost)) {
		err = cost.addBatch(subject, history, shape.Cold || shape.History == 0)
	}
	return cost, err
}

func (c *Cost) addBatch(subject Subject, history []string, cold bool) error {
	var plan [Sessions][turnsEach]Conversation
	for i := range plan {
		for turn := range plan[i] {
			if turn > 0 && !cold {
				plan[i][turn] = plan[i][0]
				continue
			}
			conversation, err := subject.Open(history)
			if err != nil {
				return err
			}
			if conversation.Close != nil {
				defer conversation.Close()
			}
			plan[i][turn] = conversation
		}
	}
	if !cold {
		if err := runTurns(&plan, 1); err != nil {
			return err
		}
	}
	c.Turns += Sessions * turnsEach
	return c.Add(func() error { return runTurns(&plan, turnsEach) })
}

// Add counts what work takes.
func (c *Cost) Add(work func() error) error {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cpu, began := cputime.Used(), time.Now()
	err := work()
	c.CPU, c.Wall = c.CPU+cputime.Used()-cpu, c.Wall+time.Since(began)
	runtime.ReadMemStats(&after)
	c.Allocations += after.Mallocs - before.Mallocs
	c.Bytes += after.TotalAlloc - before.TotalAlloc
	return err
}

func runTurns(plan *[Sessions][turnsEach]Conversation, turns int) error {
	var group errgroup.Group
	for i := range plan {
		group.Go(func() error {
			for _, conversation := range plan[i][:turns] {
				if err := checkedTurn(conversation); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func checkedTurn(conversation Conversation) error {
	received, err := conversation.Turn(context.Background())
	if err == nil && received != len(Answer) {
		err = fmt.Errorf("the caller got %d bytes of the answer, not %d", received, len(Answer))
	}
	return err
}

// WaitingMemory returns the heap and stack bytes that one turn holds while it
// waits on an in-process model. That includes its caller's goroutine, unless
// started lets the caller leave.
func WaitingMemory(build Builder, started bool) (float64, error) {
	const turns = 10_000
	var arrived sync.WaitGroup
	arrived.Add(turns)
	release := make(chan struct{})
	subject, err := build(Setup{Wire: InProcess, Started: started, Gate: func() {
		select {
		case <-release:
		default:
			arrived.Done()
			<-release
		}
	}})
	if err != nil {
		return 0, err
	}
	if subject.Close != nil {
		defer subject.Close()
	}
	before := LiveBytes()
	var group errgroup.Group
	for range turns {
		conversation, err := subject.Open(nil)
		if err != nil {
			return 0, err
		}
		group.Go(func() error { return checkedTurn(conversation) })
	}
	arrived.Wait()
	held := LiveBytes() - before
	close(release)
	return held / turns, group.Wait()
}

// LiveBytes returns the size of the live heap and of all stacks.
func LiveBytes() float64 {
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
