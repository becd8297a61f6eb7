package database

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxResult keeps the rows and column names below the runtime's cut at 128 KiB.
	maxResult = 112 << 10
	maxCell   = 16 << 10
)

// result has rows as lists, so that columns of the same name lose nothing.
type result struct {
	Columns []string          `json:"columns"`
	Rows    []json.RawMessage `json:"rows"`
	// Truncated says what was left out, and how to get it.
	Truncated string `json:"truncated,omitempty"`

	size     int
	moreRows bool
	cutCells bool
}

// wrapped is a cell that JSON has no plain form for: bytes, or the start of a
// long value.
type wrapped struct {
	Text string  `json:"text,omitempty"`
	Hex  *string `json:"hex,omitempty"`
	Cut  bool    `json:"cut,omitempty"`
}

// add appends a row, or sets moreRows if there is no room for it.
func (r *result) add(values []any, maxRows int) error {
	if len(r.Rows) == 0 {
		r.size = len(strings.Join(r.Columns, `","`))
	}
	row, cut, err := encodeRow(values, maxCell)
	// A first row that is too wide gets shorter cells, so that paging advances.
	for limit := maxCell / 2; err == nil && len(r.Rows) == 0 && r.size+len(row) > maxResult && limit > 0; limit /= 2 {
		row, cut, err = encodeRow(values, limit)
	}
	if err != nil {
		return err
	}
	if r.size += len(row) + 1; len(r.Rows) == maxRows || r.size > maxResult && len(r.Rows) > 0 {
		r.moreRows = true
		return nil
	}
	r.Rows = append(r.Rows, row)
	if cut && !r.cutCells {
		r.cutCells = true
		r.note("Cells marked cut show only their start. Select a part of one with substr.")
	}
	return nil
}

func (r *result) note(format string, args ...any) {
	r.Truncated = strings.TrimSpace(r.Truncated + " " + fmt.Sprintf(format, args...))
}

func encodeRow(values []any, limit int) (row json.RawMessage, cut bool, err error) {
	cells := make([]any, len(values))
	for i, value := range values {
		cells[i] = cellOf(value, limit)
		if cell, ok := cells[i].(wrapped); ok && cell.Cut {
			cut = true
		}
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(cells)
	return bytes.TrimSpace(encoded.Bytes()), cut, err
}

// cellOf returns what stands for a value in JSON, with at most limit bytes of it.
func cellOf(value any, limit int) any {
	switch value := value.(type) {
	case float64:
		if math.IsInf(value, 0) {
			return strconv.FormatFloat(value, 'g', -1, 64)
		}
	case string:
		if !utf8.ValidString(value) {
			return cellOf([]byte(value), limit)
		}
		if len(value) > limit {
			return wrapped{Text: prefix(value, limit), Cut: true}
		}
	case []byte:
		// Half as many, as each takes two digits.
		shown := value[:min(len(value), limit/2)]
		return wrapped{Hex: new(hex.EncodeToString(shown)), Cut: len(shown) < len(value)}
	}
	return value
}

// prefix returns the whole characters in the first size bytes of text.
func prefix(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}
