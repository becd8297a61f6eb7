package server

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	jsonv1 "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/runtime"
)

// exchange is one request and its response.
type exchange struct {
	server     *Server
	w          http.ResponseWriter
	r          *http.Request
	tenantName string
	// status replaces that of the route's usual answer.
	status int
	// streamed is set once a stream has become the response.
	streamed bool
	// unrepeatable is set once the same request again would run tools again.
	unrepeatable bool
}

func (x *exchange) tenant() runtime.Tenant { return x.server.rt.Tenant(x.tenantName) }

func (x *exchange) session() runtime.Session { return x.tenant().Session(x.text(sessionID)) }

// text returns a parameter's value, or "".
func (x *exchange) text(p parameter) string {
	switch p.In {
	case inPath:
		return x.r.PathValue(p.Name)
	case inHeader:
		return x.r.Header.Get(p.Name)
	default:
		return x.r.URL.Query().Get(p.Name)
	}
}

// number returns a parameter's value, or 0.
func (x *exchange) number(p parameter) (int64, error) {
	text := x.text(p)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, invalid("%s is %q; want a whole number, 0 or more", p.Name, schema.Excerpt(text))
	}
	return n, nil
}

// encoding gives the JSON of encoding/json, but never null for a list, and no
// escapes for HTML.
var encoding = json.JoinOptions(
	jsonv1.OmitEmptyWithLegacySemantics(true),
	jsonv1.FormatDurationAsNano(true),
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
)

// respond fails only before it has written anything.
func (x *exchange) respond(status int, body any) error {
	encoded := newBuffer()
	defer recycle(encoded)
	if err := json.MarshalWrite(encoded, body, encoding); err != nil {
		return err
	}
	encoded.WriteByte('\n')
	x.setContentType("application/json")
	x.w.Header().Set("Content-Length", strconv.Itoa(encoded.Len()))
	x.w.WriteHeader(status)
	_ = x.write(encoded.Bytes()) // the client is gone
	return nil
}

func (x *exchange) setContentType(contentType string) {
	header := x.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
}

// write gives each piece a deadline of its own, so that a stalled client is
// dropped and a slow one is not. The last one stays in force until a flush.
func (x *exchange) write(data []byte) error {
	const pieceBytes = 256 << 10
	for {
		piece := data[:min(len(data), pieceBytes)]
		x.limitWrite()
		if _, err := x.w.Write(piece); err != nil || len(piece) == len(data) {
			return err
		}
		data = data[len(piece):]
	}
}

func (x *exchange) limitWrite() {
	// A host's wrapper may offer no deadlines.
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(x.server.stallTimeout))
}

// flush lifts the deadline, which under HTTP/2 would end even an idle stream.
func (x *exchange) flush() error {
	controller := http.NewResponseController(x.w)
	err := controller.Flush()
	if err == nil {
		_ = controller.SetWriteDeadline(time.Time{})
	}
	if errors.Is(err, http.ErrNotSupported) {
		x.server.logger.Error("the host's http.ResponseWriter cannot stream; give it a Flush or an Unwrap method")
	}
	return err
}

const pooledBytes = 4 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func recycle(buffer *bytes.Buffer) {
	if buffer.Cap() <= pooledBytes {
		buffer.Reset()
		buffers.Put(buffer)
	}
}
