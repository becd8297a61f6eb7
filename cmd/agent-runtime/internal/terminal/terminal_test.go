package terminal

import (
	"encoding/json"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
)

func TestTextKeepsWritingAndEscapesCommands(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb\r\n你好 👩‍💻 שלום":   "a\tb\n你好 👩‍💻 שלום",
		"\x1b[2J\b\x7f":         `\u001b[2J\u0008\u007f`,
		"\u009b2J \x9b2J":       `\u009b2J ` + "\ufffd2J",
		"\u202eabc\u2066\u200f": `\u202eabc\u2066\u200f`,
	} {
		assert.Equal(t, want, Text(text))
	}
}

func TestLineIsOneShortLine(t *testing.T) {
	assert.Equal(t, "a b c", Line("a\nb\tc", 5))
	assert.Equal(t, "你好世…", Line("你好世界啊", 4))
}

func FuzzJSONShowsEveryCharacterAndKeepsTheValue(f *testing.F) {
	f.Add("plain 你好")
	f.Add("\\\u202e\u200b\u00a0\U000e0041\ufe0f\u3164\x7f\u0085")
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		shown := JSON(encoded)
		assert.JSONEq(t, string(encoded), shown)
		assert.False(t, strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) || r == '\u3164' || r == '\ufe0f' }), shown)
		assert.True(t, utf8.ValidString(Text(text)))
	})
}

func TestAShellSplitsACommandIntoTheSameWords(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$HOME `x` *", "~", "a\nb"}
	out, err := exec.Command(testenv.NeedProgram(t, "sh"), "-c", "printf '%s|' "+Command(words...)).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(words, "|")+"|", string(out))
}

func TestDiscardDropsOnlyWhatWasTypedAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, keyboard := io.Pipe()
		input := NewInput(t.Context(), in, 8)
		_, _ = io.WriteString(keyboard, "y\ny\n")
		assert.Equal(t, 2, input.Discard(t.Context()))
		_, _ = io.WriteString(keyboard, "no\r\n")
		line, err := input.Line(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "no", line)

		_, _ = io.WriteString(keyboard, "0123456789")
		_, err = input.Line(t.Context())
		assert.ErrorContains(t, err, "limit of 8 bytes")
	})
}
