package prompted

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
)

// These bound the text held back in case a call follows it, in bytes and in openers.
const (
	maxWrapping = 128
	maxLayers   = 3
)

const (
	fence      = "```"
	thinkBegin = "<think>"
	thinkEnd   = "</think>"
)

// Models wrap calls in fences, tags and arrays.
var (
	openers = []string{fence + "json", fence + "tool_call", fence + "tool_code", fence, "<tool_call>", "[TOOL_CALLS]", "[", thinkBegin}
	closers = regexp.MustCompile("^(?:[\\s,\\]]|" + fence + "(?:json|tool_call|tool_code)?|</?tool_call>)*")
)

// splitter separates calls from prose in one pass over a reply, however that is
// cut into pieces. It holds back only what may yet turn out to be a call.
type splitter struct {
	tools []*messages.ToolDefinition
	calls []messages.Call

	prose     []byte // ready to be shown
	held      []byte // possible wrapping, then the object if depth > 0
	object    int    // where the object begins in held
	afterCall bool   // nothing but wrapping has come since a call
	spoken    bool   // there has been prose
	thinking  bool   // inside a leading <think>, where a call is only a draft

	depth                    int
	keyed, inString, escaped bool
}

// write takes the next piece, and returns the prose that it completes.
func (s *splitter) write(piece string) string {
	for i := range len(piece) {
		switch c := piece[i]; {
		case s.thinking:
			s.inThought(c)
		case s.depth > 0:
			s.inObject(c)
		default:
			s.inProse(c)
		}
	}
	return s.take()
}

// close returns the prose that was still held back.
func (s *splitter) close() string {
	if s.depth > 0 {
		s.endObject(len(s.held))
	}
	if !s.thinking {
		s.release(len(s.held))
	}
	return s.take()
}

func (s *splitter) take() string {
	prose := string(s.prose)
	s.prose = s.prose[:0]
	return prose
}

func (s *splitter) inThought(c byte) {
	s.prose = append(s.prose, c)
	if s.held = append(s.held, c); !strings.HasPrefix(thinkEnd, string(s.held)) || string(s.held) == thinkEnd {
		s.thinking = string(s.held) != thinkEnd
		s.held = s.held[:0]
		if c == '<' {
			s.held = append(s.held, c)
		}
	}
}

func (s *splitter) inProse(c byte) {
	s.held = append(s.held, c)
	switch {
	case c == '{':
		s.object, s.depth = len(s.held)-1, 1
		s.keyed, s.inString, s.escaped = false, false, false
	case c == '>' && !s.spoken && len(s.calls) == 0 && string(bytes.TrimSpace(s.held)) == thinkBegin:
		s.release(len(s.held))
		s.thinking = true
	case len(s.held) > maxWrapping:
		s.release(len(s.held))
	default:
		start := 0
		for start < len(s.held) && !s.mayWrap(s.held[start:], start == 0 && s.afterCall) {
			start++
		}
		s.release(start)
	}
}

// mayWrap reports whether text could be the wrapping before a call, or between two.
func (s *splitter) mayWrap(text []byte, afterCall bool) bool {
	if afterCall {
		text = text[len(closers.Find(text)):]
		if strings.HasPrefix("</tool_call>", string(text)) || isLabel(text) {
			return true
		}
	}
	for layers := 0; len(text) > 0; layers++ {
		if layers > 0 {
			text = bytes.TrimLeft(text, " \t\r\n")
		}
		matched := 0
		for _, opener := range openers {
			if len(text) <= len(opener) && opener[:len(text)] == string(text) {
				return true
			}
			if matched == 0 && opener != thinkBegin && bytes.HasPrefix(text, []byte(opener)) {
				matched = len(opener)
			}
		}
		if matched == 0 || layers == maxLayers {
			return false
		}
		text = text[matched:]
	}
	return true
}

// isLabel reports whether text could be the start of a fence's label.
func isLabel(text []byte) bool {
	label := string(text)
	return strings.HasPrefix("json", label) || strings.HasPrefix("tool_call", label) || strings.HasPrefix("tool_code", label)
}

// release makes prose of the first n held bytes, less what closes a call.
func (s *splitter) release(n int) {
	if n == 0 {
		return
	}
	text := s.held[:n]
	if s.afterCall {
		text = text[len(closers.Find(text)):]
	}
	s.prose = append(s.prose, text...)
	s.spoken = s.spoken || len(bytes.TrimSpace(text)) > 0
	s.held, s.afterCall = s.held[:copy(s.held, s.held[n:])], false
}

func (s *splitter) inObject(c byte) {
	if !s.keyed && c != '"' && !isSpace(c) {
		// No JSON object begins like this: it is code, or a brace in prose.
		s.depth = 0
		s.release(len(s.held))
		s.inProse(c)
		return
	}
	s.held = append(s.held, c)
	switch {
	case s.escaped:
		s.escaped = false
	case c == '"':
		s.keyed, s.inString = true, !s.inString
	case s.inString:
		s.escaped = c == '\\'
	case c == '{':
		s.depth++
	case c == '}':
		if s.depth--; s.depth == 0 {
			s.endObject(len(s.held))
		}
	case c == '`' || c == '<': // a fence or a tag ends an object that lacks a brace
		s.endObject(len(s.held) - 1)
	}
}

// endObject decides about the object that ends before held[end].
func (s *splitter) endObject(end int) {
	s.depth = 0
	calls := parseCalls(string(s.held[s.object:end]), s.tools)
	if calls == nil {
		s.release(end)
		return
	}
	s.calls = append(s.calls, calls...)
	s.held, s.afterCall = s.held[:copy(s.held, s.held[end:])], true
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
