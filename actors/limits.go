package actors

import (
	"cmp"
	"time"
)

// Limits bounds what a runtime accepts. A zero field takes its default.
type Limits struct {
	// MessageBytes and ImageBytes limit a user's message: 1 MiB of text, 20 MiB of images.
	MessageBytes, ImageBytes int
	// ArgumentBytes and ArgumentDepth limit a call's arguments: 1 MiB, 128 levels.
	ArgumentBytes, ArgumentDepth int
	// ResultBytes is where a result's text is cut: 128 KiB.
	ResultBytes int
	// CallsPerReply limits the calls in one model reply: 256.
	CallsPerReply int
	// ToolTimeout is for tools that set none: 60 s.
	ToolTimeout time.Duration
	// QueuedMessages limits the messages waiting at one session: 256.
	QueuedMessages int
	// StateBytes limits a session's state: 16 MiB.
	StateBytes int
	// AgentDepth limits how deep sub-agents nest: 4.
	AgentDepth int
	// Recoveries is how often a turn is resumed after a crash before it fails: 3.
	Recoveries int
	// Corrections is how often a model may correct an invalid typed answer: 3.
	Corrections int

	// ResidentSessions limits the sessions in memory: 250,000. At the limit the
	// longest idle one leaves, and if none is idle, commands wait. Sub-agents'
	// sessions do not wait, since their parents cannot finish without them.
	ResidentSessions int
	// WaitingCommands limits the commands that wait in that way: 100,000.
	WaitingCommands int
	// IdleTime is how long an idle session stays in memory and owned: 1 min.
	IdleTime time.Duration
	// LeaseTime is how long a dead process keeps its sessions: 6 s.
	LeaseTime time.Duration
	// StoreTimeout limits one write or load: 30 s.
	StoreTimeout time.Duration
}

// WithDefaults returns l with a default in place of each field that is not positive.
func (l Limits) WithDefaults() Limits {
	return Limits{
		MessageBytes:     positive(l.MessageBytes, 1<<20),
		ImageBytes:       positive(l.ImageBytes, 20<<20),
		ArgumentBytes:    positive(l.ArgumentBytes, 1<<20),
		ArgumentDepth:    positive(l.ArgumentDepth, 128),
		ResultBytes:      positive(l.ResultBytes, 128<<10),
		CallsPerReply:    positive(l.CallsPerReply, 256),
		ToolTimeout:      positive(l.ToolTimeout, time.Minute),
		QueuedMessages:   positive(l.QueuedMessages, 256),
		StateBytes:       positive(l.StateBytes, 16<<20),
		AgentDepth:       positive(l.AgentDepth, 4),
		Recoveries:       positive(l.Recoveries, 3),
		Corrections:      positive(l.Corrections, 3),
		ResidentSessions: positive(l.ResidentSessions, 250_000),
		WaitingCommands:  positive(l.WaitingCommands, 100_000),
		IdleTime:         positive(l.IdleTime, time.Minute),
		LeaseTime:        positive(l.LeaseTime, 6*time.Second),
		StoreTimeout:     positive(l.StoreTimeout, 30*time.Second),
	}
}

func positive[T int | time.Duration](value, fallback T) T { return cmp.Or(max(value, 0), fallback) }
