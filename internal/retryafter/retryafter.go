// Package retryafter reads how long an HTTP server wants its client to wait.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// Of returns the wait that a reply asks for, or 0.
func Of(header http.Header) time.Duration {
	if delay, ok := parse(header.Get("Retry-After-Ms"), time.Millisecond); ok {
		return delay
	}
	if delay, ok := parse(header.Get("Retry-After"), time.Second); ok {
		return delay
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

func parse(text string, unit time.Duration) (time.Duration, bool) {
	const longest = 365 * 24 * time.Hour
	count, err := strconv.ParseFloat(text, 64)
	return time.Duration(min(count*float64(unit), float64(longest))), err == nil && count >= 0
}
