package schema

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxExcerptLength = 60
	maxPathLength    = 200
	maxProblemLength = 600
)

// problem is one thing that is wrong with a JSON value.
type problem struct {
	path  []string
	text  string
	cause error
}

func (p problem) Error() string {
	if len(p.path) == 0 {
		return shorten(p.text, maxProblemLength)
	}
	return shorten(showPath(p.path), maxPathLength) + ": " + shorten(p.text, maxProblemLength)
}

func (p problem) Unwrap() error { return p.cause }

// showPath writes a path as in stops[2].city.
func showPath(path []string) string {
	var shown strings.Builder
	for _, token := range path {
		_, err := strconv.ParseUint(token, 10, 32)
		switch {
		case err == nil:
			shown.WriteString("[" + token + "]")
		case token == "" || strings.ContainsFunc(token, needsQuotes):
			shown.WriteString("[" + show(token) + "]")
		default:
			shown.WriteString("." + Excerpt(token))
		}
	}
	return strings.TrimPrefix(shown.String(), ".")
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-$", r)
}

// show describes a parsed JSON value briefly.
func show(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(Excerpt(value))
	case json.Number:
		return Excerpt(string(value))
	case map[string]any:
		return "an object"
	case []any:
		return "an array"
	}
	return fmt.Sprint(value)
}

// Excerpt returns enough of text to recognize it in an error message.
func Excerpt(text string) string { return shorten(text, maxExcerptLength) }

func shorten(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}
