package server

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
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

// limitBody refuses a body that says it is too long, and cuts off one that turns out to be.
func (x *exchange) limitBody() error {
	if x.r.ContentLength > x.server.bodyLimit {
		return x.bodyTooLarge()
	}
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, x.server.bodyLimit)
	return nil
}

func (x *exchange) bodyTooLarge() error {
	return messages.Errorf(messages.CodeTooLarge, "the body is over the limit of %d bytes", x.server.bodyLimit)
}

// decode reads the body as JSON, whatever its Content-Type says.
func (x *exchange) decode(into any) error {
	if err := x.limitBody(); err != nil {
		return err
	}
	body := newBuffer()
	defer recycle(body)
	body.Grow(int(min(max(x.r.ContentLength, 0), pooledBytes/2)) + bytes.MinRead)
	if _, err := body.ReadFrom(x.r.Body); err != nil {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return x.bodyTooLarge()
		}
		return invalid("the body could not be read: %v", err)
	}
	_, lenient := into.(interface{ ignoresUnknownFields() })
	err := json.Unmarshal(bytes.TrimPrefix(body.Bytes(), []byte("\uFEFF")), into, json.RejectUnknownMembers(!lenient))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return explain(wrong)
	}
	if err != nil {
		return invalid("the body is not valid JSON: %v", errors.Unwrap(err))
	}
	return nil
}

// explain rewords an error that speaks of Go types.
func explain(wrong *json.SemanticError) error {
	field := schema.Excerpt(string(wrong.JSONPointer))
	switch {
	case field == "":
		return invalid("the body is JSON of the wrong kind; want an object")
	case errors.Is(wrong, json.ErrUnknownName):
		return invalid("the body has the unknown field %s; /openapi.json lists the fields", field)
	default:
		return invalid("the body has a wrong value at %s; want %s", field, wanted(wrong.GoType))
	}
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
// dropped and a slow one is not.
func (x *exchange) write(data []byte) error {
	const pieceBytes = 256 << 10
	for piece := range slices.Chunk(data, pieceBytes) {
		x.setWriteDeadline(time.Now().Add(x.server.stallTimeout))
		if _, err := x.w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (x *exchange) setWriteDeadline(deadline time.Time) {
	_ = http.NewResponseController(x.w).SetWriteDeadline(deadline) // a host's wrapper may have none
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
