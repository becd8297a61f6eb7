package wire

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
)

// smallBody fits in the transport's buffer together with its headers.
const smallBody = writeBuffer - 1<<10

// Body is a request's JSON as a list of pieces, so that cached history and tool
// definitions reach the connection without being copied.
type Body struct {
	pieces [][]byte
	own    []byte // written since the last shared piece
}

// Raw adds JSON text.
func (b *Body) Raw(text string) { b.own = append(b.own, text...) }

// Quote adds a JSON string.
func (b *Body) Quote(text string) { b.own = Quote(b.own, text) }

// Share adds JSON text that will never change, without copying it.
func (b *Body) Share(piece []byte) {
	b.flush()
	b.pieces = append(b.pieces, piece)
}

// Elements shares array elements that each begin with a comma. It leaves out
// the first comma if the array has only just been opened.
func (b *Body) Elements(elements []byte) {
	if bytes.HasSuffix(b.own, []byte("[")) {
		elements = bytes.TrimPrefix(elements, []byte(","))
	}
	if len(elements) > 0 {
		b.Share(elements)
	}
}

func (b *Body) flush() {
	if len(b.own) > 0 {
		b.pieces = append(b.pieces, b.own)
		b.own = b.own[len(b.own):]
	}
}

func (b *Body) attach(request *http.Request) {
	b.flush()
	length, pieces := size(b.pieces), b.pieces
	request.ContentLength = length
	request.Header["Content-Type"] = []string{"application/json"}
	// With GetBody, the transport replaces a pooled connection that turns out to be closed.
	request.GetBody = func() (io.ReadCloser, error) {
		if length <= smallBody {
			// Only for a reader that it knows does net/http send headers and body in one write.
			return io.NopCloser(bytes.NewReader(bytes.Join(pieces, nil))), nil
		}
		return &bodyReader{slices.Clone(pieces)}, nil
	}
	request.Body, _ = request.GetBody()
}

type bodyReader struct{ net.Buffers }

func (*bodyReader) Close() error { return nil }

func size(pieces [][]byte) (n int64) {
	for _, piece := range pieces {
		n += int64(len(piece))
	}
	return n
}
