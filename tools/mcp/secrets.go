package mcp

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// secrets takes credentials out of text that came from a server, a child or the SDK.
type secrets struct{ replacer *strings.Replacer }

func secretsOf(server Server, header http.Header) secrets {
	// Shorter values, such as "true", would garble the text and guard nothing.
	const minValue, minWord = 6, 8
	values := slices.Collect(maps.Values(server.Env))
	for _, list := range header {
		values = append(values, list...)
	}
	if u, err := url.Parse(server.URL); err == nil {
		password, _ := u.User.Password()
		values = append(values, u.User.Username(), password, u.EscapedPath(), u.RawQuery)
		for _, list := range u.Query() {
			values = append(values, list...)
		}
	}
	var hidden []string
	for _, value := range values {
		if len(value) >= minValue {
			hidden = append(hidden, value)
		}
		for word := range strings.FieldsSeq(value) { // the token after "Bearer", or a line of a key
			if len(word) >= minWord {
				hidden = append(hidden, word)
			}
		}
	}
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range hidden {
		pairs = append(pairs, value, "[redacted]")
	}
	return secrets{strings.NewReplacer(pairs...)}
}

func (s secrets) hide(text string) string { return s.replacer.Replace(text) }

// requestDetail matches where net/http quotes a URL, and the SDK a session's id.
var requestDetail = regexp.MustCompile(`(Get|Post|Delete) "[^"]*": | \(session ID: [^)]*\)`)

// describe returns text only, since the errors that err wraps would still hold the secrets.
func (s secrets) describe(err error) string {
	return s.hide(requestDetail.ReplaceAllString(err.Error(), ""))
}
