package websearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

const (
	maxReply      = 4 << 20
	maxErrorReply = 8 << 10
	maxDetail     = 500
)

// fetch makes one request and returns the body of a reply that succeeded.
func (s *searcher) fetch(ctx context.Context, query string, count int) ([]byte, error) {
	request, err := s.request(ctx, s.endpoint, s.key, query, count)
	if err != nil {
		return nil, s.unreachable(ctx, err)
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "agent-runtime") // SearXNG's limiter blocks Go's own
	response, err := s.client.Do(request)
	if err != nil {
		return nil, s.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, s.refusal(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err != nil {
		return nil, s.unreachable(ctx, err)
	}
	if len(body) > maxReply {
		return nil, tools.Errorf(messages.CodeFailed, "the reply of %s is over the limit of %d MiB", s.name, maxReply>>20)
	}
	return body, nil
}

func (s *searcher) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL holds the query, and perhaps credentials
	}
	return tools.Transient(fmt.Errorf("cannot reach %s: %s", s.name, s.redact(err.Error())), 0)
}

// refusal gives every error a code, since [tools.Retry] would repeat a plain one.
func (s *searcher) refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorReply)) // the status is enough
	status, detail := response.StatusCode, errorDetail(body)
	said := fmt.Sprintf("%s answered %d", s.name, status)
	if detail != "" {
		said += " (" + s.redact(detail) + ")"
	}
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		return tools.Transient(errors.New(said), cmp.Or(tools.RetryAfter(response.Header), braveReset(response.Header)))
	case status == http.StatusUnauthorized, strings.Contains(detail, "SUBSCRIPTION_TOKEN_INVALID"):
		return tools.Errorf(messages.CodePermissionDenied, "%s; %s", said, checkKey)
	case status == http.StatusForbidden:
		return tools.Errorf(messages.CodePermissionDenied, "%s; %s", said, s.forbidden)
	case status == http.StatusPaymentRequired, status == 432, status == 433: // the last two are Tavily's
		return tools.Errorf(messages.CodeFailed, "%s; the plan's searches are used up", said)
	case status >= 300 && status < 400:
		return tools.Errorf(messages.CodeFailed, "%s, a redirect, which is not followed; leave any !!bang out of the query, or check the configured url", said)
	}
	return tools.Errorf(messages.CodeFailed, "%s", said)
}

// redact makes text from elsewhere fit for an error. Services do echo keys.
func (s *searcher) redact(text string) string {
	password, _ := s.endpoint.User.Password()
	for _, secret := range []string{s.key, password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return clip(text, maxDetail)
}

// braveReset returns the time until every spent window reopens. Brave lists its
// windows, such as a second and a month, in step across three headers.
func braveReset(header http.Header) (wait time.Duration) {
	limits := strings.Split(header.Get("X-RateLimit-Limit"), ",")
	remaining := strings.Split(header.Get("X-RateLimit-Remaining"), ",")
	isZero := func(list []string, i int) bool { return i < len(list) && strings.TrimSpace(list[i]) == "0" }
	for i, reset := range strings.Split(header.Get("X-RateLimit-Reset"), ",") {
		// A limit of 0 means that the window has none.
		if i == 0 || isZero(remaining, i) && !isZero(limits, i) {
			wait = max(wait, seconds(reset))
		}
	}
	return wait
}

func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 31) // 0 if malformed
	return time.Duration(n) * time.Second
}
