package mcp

import (
	"cmp"
	"time"
)

// Timing shortens the waits that are set.
type Timing struct{ Answer, Recheck, Idle, Grace time.Duration }

func WithTiming(t Timing) Option {
	return func(s *Source) {
		s.timing.answer, s.timing.recheck = cmp.Or(t.Answer, s.timing.answer), cmp.Or(t.Recheck, s.timing.recheck)
		s.timing.idle, s.timing.grace = cmp.Or(t.Idle, s.timing.idle), cmp.Or(t.Grace, s.timing.grace)
	}
}

var (
	ObjectSchema = objectSchema
	DecodeLine   = decodeLine
)
