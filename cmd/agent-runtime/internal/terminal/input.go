package terminal

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Input gives the lines of a stream to a caller that may stop waiting for them.
type Input struct {
	lines chan string
	err   error // set before lines is closed
}

// NewInput reads lines of up to limit bytes until in or ctx ends. A read that
// is under way then stays blocked.
func NewInput(ctx context.Context, in io.Reader, limit int) *Input {
	input := &Input{lines: make(chan string)}
	go func() {
		defer close(input.lines)
		scanner := bufio.NewScanner(in)
		scanner.Buffer(nil, limit+len("\r\n"))
		for scanner.Scan() {
			select {
			case input.lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
		if input.err = scanner.Err(); errors.Is(input.err, bufio.ErrTooLong) {
			input.err = fmt.Errorf("a line of input is over the limit of %d bytes", limit)
		}
	}()
	return input
}

// Line waits for the next line. At the end of the input it returns [io.EOF].
func (i *Input) Line(ctx context.Context) (string, error) {
	select {
	case line, open := <-i.lines:
		if !open {
			return "", cmp.Or(i.err, io.EOF)
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Discard drops the lines that were typed or pasted ahead, so that none of them
// answers a question that nobody has seen. It returns how many there were.
func (i *Input) Discard(ctx context.Context) (lines int) {
	const quiet = 50 * time.Millisecond
	for ; ; lines++ {
		wait, cancel := context.WithTimeout(ctx, quiet)
		_, err := i.Line(wait)
		if cancel(); err != nil {
			return lines
		}
	}
}
