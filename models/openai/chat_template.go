package openai

import (
	"bytes"
	"unicode/utf8"
)

// template is a chunk that held nothing but text, cut open where the text was.
// On most servers the chunks of an answer differ only there, and comparing
// bytes costs a tenth of decoding them.
type template struct {
	chunk      []byte
	start, end int
}

// learn takes a chunk that was decoded as text and nothing else.
func (t *template) learn(chunk []byte, text string) {
	key := []byte(`"content":"`)
	_, rest, found := bytes.Cut(chunk, key)
	if !found || len(rest) <= len(text) || string(rest[:len(text)]) != text || rest[len(text)] != '"' || bytes.Contains(rest, key) {
		return
	}
	t.chunk = append(t.chunk[:0], chunk...)
	t.start = len(chunk) - len(rest)
	t.end = t.start + len(text)
}

// match returns the text of a chunk that fits, if that needs no unescaping.
func (t *template) match(chunk []byte) (text []byte, ok bool) {
	text, starts := bytes.CutPrefix(chunk, t.chunk[:t.start])
	text, ends := bytes.CutSuffix(text, t.chunk[t.end:])
	return text, t.chunk != nil && starts && ends && utf8.Valid(text) && !bytes.ContainsAny(text, `"\`)
}
