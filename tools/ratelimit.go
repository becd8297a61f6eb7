package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"golang.org/x/time/rate"

	"github.com/agentruntime/agent-runtime/messages"
)

// RateLimit starts at most perSecond attempts a second, after a first burst,
// across all sessions of this process. A call waits for its turn, or ends as
// "unavailable" at once if that would come after its deadline. Tools that are
// given the same Option value share one limit.
func RateLimit(perSecond float64, burst int) Option {
	limiter := rate.NewLimiter(rate.Limit(perSecond), burst)
	return func(t *tool) error {
		if perSecond <= 0 || math.IsNaN(perSecond) || burst < 1 {
			return fmt.Errorf("option RateLimit: want a rate above 0 and a burst of at least 1, got %v and %d", perSecond, burst)
		}
		run := t.run
		t.run = func(ctx context.Context, arguments json.RawMessage) (Output, error) {
			if err := limiter.Wait(ctx); err != nil {
				if ctx.Err() != nil {
					return Output{}, ctx.Err()
				}
				return Output{}, Errorf(messages.CodeUnavailable, "the tool is at its limit of %v calls a second; try again later", perSecond)
			}
			return run(ctx, arguments)
		}
		return nil
	}
}
