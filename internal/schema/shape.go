package schema

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	maxShapeBytes = 1024
	shapeSlots    = 64
)

// shapeCache remembers the shapes of documents that the library accepted.
//
// A shape is a document without what the schema cannot tell apart. It keeps
// structure and names, whether a string is empty and whether a number is whole,
// and all of any value that a keyword such as enum or minimum may look at.
// Documents of one shape therefore get one verdict.
type shapeCache struct {
	// verbatim holds the member names, at any depth, whose values are kept.
	verbatim map[string]bool
	accepted [shapeSlots]atomic.Pointer[string]
}

// newShapeCache returns nil if the schema may look at any value whatever.
func newShapeCache(root *jsonschema.Schema) *shapeCache {
	if seesContent(root) {
		return nil
	}
	c := &shapeCache{verbatim: map[string]bool{}}
	for s := range subschemas(root) {
		for name, property := range s.Properties {
			c.verbatim[name] = c.verbatim[name] || seesContent(property)
		}
	}
	return c
}

// seesContent reports whether s may look past a value's shape, leaving aside
// what it says under "properties", which is asked about name by name.
func seesContent(s *jsonschema.Schema) bool {
	for s := range reachable(s, unnamedChildren) {
		if s.Enum != nil || s.Const != nil || s.Format != nil || s.UniqueItems || isDynamic(s) ||
			s.Pattern != nil || s.MaxLength != nil || s.MinLength != nil && *s.MinLength > 1 ||
			s.ContentEncoding != nil || s.ContentMediaType != nil || s.ContentSchema != nil ||
			s.Minimum != nil || s.Maximum != nil || s.ExclusiveMinimum != nil || s.ExclusiveMaximum != nil || s.MultipleOf != nil {
			return true
		}
	}
	return false
}

var shapeSeed = maphash.MakeSeed()

// validate calls judge unless it has accepted data's shape before.
func (c *shapeCache) validate(data []byte, judge func([]byte) error) error {
	reader := shapeReaders.Get().(*shapeReader)
	defer shapeReaders.Put(reader)
	if !reader.read(data, c.verbatim) {
		return judge(data)
	}
	slot := &c.accepted[maphash.Bytes(shapeSeed, reader.shape)%shapeSlots]
	if known := slot.Load(); known != nil && *known == string(reader.shape) {
		return nil
	}
	err := judge(data)
	if err == nil {
		slot.Store(new(string(reader.shape)))
	}
	return err
}

type shapeReader struct {
	source bytes.Buffer
	dec    jsontext.Decoder
	shape  []byte
}

var shapeReaders = sync.Pool{New: func() any { return new(shapeReader) }}

// read reports whether data is one JSON value whose shape is short enough.
func (r *shapeReader) read(data []byte, verbatim map[string]bool) bool {
	r.source, r.shape = *bytes.NewBuffer(slices.Clip(data)), r.shape[:0]
	// Names are part of a shape, so none with a repeated one is ever accepted.
	r.dec.Reset(&r.source, jsontext.AllowDuplicateNames(true))
	ok := r.readTokens(verbatim) && len(bytes.Trim(data[r.dec.InputOffset():], " \t\r\n")) == 0
	r.source = bytes.Buffer{}
	r.dec.Reset(&r.source) // lets go of data
	return ok
}

func (r *shapeReader) readTokens(verbatim map[string]bool) bool {
	for keep := false; ; {
		var text []byte
		var err error
		switch kind := r.dec.PeekKind(); {
		case keep:
			text, err = r.dec.ReadValue()
			keep = false
		case kind == '"' && r.atName():
			// An escape could spell any name.
			if text, err = r.dec.ReadValue(); err == nil {
				keep = verbatim[string(text[1:len(text)-1])] || bytes.IndexByte(text, '\\') >= 0
			}
		case kind == '"' || kind == '0':
			text, err = r.dec.ReadValue()
			text = standIn(kind, text)
		default:
			_, err = r.dec.ReadToken()
			text = []byte{byte(kind)}
		}
		if err != nil || len(r.shape)+len(text) > maxShapeBytes {
			return false
		}
		r.shape = append(append(r.shape, text...), ' ')
		if r.dec.StackDepth() == 0 {
			return true
		}
	}
}

func (r *shapeReader) atName() bool {
	kind, length := r.dec.StackIndex(r.dec.StackDepth())
	return kind == '{' && length%2 == 0
}

var anyString, anyInteger, anyFraction = []byte("S"), []byte("I"), []byte("F")

// standIn replaces a string or number by its class, where that is plain to see.
func standIn(kind jsontext.Kind, text []byte) []byte {
	switch {
	case kind == '"' && len(text) > len(`""`):
		return anyString
	case kind == '"', len(text) > maxNumberLength, bytes.ContainsAny(text, "eE"):
		return text
	case bytes.IndexByte(text, '.') < 0, bytes.HasSuffix(bytes.TrimRight(text, "0"), []byte(".")):
		return anyInteger
	}
	return anyFraction
}
