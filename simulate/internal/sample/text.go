package sample

import (
	"fmt"
	"regexp/syntax"
	"strings"
)

var words = []string{"invoice", "garden", "ticket", "monday", "coffee", "report", "parcel", "berlin", "draft", "window"}

// formats are by format, and also by the last word of a property's name. Each takes a number from 10 to 28.
// Addresses are in the names and ranges that are reserved for examples.
var formats = map[string]string{
	"date-time":  "2026-03-%dT09:30:00Z",
	"date":       "2026-03-%d",
	"time":       "09:%d:00Z",
	"duration":   "PT%dM",
	"email":      "user%d@example.invalid",
	"hostname":   "host%d.example.invalid",
	"ipv4":       "192.0.2.%d",
	"ipv6":       "2001:db8::%d",
	"uri":        "https://example.invalid/%d",
	"url":        "https://example.invalid/%d",
	"uuid":       "123e4567-e89b-42d3-a456-4266141740%d",
	"expression": "(%d + 0.5) * 1234 / 7",
	"id":         "10%d",
}

func (g *guesser) text(s *shape, name string) string {
	if pattern, err := syntax.Parse(s.keywords["pattern"].Str, syntax.Perl); err == nil && pattern.Op != syntax.OpEmptyMatch {
		var text strings.Builder
		g.match(&text, pattern, 3+s.bound("minLength", 0))
		return text.String()
	}
	if s.keywords["contentEncoding"].Str == "base64" {
		return "c2FtcGxl"
	}
	for _, hint := range []string{s.keywords["format"].Str, strings.ToLower(name[strings.LastIndexByte(name, '_')+1:])} {
		if layout := formats[hint]; layout != "" && g.takesHints {
			return fmt.Sprintf(layout, 10+g.IntN(19))
		}
	}
	text := pick(g, words)
	for more := g.IntN(3); more > 0 || len(text) < s.bound("minLength", 0); more-- {
		text += " " + pick(g, words)
	}
	return text[:min(len(text), s.bound("maxLength", len(text)))]
}

// match writes a text that the pattern matches, with up to spread optional repeats of each part.
func (g *guesser) match(text *strings.Builder, pattern *syntax.Regexp, spread int) {
	if g.budget--; g.budget < 0 {
		return
	}
	least, most := 1, 1
	switch pattern.Op {
	case syntax.OpLiteral:
		text.WriteString(string(pattern.Rune))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		text.WriteRune('a' + g.Int32N(26))
	case syntax.OpCharClass:
		text.WriteRune(g.among(pattern.Rune))
	case syntax.OpAlternate:
		g.match(text, pick(g, pattern.Sub), spread)
		return
	case syntax.OpQuest:
		least = 0
	case syntax.OpStar:
		least, most = 0, spread
	case syntax.OpPlus:
		most += spread
	case syntax.OpRepeat:
		if least, most = pattern.Min, pattern.Max; most < 0 || most > least+spread {
			most = least + spread
		}
	}
	for range least + g.IntN(most-least+1) {
		for _, part := range pattern.Sub {
			g.match(text, part, spread)
		}
	}
}

// among picks from pairs of bounds, and prefers printable ASCII.
func (g *guesser) among(ranges []rune) rune {
	var printable []rune
	for i := 0; i < len(ranges); i += 2 {
		for r := max(ranges[i], '!'); r <= min(ranges[i+1], '~'); r++ {
			printable = append(printable, r)
		}
	}
	switch {
	case len(printable) > 0:
		return pick(g, printable)
	case len(ranges) > 0:
		return pick(g, ranges)
	default:
		return ' '
	}
}
