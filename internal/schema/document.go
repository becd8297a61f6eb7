package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Numbers are compared exactly, at a cost that grows with their size.
const (
	maxNumberLength = 5000
	maxExponent     = 1000
)

// document is any JSON value, with its numbers as json.Number.
type document struct{ value any }

// parse refuses repeated keys, which two readers might resolve differently.
func parse(data []byte) (any, error) {
	var doc document
	if err := jsonv2.Unmarshal(data, &doc); err != nil {
		return nil, explainDecoding(err)
	}
	return doc.value, nil
}

// UnmarshalJSONFrom implements [jsonv2.UnmarshalerFrom].
func (d *document) UnmarshalJSONFrom(dec *jsontext.Decoder) (err error) {
	d.value, err = readAny(dec)
	return err
}

func readAny(dec *jsontext.Decoder) (any, error) {
	if dec.PeekKind() == '0' {
		number, err := readNumber(dec)
		return json.Number(number), err
	}
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return readMembers(dec)
	case '[':
		return readItems(dec)
	case '"':
		return token.String(), nil
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func readMembers(dec *jsontext.Decoder) (any, error) {
	members := map[string]any{}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return members, err
		}
		name := token.String()
		if members[name], err = readAny(dec); err != nil {
			return nil, err
		}
	}
}

func readItems(dec *jsontext.Decoder) (any, error) {
	items := []any{}
	for dec.PeekKind() != ']' {
		item, err := readAny(dec)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := dec.ReadToken()
	return items, err
}

// readNumber returns text that is valid until the next read.
func readNumber(dec *jsontext.Decoder) ([]byte, error) {
	number, err := dec.ReadValue()
	if err != nil {
		return nil, err
	}
	if len(number) > maxNumberLength {
		return nil, refuse(dec, fmt.Sprintf("a number of at most %d digits", maxNumberLength), number)
	}
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		if exponent, err := strconv.Atoi(string(number[e+1:])); err != nil || exponent > maxExponent || exponent < -maxExponent {
			return nil, refuse(dec, fmt.Sprintf("a number with an exponent within ±%d", maxExponent), number)
		}
	}
	return number, nil
}
