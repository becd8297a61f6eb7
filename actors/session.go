package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/agentruntime/agent-runtime/internal/feed"
	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// The session's messages, besides *request and senderLeft from the directory,
// *toolJob from a tool actor, and *modelJob from a model's goroutine.
type (
	// halt is from the directory, when Close has run out of time.
	halt struct{}
	// leaseLapsed is from the directory, after the process was paused or cut off.
	leaseLapsed struct{}
	// storeAnswered is from the goroutine of a load, an append or a delete.
	storeAnswered struct {
		mayComeLate
		fence int64
		then  func()
	}
	// slotGranted is from the registry.
	slotGranted struct {
		mayComeLate
		call *callRun
	}
	// alarmRang is from the turn's timer.
	alarmRang struct {
		mayComeLate
		run *turnRun
	}
	// childReported is from a child link: an event that the parent must journal.
	childReported struct {
		mayComeLate
		link  *childLink
		event messages.Event
	}
	// childSettled is from a child link whose turn has ended or awaits approval.
	childSettled struct {
		mayComeLate
		link  *childLink
		reply messages.Reply
		err   error
	}
)

// mayComeLate marks a message that can outlive its session, and is then of no
// use. Logging it as a dead letter would leave a goroutine of Proto.Actor's behind.
type mayComeLate struct{}

// IgnoreDeadLetterLogging implements [actor.IgnoreDeadLetterLogging].
func (mayComeLate) IgnoreDeadLetterLogging() {}

// session owns one conversation.
type session struct {
	sys   *System
	self  *actor.PID
	entry *entry

	fence     int64  // of its lease, or 0
	confirmed int64  // a fence drawn when the store last confirmed that lease
	seen      uint32 // messages from the directory; only ever compared for equality
	loaded    bool
	halted    bool // for good: no later message may move a turn on
	journal   journal.Session
	cache     *models.Cache

	*work // nil while idle
}

// work is what a session needs only while it is busy.
type work struct {
	topic *feed.Topic
	// inbox holds commands in arrival order. They wait while the store loads or deletes.
	inbox   []*request
	blocked bool
	// waiters want the outcome of a turn.
	waiters []*request
	run     *turnRun
	// inherited is set when the journal came with a turn in mid-run.
	inherited bool
	// ancestors are the sessions that wait for a sub-agent whose approval has been answered.
	ancestors []string

	next, saving batch
	inFlight     bool
	now          time.Time // when the message at hand arrived
	queued       int       // as last told to the counters
}

// Receive implements [actor.Actor].
func (s *session) Receive(ctx actor.Context) {
	defer s.survivePanic()
	if s.work != nil {
		s.now = time.Now()
	}
	switch message := ctx.Message().(type) {
	case *actor.Started:
		s.self = ctx.Self()
	case *request:
		s.entry = message.entry
		s.wake()
		s.inbox = append(s.inbox, message)
	case senderLeft:
		s.wake()
		s.senderLeft(message.request)
	case halt:
		s.wake()
		s.halt()
	case leaseLapsed:
		if s.wake(); s.loaded && !s.blocked {
			s.confirmLease()
		}
	case storeAnswered:
		if message.fence == s.fence {
			message.then()
		}
	case *modelJob:
		s.modelAnswered(message)
	case *toolJob:
		s.toolAnswered(message)
	case slotGranted:
		s.slotGranted(message.call)
	case alarmRang:
		s.alarmRang(message.run)
	case childReported:
		s.childReported(message)
	case childSettled:
		s.childSettled(message)
	}
	s.settle()
}

// wake notes a message from the directory, which now counts the session as busy.
func (s *session) wake() {
	s.seen++
	if s.work == nil {
		s.work = s.sys.spareWork.Get().(*work)
		s.topic, s.now = s.sys.hub.Open(s.entry.id), time.Now()
	}
}

// settle does all that can be done without waiting, and then rests if it can.
func (s *session) settle() {
	if s.work == nil {
		return
	}
	for again := true; again; again = s.flush() {
		s.serveInbox()
		for s.loaded && !s.halted && s.advance() {
		}
	}
	busy := s.blocked || s.inFlight || s.run != nil
	s.countQueued(busy)
	if !busy {
		s.rest()
	}
}

func (s *session) rest() {
	s.sys.hub.Close(s.topic)
	*s.work = work{inbox: s.inbox[:0], waiters: s.waiters[:0], next: s.next, saving: s.saving}
	s.sys.spareWork.Put(s.work)
	s.work = nil
	s.sys.send(s.sys.directory, sessionIdle{entry: s.entry, seen: s.seen, fence: s.fence})
}

func (s *session) countQueued(busy bool) {
	queued := 0
	if busy {
		queued = len(s.journal.Queue)
	}
	if queued != s.queued {
		s.entry.counters.Queued.Add(int64(queued - s.queued))
		s.queued = queued
	}
}

// halt leaves the turn for Resume, with a note that this was no crash.
func (s *session) halt() {
	s.halted = true
	if s.run != nil {
		s.record(messages.TurnPaused{})
		s.stopRun(nil)
	}
	failAll(ErrClosed, s.inbox, s.waiters)
	s.inbox, s.waiters = nil, nil
}

// forget drops everything that is not stored, as a crash would, and fails those
// who wait. The lease is the caller's to deal with.
func (s *session) forget(why error) {
	s.stopRun(messages.AsError(why, messages.CodeStore))
	s.topic.DropDraft()
	failAll(why, s.waiters, s.saving.answers, s.next.answers)
	s.loaded, s.journal, s.cache = false, journal.Session{}, nil
	*s.work = work{topic: s.topic, inbox: s.inbox, now: s.now, queued: s.queued}
}

// abandon forgets the session and lets go of it, so that anyone can resume it.
func (s *session) abandon(why error) {
	s.forget(why)
	if s.fence != 0 {
		s.sys.send(s.sys.directory, leaseDropped{s.sys.owner.lease(s.entry.id, s.fence)})
		s.fence = 0
	}
}

// survivePanic answers the callers, whom Proto.Actor's own restart would leave waiting.
func (s *session) survivePanic() {
	if value := recover(); value != nil {
		failure := s.sys.panicked("the session actor", value)
		if s.work != nil {
			failAll(failure, s.inbox)
			s.inbox = nil
			s.abandon(failure)
			s.settle()
		}
	}
}

func failAll(err error, groups ...[]*request) {
	for _, group := range groups {
		for _, r := range group {
			r.finish(err)
		}
	}
}
