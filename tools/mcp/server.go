package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/agentruntime/agent-runtime/tools"
)

// Server says how to reach one MCP server: with either a Command or a URL.
type Server struct {
	// Command is a program that speaks MCP on stdio. A bare name is looked up in
	// the host's PATH. No shell is involved. All tenants share the one process.
	Command string
	Args    []string
	// Env is added to a minimal environment: PATH, HOME, the user's name, the
	// locale and the like. Its values are treated as secrets.
	Env map[string]string
	// Dir is the child's working directory. The default is the host's.
	Dir string

	// URL is a streamable HTTP endpoint. Redirects are followed only within its origin.
	URL string
	// Headers go with every request. Their values are treated as secrets.
	Headers map[string]string
	// TenantHeaders, if set, is asked before each call for headers to set on top
	// of Headers. A tenant that has some gets connections of its own. An error
	// refuses the call as "permission_denied", and is not shown to the model.
	//
	// The tool list is the same for all tenants, and is read with Headers alone.
	TenantHeaders func(ctx context.Context, tenant string) (map[string]string, error)

	// Options apply to each of the server's tools, such as [tools.Timeout].
	Options []tools.Option
	// Idempotent lists the tools that are safe to repeat, by the server's own names.
	Idempotent []string
}

func (s Server) check(name string) error {
	switch {
	case name == "":
		return errors.New("want a name")
	case (s.Command == "") == (s.URL == ""):
		return errors.New("want either a command or a URL")
	case s.Command != "" && (len(s.Headers) > 0 || s.TenantHeaders != nil):
		return errors.New("headers go with a URL; give a command its secrets in its environment")
	case s.URL != "" && (len(s.Args) > 0 || len(s.Env) > 0 || s.Dir != ""):
		return errors.New("arguments, an environment and a directory go with a command, not a URL")
	}
	if u, err := url.Parse(s.URL); s.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("want a URL such as https://example.com/mcp") // the URL itself may hold a secret
	}
	for key := range s.Env {
		if before, _, _ := strings.Cut(key, "="); key == "" || before != key {
			return fmt.Errorf("environment variable %q: want a name without '='", before)
		}
	}
	return checkHeaders(s.Headers)
}

func checkHeaders(headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("want header names without spaces, colons or line breaks")
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("header %s: want a value without line breaks or control characters", name)
		}
	}
	return nil
}

func (s Server) clone() Server {
	s.Args, s.Options, s.Idempotent = slices.Clone(s.Args), slices.Clone(s.Options), slices.Clone(s.Idempotent)
	s.Env, s.Headers = maps.Clone(s.Env), maps.Clone(s.Headers)
	return s
}

// header returns the server's headers with a tenant's on top.
func (s Server) header(tenant map[string]string) http.Header {
	header := http.Header{}
	for _, layer := range []map[string]string{s.Headers, tenant} {
		for name, value := range layer {
			header.Set(name, value)
		}
	}
	return header
}
