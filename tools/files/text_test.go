package files_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/agentruntime/agent-runtime/tools/files"
)

var continueNote = regexp.MustCompile(`\n\[Bytes \d+ to \d+ of \d+\. Continue with offset=(\d+)\.]$`)

// readAll follows the notes, as a model would.
func (f fixture) readAll(in request) (string, error) {
	var all strings.Builder
	for {
		page, err := f.call(f.read, in)
		at := max(0, len(page)-100)
		note := continueNote.FindStringSubmatch(page[at:])
		if note == nil {
			return all.String() + page, err
		}
		all.WriteString(strings.TrimSuffix(page, note[0]))
		next, _ := strconv.ParseInt(note[1], 10, 64)
		require.Greater(f.t, next, in.Offset)
		in.Offset = next
	}
}

func encode(t testing.TB, name, text string) string {
	encoding, err := htmlindex.Get(name)
	require.NoError(t, err)
	encoded, err := encoding.NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

const unicodeText = "naïve 世界 😀😀 \uFFFD\n\nsecond\n"

var savedForms = []struct{ saved, mark, named, text string }{
	{"utf-8", "", "", unicodeText},
	{"utf-8", "\uFEFF", "", unicodeText},
	{"utf-8", "\uFEFF", "gbk", unicodeText},
	{"utf-16le", "\uFEFF", "", unicodeText},
	{"utf-16be", "\uFEFF", "UTF-16", unicodeText},
	{"utf-16be", "", "utf-16be", unicodeText},
	{"gb18030", "", "gb18030", unicodeText},
	{"gbk", "", "GBK", "你好世界丂丄abc订单\n第二行\n"},
	{"shift_jis", "", "Shift_JIS", "表示ソフトｱｲｳ日本語\n二\n"},
	{"windows-1252", "", "latin1", "café €5 “quoted”\n\n"},
}

func TestSavedTextReadsTheSameInPagesOfAnySize(t *testing.T) {
	for _, form := range savedForms {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			saved := encode(t, form.saved, form.mark+strings.ReplaceAll(form.text, "\n", lineEnd))
			f := open(t, files.Config{}, map[string]string{"a": saved})
			for limit := range int64(24) {
				got, err := f.readAll(request{Path: "a", Encoding: form.named, Limit: limit})
				require.NoError(t, err, "%v %q %d", form, lineEnd, limit)
				require.Equal(t, form.text, got, "%v %q %d", form, lineEnd, limit)
			}
		}
	}
}

func TestOffsetInsideACharacterGarblesNothing(t *testing.T) {
	for _, form := range savedForms {
		saved := encode(t, form.saved, form.mark+form.text)
		f := open(t, files.Config{}, map[string]string{"a": saved})
		for offset := range int64(len(saved) + 1) {
			got := f.must(f.read, request{Path: "a", Encoding: form.named, Offset: offset})
			require.True(t, strings.HasSuffix(form.text, got), "%s at %d: %q", form.saved, offset, got)
		}
	}
}

func TestHugeLineIsReadInFull(t *testing.T) {
	for name, line := range map[string]string{"utf-8": "世", "gbk": "世界a", "windows-1252": "€"} {
		line = strings.Repeat(line, 200_000)
		f := open(t, files.Config{}, map[string]string{"a": encode(t, name, line)})
		got, err := f.readAll(request{Path: "a", Encoding: name, Limit: 1 << 40})
		require.NoError(t, err)
		assert.True(t, got == line, name)
	}
}

func TestWhatIsNotTextIsAnErrorThatSaysWhere(t *testing.T) {
	for _, test := range []struct{ content, encoding, want string }{
		{strings.Repeat("line\n", 100_000) + "caf\xe9\n", "", "not valid utf-8 at byte 500003"},
		{"\uFFFD then \xff", "", "not valid utf-8 at byte 9"},
		{"ends in half \xe4\xb8", "", "not valid utf-8 at byte 13"},
		{encode(t, "gbk", "你好"), "", "not valid utf-8 at byte 0"},
		{"\xc4\xe3\x81\x20", "gbk", "not valid gbk at byte 2"},
		{"\xff\xfea\x00\x00\xd8b\x00", "", "not valid utf-16le at byte 4"},
		{"\xff\xfea\x00b", "", "not valid utf-16le at byte 4"},
		{"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "latin1", "binary"},
		{"h\x00i\x00", "", "set encoding to utf-16le"},
	} {
		f := open(t, files.Config{}, map[string]string{"a": test.content})
		_, err := f.readAll(request{Path: "a", Encoding: test.encoding})
		assert.ErrorContains(t, err, test.want)
	}
}

func FuzzPagesAddUpToTheWhole(f *testing.F) {
	f.Add([]byte(unicodeText), uint8(0), uint8(9))
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00"), uint8(3), uint8(1))
	f.Add([]byte{}, uint8(7), uint8(0))
	folder := open(f, files.Config{}, nil)
	f.Fuzz(func(t *testing.T, content []byte, form, limit uint8) {
		folder.t = t
		require.NoError(t, os.WriteFile(filepath.Join(folder.dir, "a"), content, 0o600))
		in := request{Path: "a", Encoding: savedForms[int(form)%len(savedForms)].named}
		whole, wholeErr := folder.readAll(in)
		in.Limit = int64(limit)
		paged, pagedErr := folder.readAll(in)
		require.Equal(t, wholeErr == nil, pagedErr == nil)
		if wholeErr == nil {
			require.Equal(t, whole, paged)
			require.True(t, utf8.ValidString(whole))
		}
	})
}
