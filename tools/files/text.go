package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// A page from the middle of a file has no mark of its own, so the decoder is
// chosen from the file's first bytes.
var byteOrderMarks = map[string]string{"\xef\xbb\xbf": "utf-8", "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be"}

// textFile decodes any part of a file without reading the rest.
type textFile struct {
	file     io.ReaderAt
	first    int64 // where the text starts, after any byte order mark
	size     int64
	encoding encoding.Encoding
	name     string // the encoding's canonical name
}

// page is the text of the bytes from start up to end.
type page struct {
	text       string
	start, end int64
}

func newTextFile(file io.ReaderAt, size int64, label string) (*textFile, error) {
	head, err := readRange(file, 0, min(size, 3))
	if err != nil {
		return nil, err
	}
	text := &textFile{file: file, size: size}
	for mark, name := range byteOrderMarks {
		if strings.HasPrefix(string(head), mark) {
			label, text.first = name, int64(len(mark))
		}
	}
	if text.encoding, err = htmlindex.Get(cmp.Or(label, "utf-8")); err == nil {
		text.name, err = htmlindex.Name(text.encoding)
	}
	// The ISO 2022 family switches modes, so a page of it has no meaning alone.
	if err != nil || text.name == "replacement" || text.name == "iso-2022-jp" {
		return nil, tools.Errorf(messages.CodeInvalidArguments,
			"encoding %.40q is not supported; use a name such as utf-8, utf-16le, gbk, big5, shift_jis, euc-kr, latin1 or windows-1251", label)
	}
	return text, nil
}

// page decodes at most limit bytes, starting with the character at offset. It
// stops at the end of a line if it can, and never inside a character or a CRLF.
func (t *textFile) page(offset, limit int64) (page, error) {
	start, err := t.characterStart(offset)
	if err != nil {
		return page{}, err
	}
	end := min(start+limit, t.size)
	raw, err := readRange(t.file, start, end)
	if err != nil {
		return page{}, err
	}
	text, used := t.decode(raw, min(3*len(raw), maxOutput), end == t.size)
	if start+int64(used) < t.size {
		whole := bytes.LastIndexByte(text, '\n') + 1
		if whole == 0 {
			whole = len(bytes.TrimSuffix(text, []byte("\r")))
		}
		text, used = t.decode(raw[:used], whole, true)
	}
	if err := t.check(text, raw[:used], start); err != nil {
		return page{}, err
	}
	return page{text: string(text), start: start, end: start + int64(used)}, nil
}

// decode returns the whole characters of raw that fit in room bytes of UTF-8,
// and how much of raw they take up.
func (t *textFile) decode(raw []byte, room int, atEOF bool) (text []byte, used int) {
	if t.name == "utf-8" && len(raw) <= room && utf8.Valid(raw) {
		return raw, len(raw)
	}
	text = make([]byte, room)
	// A decoder's only errors are for want of room or of a character's last bytes.
	n, used, _ := t.encoding.NewDecoder().Transform(text, raw, atEOF)
	return text[:n], used
}

// check refuses text that is not what raw says. Decoders put U+FFFD for bad
// bytes, but a file may hold that character too; only then does it encode back.
func (t *textFile) check(text, raw []byte, start int64) error {
	if bytes.IndexByte(text, 0) >= 0 {
		return errors.New("binary content (it has NUL bytes), not text; if it is UTF-16 without a byte order mark, set encoding to utf-16le or utf-16be")
	}
	replacement := []byte(string(utf8.RuneError))
	if !bytes.Contains(text, replacement) {
		return nil
	}
	encoded, _ := t.encoding.NewEncoder().Bytes(replacement) // empty where it has no code
	for at := 0; ; {
		before, after, found := bytes.Cut(text, replacement)
		if !found {
			return nil
		}
		_, used := t.decode(raw[at:], len(before), true)
		at += used
		if len(encoded) == 0 || !bytes.HasPrefix(raw[at:], encoded) {
			return fmt.Errorf("not valid %s at byte %d; it is binary, damaged, or needs another encoding, such as windows-1252, gbk or shift_jis",
				t.name, start+int64(at))
		}
		text, at = after, at+len(encoded)
	}
}

// characterStart moves an offset back to the first byte of its character.
func (t *textFile) characterStart(offset int64) (int64, error) {
	switch {
	case offset <= t.first:
		return t.first, nil
	case offset == t.size:
		return offset, nil
	case t.name == "utf-8":
		around, err := readRange(t.file, max(t.first, offset-utf8.UTFMax+1), offset+1)
		for back := range around {
			if utf8.RuneStart(around[len(around)-1-back]) {
				return offset - int64(back), nil
			}
		}
		return offset, err
	case strings.HasPrefix(t.name, "utf-16"):
		offset &^= 1
		unit, err := readRange(t.file, offset, min(offset+2, t.size))
		if t.name == "utf-16le" && len(unit) == 2 {
			unit = unit[1:]
		}
		if err == nil && offset > t.first && unit[0]&0xfc == 0xdc { // the second half of a pair
			offset -= 2
		}
		return offset, err
	}
	return t.legacyCharacterStart(offset)
}

// legacyCharacterStart decodes up to offset from a known boundary, because in
// GBK and its kin a second byte looks like a first. No byte below '0' is ever
// part of a longer character.
func (t *textFile) legacyCharacterStart(offset int64) (int64, error) {
	from := max(0, offset-maxOutput)
	before, err := readRange(t.file, from, offset)
	if err != nil {
		return 0, err
	}
	boundary := len(before)
	for boundary > 0 && before[boundary-1] >= '0' {
		boundary--
	}
	if boundary == 0 && from > 0 {
		return offset, nil // right for every offset that a page has named
	}
	before = before[boundary:]
	_, used := t.decode(before, 3*len(before), false)
	return offset - int64(len(before)-used), nil
}
