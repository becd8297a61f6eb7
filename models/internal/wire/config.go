package wire

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	json "github.com/goccy/go-json"
)

// Config holds the settings that every provider has.
type Config struct {
	Model string
	// BaseURL and Key are nil to take them from the environment.
	BaseURL, Key *string
	Header       http.Header
	Extra        map[string]any
	ToolChoice   string
	Temperature  *float64
	MaxTokens    int
	HTTPClient   *http.Client
	Retries      int
	Silence      time.Duration
}

// NewConfig returns the default settings for a model.
func NewConfig(model string) Config {
	return Config{Model: model, Header: http.Header{}, Extra: map[string]any{}, Retries: 3, Silence: 5 * time.Minute}
}

// Vendor says where a provider's own API is, and which variables configure it.
type Vendor struct {
	Host, Path               string
	KeyVariable, URLVariable string
}

// Target is where requests go, and with which key.
type Target struct {
	URL *url.URL
	Key string
	// Official is set for the vendor's own API, and Ambient when Key is the environment's.
	Official, Ambient bool
}

// Reference returns path with the base URL's query, such as Azure's api-version,
// which the SDKs would drop.
func (t Target) Reference(path string) string {
	return (&url.URL{Path: path, RawQuery: t.URL.RawQuery}).String()
}

// Resolve checks the settings and finds their target. The environment's key is
// for the vendor and for the environment's own base URL, and no other server.
func (c *Config) Resolve(vendor Vendor) (Target, error) {
	switch {
	case c.Model == "":
		return Target{}, errors.New("model name: want the provider's name for a model, got none")
	case c.Retries < 0:
		return Target{}, fmt.Errorf("retries: want 0 or more, got %d", c.Retries)
	case c.MaxTokens < 0:
		return Target{}, fmt.Errorf("output limit: want a positive number of tokens, got %d", c.MaxTokens)
	case c.Silence <= 0:
		return Target{}, fmt.Errorf("silence limit: want a positive duration, got %v", c.Silence)
	}
	ambientURL := trimURL(os.Getenv(vendor.URLVariable))
	base := cmp.Or(ambientURL, "https://"+vendor.Host+vendor.Path)
	if c.BaseURL != nil { // even if empty, or what is meant for a private server would go to the vendor
		base = trimURL(*c.BaseURL)
	}
	parsed, err := url.Parse(base)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		// The URL is not quoted, since it can hold a password.
		return Target{}, fmt.Errorf("base URL (or %s): want one like http://localhost:8000%s", vendor.URLVariable, vendor.Path)
	}
	target := Target{URL: parsed, Official: parsed.Scheme == "https" && InDomain(parsed, vendor.Host)}
	if c.Key != nil {
		target.Key = strings.TrimSpace(*c.Key)
	} else if target.Official || base == ambientURL {
		target.Key, target.Ambient = strings.TrimSpace(os.Getenv(vendor.KeyVariable)), true
	}
	return target, nil
}

func trimURL(s string) string { return strings.TrimRight(strings.TrimSpace(s), "/") }

// InDomain reports whether the URL's host is one of the domains, or under one.
func InDomain(u *url.URL, domains ...string) bool {
	host := "." + strings.ToLower(u.Hostname())
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
}

// Opening returns the start of a request body, an object that is still open:
// the model's name and fields, overridden by the user's extra fields.
func (c *Config) Opening(fields map[string]any) ([]byte, error) {
	for _, name := range []string{"messages", "input", "system", "instructions", "tools", "tool_choice", "stream"} {
		if _, set := c.Extra[name]; set {
			return nil, fmt.Errorf("extra body field %q: each request sets it, so it cannot be overridden", name)
		}
	}
	all := map[string]any{"model": c.Model, "stream": true}
	if c.Temperature != nil {
		all["temperature"] = *c.Temperature
	}
	maps.Copy(all, fields)
	maps.Copy(all, c.Extra)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	object, err := json.Marshal(all)
	if err != nil {
		return nil, fmt.Errorf("request fields: %w", err)
	}
	return object[:len(object)-1], nil
}
