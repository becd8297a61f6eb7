package database

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// lexer returns the length of the token that text starts with, or -1 if that is
// left open. It tells apart only quotes, comments, words and single characters.
type lexer func(text string) int

var queryKeywords = []string{"SELECT", "WITH", "VALUES", "TABLE", "("}

// singleQuery returns the one query in text, without its semicolon, in a form
// that cannot break out of the parentheses put around it.
func (next lexer) singleQuery(text string) (string, error) {
	if strings.Contains(text, "\x00") {
		return "", badSQL("has a NUL character; pass such text in params")
	}
	var first string
	var depth, end int
	var ended bool
	for at := 0; at < len(text); {
		n := next(text[at:])
		if n < 0 {
			return "", badSQL("has a quote, comment or parameter that is not closed, at %.30q", text[at:])
		}
		token := text[at : at+n]
		at += n
		switch {
		case strings.TrimSpace(token) == "", strings.HasPrefix(token, "--"), strings.HasPrefix(token, "/*"):
			continue
		case token == ";":
			ended = true
			continue
		case ended:
			return "", badSQL("has a second statement; send one query in each call")
		case token == "(":
			depth++
		case token == ")":
			if depth--; depth < 0 {
				return "", badSQL("closes a parenthesis that it did not open")
			}
		}
		if end = at; first == "" {
			if first = strings.ToUpper(token); !slices.Contains(queryKeywords, first) {
				return "", errReadOnly("got " + prefix(first, 30))
			}
		}
	}
	switch {
	case first == "":
		return "", badSQL("is empty; want a SELECT statement")
	case depth > 0:
		return "", badSQL("opens a parenthesis that it does not close")
	}
	return text[:end], nil
}

func badSQL(format string, args ...any) error {
	return tools.Errorf(messages.CodeInvalidArguments, "sql "+format, args...)
}

// A doubled quote needs no case of its own: it reads as two quoted tokens.
func sqliteToken(text string) int {
	switch c := text[0]; {
	case c == '\'' || c == '"' || c == '`':
		return through(text, 1, text[:1])
	case c == '[':
		return through(text, 1, "]")
	case strings.HasPrefix(text, "--"):
		return untilAny(text, "\n")
	case strings.HasPrefix(text, "/*"):
		return through(text, 2, "*/")
	}
	n := 1
	if strings.IndexByte("@:#", text[0]) >= 0 {
		n += wordLength(text[1:])
	} else {
		n = max(n, wordLength(text))
	}
	// SQLite reads $name(…) as one parameter, whatever quotes are in it.
	if strings.HasPrefix(text[n:], "(") && strings.ContainsAny(text[:n], "$@:#") {
		return -1
	}
	return n
}

var (
	dollarQuote  = regexp.MustCompile(`^\$([\pL_][\pL\d_]*)?\$`)
	escapeString = regexp.MustCompile(`^[eE]'(?s:[^'\\]|\\.|'')*'`)
)

func postgresToken(text string) int {
	switch c := text[0]; {
	case c == '\'' || c == '"':
		return through(text, 1, text[:1])
	case strings.HasPrefix(text, "--"):
		return untilAny(text, "\r\n")
	case strings.HasPrefix(text, "/*"):
		return nestedComment(text)
	case strings.HasPrefix(text, "e'"), strings.HasPrefix(text, "E'"):
		if match := escapeString.FindStringIndex(text); match != nil {
			return match[1]
		}
		return -1
	case c == '$':
		if tag := dollarQuote.FindString(text); tag != "" {
			return through(text, len(tag), tag)
		}
	}
	return max(1, wordLength(text))
}

func nestedComment(text string) int {
	for at, depth := 0, 0; at < len(text); {
		switch {
		case strings.HasPrefix(text[at:], "/*"):
			at, depth = at+2, depth+1
		case strings.HasPrefix(text[at:], "*/"):
			if at, depth = at+2, depth-1; depth == 0 {
				return at
			}
		default:
			at++
		}
	}
	return -1
}

// through returns the length up to the end of the first closer after from, or -1.
func through(text string, from int, closer string) int {
	if i := strings.Index(text[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return -1
}

func untilAny(text, stops string) int {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

func wordLength(text string) int {
	for i := range len(text) {
		c := text[i]
		if letter := c | 0x20; c < 0x80 && c != '_' && c != '$' && (c < '0' || c > '9') && (letter < 'a' || letter > 'z') {
			return i
		}
	}
	return len(text)
}
