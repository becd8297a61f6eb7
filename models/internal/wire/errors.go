package wire

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/internal/retryafter"
	"github.com/agentruntime/agent-runtime/models"
)

const (
	maxErrorBytes   = 64 << 10
	maxMessageBytes = 2 << 10
)

// Servers agree on no codes, so these match an error's code, type and message together.
var (
	overflows = anyOf(`context_length_exceeded`, `exceed_context_size`, `context_window_exceeded`, `request_too_large`,
		`maximum (context|prompt) length`, `exceeds? the (available )?context`, `exceed context limit`,
		`(prompt|input) is too long`, `input token count.*exceeds`, `tokens exceed the configured limit`,
		`reduce the length of the messages`, `too large for model`, `range of input length`,
		`greater than the context length`, `longer than the maximum model length`, `exceeded model token limit`)
	// One request that is over the per-minute token budget passes only once it is smaller.
	overBudget = anyOf(`request too large`)
	outOfFunds = anyOf(`insufficient_quota`, `credit_balance`, `spend_limit`, `usage_limit_exceeded`, `PerDay`)
	// One cloud reports its per-minute throttle as insufficient_quota.
	throttled = anyOf(`allocated quota exceeded`, `token-limit`, `throttling`)
	// The model wrote a call that the server could not parse. It may do better next time.
	misspoke = anyOf(`tool_use_failed`, `output_parse_failed`)
	// These stand in for the status that an error inside a stream lacks.
	rateLimited = anyOf(`rate_limit`, `slow_down`, `insufficient_quota`)
	invalid     = anyOf(`invalid_`, `authentication`, `permission`, `billing`, `not_found`, `policy`, `content_filter`)
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
}

// StreamError describes an error that came inside a stream. data is the event.
func StreamError(data []byte) *models.Error {
	return parseError(0, data[:min(len(data), maxErrorBytes)])
}

func httpError(response *http.Response, body []byte) *models.Error {
	failure := parseError(response.StatusCode, body)
	if location, err := response.Location(); err == nil && response.StatusCode < http.StatusBadRequest {
		failure.Message = "redirects are not followed: set the base URL for " + location.Scheme + "://" + location.Host + location.Path
	}
	if after := retryafter.Of(response.Header); after > 0 {
		failure.RetryAfter = after
		failure.Retryable = failure.Retryable || response.StatusCode == http.StatusPaymentRequired
	}
	if advice, err := strconv.ParseBool(response.Header.Get("X-Should-Retry")); err == nil && !failure.Overflow {
		failure.Retryable = advice
	}
	return failure
}

// parseError reads every known shape: wrapped in "error" or flat, alone or in an
// array, with a message that is text or an object, or not JSON at all.
func parseError(status int, body []byte) *models.Error {
	text := strings.TrimSpace(string(body))
	var detail gjson.Result
	if gjson.Valid(text) {
		detail = gjson.Parse(text)
		for _, wrapper := range []string{"0", "response", "error"} {
			if inner := detail.Get(wrapper); inner.Type == gjson.JSON || inner.Str != "" && !detail.Get("message").Exists() {
				detail = inner
			}
		}
	}
	kind := detail.Get("type").Str + " " + detail.Get("status").Str
	failure := &models.Error{
		Status:  status,
		Code:    shorten(cmp.Or(detail.Get("code").Str, strings.TrimSpace(kind))),
		Message: cmp.Or(detail.Str, detail.Get("message").String(), detail.Get("detail").String(), text, http.StatusText(status)),
	}
	if upstream := detail.Get("metadata.raw").String(); upstream != "" {
		failure.Message += ": " + upstream // a gateway's own message says only that its provider failed
	}
	if delay, err := time.ParseDuration(detail.Get("details.#.retryDelay|0").Str); err == nil {
		failure.RetryAfter = max(delay, 0)
	}
	clues := failure.Code + " " + kind + " " + failure.Message + " " + detail.Get("details").Raw
	if status == 0 {
		failure.Status = impliedStatus(detail, failure.Code+" "+kind)
	}
	classify(failure, clues)
	return failure
}

func impliedStatus(detail gjson.Result, codes string) int {
	for _, field := range []string{"code", "status_code", "status"} {
		if status := detail.Get(field).Int(); status >= 400 && status < 600 {
			return int(status)
		}
	}
	switch {
	case rateLimited.MatchString(codes):
		return http.StatusTooManyRequests
	case invalid.MatchString(codes):
		return http.StatusBadRequest
	}
	return 0
}

func classify(failure *models.Error, clues string) {
	switch status := failure.Status; {
	case status == http.StatusTooManyRequests:
		failure.Overflow = overBudget.MatchString(clues)
		failure.Retryable = !failure.Overflow && (!outOfFunds.MatchString(clues) || throttled.MatchString(clues))
	case status == http.StatusRequestEntityTooLarge || overflows.MatchString(clues):
		failure.Overflow = true
	default:
		failure.Retryable = status == 0 || status == http.StatusRequestTimeout || status == http.StatusConflict ||
			status >= http.StatusInternalServerError || misspoke.MatchString(failure.Code)
	}
}

// shorten makes a server's text fit for one line of a log.
func shorten(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxMessageBytes {
		text = text[:maxMessageBytes] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
