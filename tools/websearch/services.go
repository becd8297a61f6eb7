package websearch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strconv"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// service is what differs between providers.
type service struct {
	name          string
	baseURL, path string
	needsKey      bool
	perSecond     float64
	maxWords      int
	// forbidden says what the host can do about status 403.
	forbidden string
	request   func(ctx context.Context, endpoint url.URL, key, query string, count int) (*http.Request, error)
	parse     func(body []byte) ([]result, error)
}

var services = map[Provider]service{
	SearXNG: {
		name: "SearXNG", path: "/search", perSecond: 10,
		forbidden: "add json to search.formats in its settings.yml",
		request:   searxngRequest, parse: parseResults,
	},
	Brave: {
		name: "Brave", baseURL: "https://api.search.brave.com", path: "/res/v1/web/search",
		needsKey: true, perSecond: 50, maxWords: 50,
		forbidden: checkKey, request: braveRequest, parse: parseBrave,
	},
	Tavily: {
		name: "Tavily", baseURL: "https://api.tavily.com", path: "/search",
		needsKey: true, perSecond: 1.5,
		forbidden: checkKey, request: tavilyRequest, parse: parseResults,
	},
}

const checkKey = "check the credentials in the configuration"

var errNotResults = tools.Errorf(messages.CodeFailed, "the reply is not search results; check the provider and url in the configuration")

func get(ctx context.Context, endpoint url.URL, parameters map[string]string) (*http.Request, error) {
	query := endpoint.Query()
	for name, value := range parameters {
		query.Set(name, value)
	}
	endpoint.RawQuery = query.Encode()
	return http.NewRequestWithContext(ctx, http.MethodGet, endpoint.String(), nil)
}

// SearXNG has no parameter for the count.
func searxngRequest(ctx context.Context, endpoint url.URL, _, query string, _ int) (*http.Request, error) {
	return get(ctx, endpoint, map[string]string{"q": query, "format": "json"})
}

func braveRequest(ctx context.Context, endpoint url.URL, key, query string, count int) (*http.Request, error) {
	request, err := get(ctx, endpoint, map[string]string{"q": query, "count": strconv.Itoa(count), "text_decorations": "false"})
	if err == nil {
		request.Header.Set("X-Subscription-Token", key)
	}
	return request, err
}

func tavilyRequest(ctx context.Context, endpoint url.URL, key, query string, count int) (*http.Request, error) {
	body, err := json.Marshal(struct {
		Query      string `json:"query"`
		MaxResults int    `json:"max_results"`
	}{query, count})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(body))
	if err == nil {
		request.Header.Set("Authorization", "Bearer "+key)
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}

// parseResults reads the shape that SearXNG and Tavily share.
func parseResults(body []byte) ([]result, error) {
	var reply struct {
		Results      []struct{ Title, URL, Content string }
		Unresponsive []json.RawMessage `json:"unresponsive_engines"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.Results == nil {
		return nil, errNotResults
	}
	// SearXNG answers 200 when its engines fail, which must not read as "nothing found".
	if len(reply.Results) == 0 && len(reply.Unresponsive) > 0 {
		return nil, tools.Errorf(messages.CodeUnavailable,
			"no results, and %d of SearXNG's engines did not answer; try other words, or again later", len(reply.Unresponsive))
	}
	results := make([]result, len(reply.Results))
	for i, page := range reply.Results {
		results[i] = result{Title: page.Title, URL: page.URL, Snippet: page.Content}
	}
	return results, nil
}

func parseBrave(body []byte) ([]result, error) {
	var reply struct {
		Type string
		Web  struct { // absent when nothing was found
			Results []struct{ Title, URL, Description string }
		}
	}
	if json.Unmarshal(body, &reply) != nil || reply.Type != "search" && reply.Web.Results == nil {
		return nil, errNotResults
	}
	results := make([]result, len(reply.Web.Results))
	for i, page := range reply.Web.Results {
		results[i] = result{Title: html.UnescapeString(page.Title), URL: page.URL, Snippet: html.UnescapeString(page.Description)}
	}
	return results, nil
}

// errorDetail finds the explanation in any provider's error body, or returns "".
func errorDetail(body []byte) string {
	var text string
	if json.Unmarshal(body, &text) == nil {
		return text
	}
	var fields struct{ Code, Error, Detail, Message json.RawMessage }
	if json.Unmarshal(body, &fields) != nil {
		return ""
	}
	for _, field := range []json.RawMessage{fields.Error, fields.Detail, fields.Message} {
		if text = errorDetail(field); text != "" {
			break
		}
	}
	var code string
	if json.Unmarshal(fields.Code, &code) == nil && code != "" {
		return fmt.Sprintf("%s: %s", code, text)
	}
	return text
}
