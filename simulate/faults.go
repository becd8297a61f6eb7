package simulate

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Fault is a kind of trouble that a simulation causes.
type Fault string

// The faults of a model request.
const (
	// FaultRateLimit is an HTTP 429, and FaultCutStream a reply that breaks off. A retry gets past both.
	FaultRateLimit Fault = "rate_limit"
	FaultCutStream Fault = "cut_stream"
	// FaultModelError is a refusal that fails the turn.
	FaultModelError Fault = "model_error"
	// FaultBadArguments and FaultUnknownTool spoil one call of the reply.
	FaultBadArguments Fault = "bad_arguments"
	FaultUnknownTool  Fault = "unknown_tool"
)

// The faults of a call.
const (
	// FaultDenial refuses a call that needs approval. The others write state that must
	// not be kept, in place of running the tool.
	FaultDenial    Fault = "denial"
	FaultToolError Fault = "tool_error"
	FaultPanic     Fault = "panic"
	// FaultHang lasts until the call times out, but no more than 3 s.
	FaultHang Fault = "hang"
)

// The faults of a message.
const (
	// FaultCancel calls Cancel during the turn, and FaultHangUp ends the sender's context.
	FaultCancel Fault = "cancel"
	FaultHangUp Fault = "hang_up"
	// FaultConcurrentSend sends the next messages without waiting for the answer,
	// and FaultInterrupt has them interrupt the running turn.
	FaultConcurrentSend Fault = "concurrent_send"
	FaultInterrupt      Fault = "interrupt"
	// FaultDuplicateSend sends the message twice at once, with one idempotency key.
	FaultDuplicateSend Fault = "duplicate_send"
	// FaultRestart closes the runtime in mid-turn and starts another. FaultCrash cuts it
	// off from the store first. They hit every session, so most that are drawn are skipped.
	FaultRestart Fault = "restart"
	FaultCrash   Fault = "crash"
)

var (
	modelFaults   = []Fault{FaultRateLimit, FaultCutStream, FaultModelError, FaultBadArguments, FaultUnknownTool}
	callFaults    = []Fault{FaultToolError, FaultToolError, FaultPanic, FaultPanic, FaultHang}
	messageFaults = []Fault{FaultCancel, FaultHangUp, FaultConcurrentSend, FaultInterrupt, FaultDuplicateSend, FaultRestart}
)

// dice makes the choices of one part of a script. They depend only on what the
// dice were made from, and not on what other sessions do meanwhile.
type dice struct{ *rand.Rand }

func newDice(seed, key uint64) dice { return dice{rand.New(rand.NewPCG(seed, key))} }

// mix folds text into a key.
func mix(key uint64, text string) uint64 {
	const prime = 1099511628211
	return key*prime + xxhash.Sum64String(text)
}

// fault returns one of the faults with the given chance, and otherwise "".
func (d dice) fault(chance float64, among []Fault) Fault {
	if struck, fault := d.Float64() < chance, pick(d, among); struck {
		return fault
	}
	return ""
}

// around returns a log-normal time with the given mean, as latencies tend to be.
func (d dice) around(mean time.Duration) time.Duration {
	const sigma, most = 0.4, 4
	return time.Duration(float64(mean) * min(math.Exp(sigma*d.NormFloat64()-sigma*sigma/2), most))
}

func pick[T any](d dice, among []T) T { return among[d.IntN(len(among))] }

// shortestTimer stands in for no time at all. In a synctest bubble, two timers
// that are due as they are made can crash the race detector (golang/go#78156).
const shortestTimer = time.Nanosecond

// sleep returns the context's error if that ends first.
func sleep(ctx context.Context, length time.Duration) error {
	if length <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(length)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
