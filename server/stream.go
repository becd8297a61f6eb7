package server

import (
	"bytes"
	"strings"
	"sync"
	"time"
)

const (
	eventStream = "text/event-stream"
	// What is sent within flushDelay shares one write, up to about flushBytes. After
	// a pause, a delta goes at once: more is unlikely to follow it.
	flushDelay = time.Millisecond
	flushBytes = 32 << 10
)

// stream is a response of server-sent events. One timer does both its flushing
// and its keep-alives, so an idle stream has no goroutine or buffer of its own.
type stream struct {
	x         *exchange
	keepAlive string

	mu      sync.Mutex // the timer writes too
	timer   *time.Timer
	pending *bytes.Buffer
	flushed time.Time
	ended   bool
}

func (x *exchange) wantsStream() bool {
	return strings.Contains(strings.ToLower(x.text(accept)), eventStream)
}

// stream prepares a response that begins with the first frame or keep-alive.
// The caller must end it.
func (x *exchange) stream(keepAlive string) *stream {
	s := &stream{x: x, keepAlive: keepAlive}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(x.server.keepAlive, s.tick)
	return s
}

// send adds the frame that encode writes, and reports whether the client is
// still there. It waits while the client is behind, which bounds the buffer.
func (s *stream) send(isDelta bool, encode func(*bytes.Buffer)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return false
	}
	first := s.pending == nil
	encode(s.buffer())
	switch {
	case s.pending.Len() >= flushBytes, first && isDelta && time.Since(s.flushed) > flushDelay:
		s.flush()
	case first:
		s.timer.Reset(flushDelay)
	}
	return !s.ended
}

func (s *stream) sendText(frame string) bool {
	return s.send(false, func(b *bytes.Buffer) { b.WriteString(frame) })
}

func (s *stream) buffer() *bytes.Buffer {
	if s.pending == nil {
		s.pending = newBuffer()
	}
	return s.pending
}

func (s *stream) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	if s.pending == nil {
		s.buffer().WriteString(s.keepAlive)
	}
	s.flush()
}

func (s *stream) flush() {
	s.ended = s.writePending() != nil || s.x.flush() != nil
	s.flushed = time.Now()
	s.timer.Reset(s.x.server.keepAlive)
}

func (s *stream) writePending() error {
	if !s.x.streamed {
		s.x.streamed = true
		s.x.setContentType(eventStream)
		s.x.w.Header().Set("X-Accel-Buffering", "no") // for nginx
	}
	err := s.x.write(s.pending.Bytes())
	recycle(s.pending)
	s.pending = nil
	return err
}

// end finishes the response. If nothing has been sent it returns err, for an
// ordinary error response. Otherwise err becomes the last event.
func (s *stream) end(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Stop()
	gone := s.ended
	s.ended = true
	if !s.x.streamed && s.pending == nil {
		return err
	}
	if gone {
		return nil
	}
	if last := s.buffer(); err != nil {
		_, body := s.x.describe(err)
		last.WriteString("event: error\n")
		writeData(last, body)
	}
	_ = s.writePending() // net/http flushes this together with the response's end
	return nil
}
