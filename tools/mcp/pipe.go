package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
		message, err := decodeLine(line)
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
	line, err := encodeLine(onTheWire(message))
	if err != nil {
		return err
	}
	select {
	case p.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	written, err := p.child.stdin.Write(line)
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

// encodeLine spares a call's parameters, which are compact already, the SDK's second pass.
func encodeLine(message jsonrpc.Message) ([]byte, error) {
	if request, ok := message.(*jsonrpc.Request); ok && request.Method == "tools/call" {
		const envelope = 80
		return fmt.Appendf(make([]byte, 0, len(request.Params)+envelope),
			`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}`+"\n", request.ID.Raw(), []byte(request.Params)), nil
	}
	line, err := jsonrpc.EncodeMessage(message)
	return append(line, '\n'), err
}

// decodeLine reads a plain result in one pass, where the SDK takes three.
func decodeLine(line []byte) (jsonrpc.Message, error) {
	var plain struct {
		Version string         `json:"jsonrpc"`
		ID      uint32         `json:"id"`
		Result  jsontext.Value `json:"result"`
	}
	err := jsonv2.Unmarshal(line, &plain, jsonv2.RejectUnknownMembers(true))
	if err != nil || plain.Version != "2.0" || plain.ID == 0 || plain.Result == nil {
		return jsonrpc.DecodeMessage(line)
	}
	id, err := jsonrpc.MakeID(float64(plain.ID))
	return &jsonrpc.Response{ID: id, Result: []byte(plain.Result)}, err
}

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
