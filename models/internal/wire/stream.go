package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/agentruntime/agent-runtime/models"
)

const (
	maxEventBytes  = 16 << 20
	maxStreamBytes = 256 << 20
	streamBuffer   = 4 << 10
)

// Step says what an event meant.
type Step uint8

// The meanings of an event.
const (
	Progress Step = iota
	KeepAlive
	// Done is the end of the reply. Nothing after it is decoded.
	Done
)

// Decoder reads the events of one stream.
type Decoder interface {
	// Event must not keep name or data. A body that is plain JSON, from a server
	// that does not stream, comes as one event with no name.
	Event(name, data []byte) (Step, error)
	// End is called after Done or a clean end of the body. It completes the
	// reply, or returns [ErrCut].
	End() error
}

// ErrCut is the error of a stream that ended before its reply did.
var ErrCut = errors.New("the stream ended before the reply was complete")

// eventReader reads server-sent events. Unlike the SDKs' readers it shows
// comments, keeps a last event that lacks its blank line, has limits, and
// allocates nothing.
type eventReader struct {
	body       io.LimitedReader
	lines      *bufio.Reader
	name, data []byte
	long       []byte // a line that outgrew the buffer
}

var eventReaders = sync.Pool{New: func() any { return &eventReader{lines: bufio.NewReaderSize(nil, streamBuffer)} }}

// readStream gives the decoder each event of the response.
func readStream(response *http.Response, decoder Decoder, dog *watchdog) error {
	if kind := response.Header.Get("Content-Type"); strings.HasPrefix(kind, "text/html") {
		return &models.Error{Message: "the server answered with a web page: want the base URL of its API, which often ends in /v1"}
	}
	r := eventReaders.Get().(*eventReader)
	r.body = io.LimitedReader{R: response.Body, N: maxStreamBytes}
	r.lines.Reset(&r.body)
	defer r.release()

	for first := true; ; first = false {
		err := r.next(first, dog)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		step := KeepAlive
		if data := bytes.TrimSpace(r.data); len(data) > 0 {
			var failure error
			if step, failure = decoder.Event(r.name, data); failure != nil {
				return failure
			}
		}
		switch {
		case err != nil:
			return nil
		case step == Done:
			// Only a body that was read to its end leaves the connection usable.
			dog.hurry()
			_, _ = r.lines.Discard(streamBuffer)
			return nil
		case step == KeepAlive:
			dog.alive()
		default:
			dog.progress()
		}
	}
}

func (r *eventReader) release() {
	r.body.R, r.long = nil, nil
	if cap(r.data)+cap(r.name) <= 16*streamBuffer {
		eventReaders.Put(r)
	}
}

// next reads an event into name and data. With io.EOF, they hold the last one.
func (r *eventReader) next(first bool, dog *watchdog) error {
	r.name, r.data = r.name[:0], r.data[:0]
	plain := false
	for {
		line, err := r.line()
		if first {
			line = bytes.TrimLeft(line, "\ufeff \t")
			first = len(line) == 0
			plain = !first && (line[0] == '{' || line[0] == '[')
		}
		if plain {
			r.data = append(r.data, line...)
		} else if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			r.data = append(append(r.data, value...), '\n')
		} else if value, ok := bytes.CutPrefix(line, []byte("event:")); ok {
			r.name = append(r.name[:0], bytes.TrimSpace(value)...)
		} else if len(line) == 0 && !first {
			return err
		} else {
			dog.alive()
		}
		if len(r.data) > maxEventBytes {
			return tooLarge("one event", maxEventBytes)
		}
		if err != nil {
			return err
		}
	}
}

// line returns the next line without its ending. It is valid until the next call.
func (r *eventReader) line() ([]byte, error) {
	line, err := r.lines.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		r.long = append(r.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) {
			if len(r.long) > maxEventBytes {
				return nil, tooLarge("one event", maxEventBytes)
			}
			line, err = r.lines.ReadSlice('\n')
			r.long = append(r.long, line...)
		}
		line = r.long
	}
	if err != nil && r.body.N <= 0 {
		return nil, tooLarge("the stream", maxStreamBytes)
	}
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), err
}

func tooLarge(what string, limit int) error {
	return &models.Error{Message: fmt.Sprintf("the model's reply is too large: %s may have %d MiB", what, limit>>20)}
}
