// Package terminal shows untrusted text and progress to a person, and reads
// their lines.
package terminal

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
)

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Text writes out as \uXXXX each character that could move the cursor, send a
// command or reorder a line. Line feeds and tabs stay, and carriage returns go.
// It works character by character, so a stream may be cut anywhere between two.
func Text(text string) string {
	return escape(strings.ReplaceAll(text, "\r", ""), func(r rune) bool {
		return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	})
}

// Line is [Text] on one line, cut to at most width characters before escaping.
func Line(text string, width int) string {
	var kept []rune
	for _, r := range text {
		if len(kept) == width {
			kept[width-1] = '…'
			break
		}
		if unicode.IsSpace(r) {
			r = ' '
		}
		kept = append(kept, r)
	}
	return Text(string(kept))
}

// JSON escapes every character of a JSON text that cannot be seen, so that what
// a person reads is all that is there. The result is JSON with the same value.
func JSON(text []byte) string {
	return escape(string(text), func(r rune) bool {
		return r > '~' && (!unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
	})
}

func escape(text string, unsafe func(rune) bool) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text { // a byte that is not UTF-8 becomes U+FFFD
		if !unsafe(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command joins words into a line that a POSIX shell splits into the same words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
