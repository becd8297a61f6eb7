package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Bar is a progress bar on one line. Where out is no terminal it draws nothing.
type Bar struct {
	file  *os.File
	drawn int
}

// NewBar returns a bar that draws on out.
func NewBar(out io.Writer) *Bar {
	if !Is(out) {
		return &Bar{}
	}
	return &Bar{file: out.(*os.File)}
}

// Draw shows how much is done, from 0 to 1, and a label.
func (b *Bar) Draw(done float64, label string) {
	const cells = 20
	full := int(min(max(done, 0), 1) * cells)
	b.replace(strings.Repeat("█", full) + strings.Repeat("░", cells-full) + " " + label)
}

// Clear removes the bar.
func (b *Bar) Clear() { b.replace("") }

// replace needs no escape sequence, so it works on every terminal.
func (b *Bar) replace(line string) {
	if b.file == nil {
		return
	}
	width, _, err := term.GetSize(int(b.file.Fd()))
	if err != nil || width < 2 {
		width = 80
	}
	line = Line(line, width-1)
	fmt.Fprintf(b.file, "\r%-*s\r", min(b.drawn+len("^C"), width-1), line)
	b.drawn = len([]rune(line))
}
