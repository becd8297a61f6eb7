package schema

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Decode stores data in target, a pointer, as the schema from [For] describes.
// Unlike in encoding/json, names match in exact case, a repeated key is an
// error, a number in an any is a json.Number, 3.0 is an integer, a duration is
// text, and a missing field gets its tag's default. Errors name the field.
func Decode(data json.RawMessage, target any) error {
	// The hooks cost as much as the rest, and a plain struct needs them only
	// for 3.0 and to word an error.
	if value := reflect.ValueOf(target).Elem(); isPlain(value.Type()) && setDefaults(value) == nil && jsonv2.Unmarshal(data, target) == nil {
		return nil
	}
	if err := jsonv2.Unmarshal(data, target, decoding); err != nil {
		return explainDecoding(err)
	}
	return nil
}

var decoding jsonv2.Options

func init() { // not an initializer, since decoding a default refers back to it
	decoding = jsonv2.JoinOptions(
		jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(decodeSpecial)),
		jsonv1.FormatByteArrayAsArray(true),
		jsonv1.StringifyWithLegacySemantics(true),
	)
}

// decodeSpecial sees every value first. ErrUnsupported leaves it to the library.
func decodeSpecial(dec *jsontext.Decoder, target any) (err error) {
	kind := dec.PeekKind()
	if kind == 'n' {
		return errors.ErrUnsupported
	}
	switch target := target.(type) {
	case *string:
		return errors.ErrUnsupported
	case *any:
		*target, err = readAny(dec)
		return err
	case *json.Number:
		if kind != '0' {
			return refuseNext(dec, "a number")
		}
		number, err := readNumber(dec)
		*target = json.Number(number)
		return err
	case *big.Int:
		if kind != '0' {
			return refuseNext(dec, "an integer")
		}
		return decodeBigInt(dec, target)
	case *time.Time:
		return decodeText(dec, `a date and time such as "2030-01-31T09:00:00Z"`, func(text string) error {
			return target.UnmarshalText([]byte(text))
		})
	case *time.Duration:
		return decodeText(dec, `a duration such as "90s" or "1h30m"`, func(text string) (err error) {
			*target, err = time.ParseDuration(text)
			return err
		})
	case *url.URL:
		return decodeText(dec, "a URL", func(text string) error { return target.UnmarshalBinary([]byte(text)) })
	case json.Unmarshaler, jsonv2.UnmarshalerFrom, encoding.TextUnmarshaler:
		return errors.ErrUnsupported
	}
	switch value := reflect.ValueOf(target).Elem(); {
	case kind == '0' && isInteger(value.Type()):
		return decodeInteger(dec, value)
	case kind == '{' && value.Kind() == reflect.Struct:
		if err := setDefaults(value); err != nil {
			return err
		}
	}
	return errors.ErrUnsupported
}

func decodeText(dec *jsontext.Decoder, want string, set func(string) error) error {
	if dec.PeekKind() != '"' {
		return refuseNext(dec, want)
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	if text := token.String(); set(text) != nil {
		return refuse(dec, want, []byte(show(text)))
	}
	return nil
}

func decodeBigInt(dec *jsontext.Decoder, target *big.Int) error {
	number, err := readNumber(dec)
	if err != nil {
		return err
	}
	whole := wholeNumber(number)
	if whole == nil {
		return refuse(dec, "an integer", number)
	}
	target.Set(whole)
	return nil
}

func decodeInteger(dec *jsontext.Decoder, target reflect.Value) error {
	number, err := readNumber(dec)
	if err != nil || setInteger(target, string(number)) {
		return err
	}
	if whole := wholeNumber(number); whole != nil && setInteger(target, whole.String()) {
		return nil
	}
	low, high := bounds(target.Type())
	return refuse(dec, fmt.Sprintf("an integer from %d to %d", low, high), number)
}

func setInteger(target reflect.Value, digits string) bool {
	if target.CanInt() {
		n, err := strconv.ParseInt(digits, 10, target.Type().Bits())
		target.SetInt(n)
		return err == nil
	}
	n, err := strconv.ParseUint(digits, 10, target.Type().Bits())
	target.SetUint(n)
	return err == nil
}

// wholeNumber reads forms such as 3.0 and 1e3. It returns nil for a fraction.
func wholeNumber(number []byte) *big.Int {
	if exact, ok := new(big.Rat).SetString(string(number)); ok && exact.IsInt() {
		return exact.Num()
	}
	return nil
}

// refuse reports the value that was just read.
func refuse(dec *jsontext.Decoder, want string, got []byte) error {
	return problem{path: tokens(dec.StackPointer()), text: "want " + want + ", got " + Excerpt(string(got))}
}

func refuseNext(dec *jsontext.Decoder, want string) error {
	got, err := dec.ReadValue()
	if err != nil {
		return err
	}
	return refuse(dec, want, got)
}

// explainDecoding rewords the library's errors, which speak of Go types.
func explainDecoding(err error) error {
	if refused, ok := errors.AsType[problem](err); ok {
		return refused
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(syntax, jsontext.ErrDuplicateName) {
			return problem{path: tokens(syntax.JSONPointer), text: "want each key once, got this one twice"}
		}
		return problem{text: fmt.Sprintf("want valid JSON, got %v at byte %d", syntax.Err, syntax.ByteOffset)}
	}
	semantic, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok {
		return err
	}
	text := fmt.Sprintf("want a valid %v", semantic.GoType)
	if semantic.Err != nil {
		text += ": " + shorten(semantic.Err.Error(), maxProblemLength/2)
	}
	return problem{path: tokens(semantic.JSONPointer), text: text, cause: semantic.Err}
}

func tokens(pointer jsontext.Pointer) []string { return slices.Collect(pointer.Tokens()) }
