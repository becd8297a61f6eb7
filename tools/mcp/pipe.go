package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// pipe is the stdio transport. Unlike the SDK's, it outlives a stray line on the
// child's stdout, and knows whether a call was written.
type pipe struct {
	child   *child
	lines   *bufio.Reader
	log     func(stream string, line []byte)
	writing chan struct{} // a lock that a context can give up on
	stop    func()
}

func newPipe(c *child, log func(stream string, line []byte)) *pipe {
	return &pipe{child: c, lines: bufio.NewReaderSize(c.stdout, 64<<10), log: log, writing: make(chan struct{}, 1), stop: sync.OnceFunc(c.stop)}
}

func (p *pipe) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, err := readLine(p.lines, maxMessageBytes)
		if err != nil {
			return nil, p.child.explain(err)
		}
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		message, err := jsonrpc.DecodeMessage(line)
		if err == nil {
			return message, nil
		}
		if len(line) > maxLogLineBytes || bytes.Contains(line, []byte(`"jsonrpc"`)) { // it may hold a conversation
			line = fmt.Appendf(nil, "(%d bytes that are no valid message)", len(line))
		}
		p.log("stdout", line)
	}
}

func (p *pipe) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(onTheWire(message))
	if err != nil {
		return err
	}
	select {
	case p.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	written, err := p.child.stdin.Write(append(line, '\n'))
	<-p.writing
	if written > 0 {
		deliveryIn(ctx).sent.Store(true)
	}
	if err != nil {
		return p.child.explain(err)
	}
	return nil
}

func (p *pipe) Close() error { p.stop(); return nil }

func (p *pipe) SessionID() string { return "" }

var errLongLine = errors.New("the line is too long")

// readLine returns the next line without the space around it, valid until the
// next read. Once past limit it returns what it has, with errLongLine.
func readLine(r *bufio.Reader, limit int) ([]byte, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := r.ReadSlice('\n')
		if size += len(piece); errors.Is(err, bufio.ErrBufferFull) {
			if size <= limit {
				pieces = append(pieces, bytes.Clone(piece))
				continue
			}
			err = errLongLine
		}
		if pieces != nil {
			piece = bytes.Join(append(pieces, piece), nil)
		}
		return bytes.TrimSpace(piece), err
	}
}
