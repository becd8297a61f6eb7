package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	maxProblemsShown = 5
	// maxProblemsKept bounds the work on a long list whose every item is wrong.
	maxProblemsKept = 100
)

// explanation turns the library's tree of errors into a few plain sentences.
type explanation struct {
	doc      any
	root     *jsonschema.Schema // nil if unknown
	problems []problem
	// choices holds what is explained already, since a guard shares subtrees.
	choices map[*jsonschema.ValidationError][]problem
}

func explain(err error, doc any, root *jsonschema.Schema) error {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	e := explanation{doc: doc, root: root, choices: map[*jsonschema.ValidationError][]problem{}}
	e.visit(failure)
	// Objects are checked in map order, and one input should get one message.
	slices.SortStableFunc(e.problems, func(a, b problem) int {
		return slices.CompareFunc(a.path, b.path, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	})
	var lines []string
	for _, p := range e.problems {
		lines = append(lines, p.Error())
	}
	if lines = slices.Compact(lines); len(lines) > maxProblemsShown {
		lines = append(lines[:maxProblemsShown], "and more")
	}
	return errors.New(strings.Join(lines, "; "))
}

func (e *explanation) branch() *explanation {
	return &explanation{doc: e.doc, root: e.root, choices: e.choices}
}

func (e *explanation) add(path []string, format string, args ...any) {
	if len(e.problems) < maxProblemsKept {
		e.problems = append(e.problems, problem{path: path, text: fmt.Sprintf(format, args...)})
	}
}

func (e *explanation) visit(failure *jsonschema.ValidationError) {
	if len(e.problems) >= maxProblemsKept {
		return
	}
	path := failure.InstanceLocation
	switch k := failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			e.visit(cause)
		}
	case *kind.AnyOf, *kind.OneOf:
		if e.choices[failure] == nil {
			choice := e.branch()
			choice.visitChoice(failure)
			e.choices[failure] = choice.problems[:min(len(choice.problems), maxProblemsKept)]
		}
		e.problems = append(e.problems, e.choices[failure]...)
	case *kind.Required:
		for _, name := range k.Missing {
			e.add(slices.Concat(path, []string{name}), "required, but missing")
		}
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
		for _, name := range k.Properties[:min(len(k.Properties), maxProblemsShown+1)] {
			e.add(slices.Concat(path, []string{name}), "unknown field%s", e.knownFields(failure.SchemaURL))
		}
	case *kind.PropertyNames:
		// The library's location for this error can be overwritten by a sibling's.
		for _, cause := range failure.Causes {
			e.add(nil, "key %s: want %s", show(k.Property), cmp.Or(wanted(cause.ErrorKind), "another name"))
		}
	default:
		if want := wanted(k); want != "" {
			e.add(path, "want %s, got %s", want, e.got(failure))
		} else {
			e.add(path, "%s", k.LocalizedString(message.NewPrinter(language.English)))
		}
	}
}

// visitChoice explains the alternative that came nearest, or else lists them all.
func (e *explanation) visitChoice(failure *jsonschema.ValidationError) {
	if len(failure.Causes) == 0 {
		e.add(failure.InstanceLocation, "want a match with exactly one of the alternatives, got several")
		return
	}
	var wants []string
	var nearest []problem
	for _, cause := range failure.Causes {
		for len(cause.Causes) == 1 && isReference(cause) {
			cause = cause.Causes[0]
		}
		if rulesOut(cause) && len(cause.InstanceLocation) == len(failure.InstanceLocation) {
			if want := wanted(cause.ErrorKind); !slices.Contains(wants, want) {
				wants = append(wants, want)
			}
			continue
		}
		branch := e.branch()
		if branch.visit(cause); nearest == nil || len(branch.problems) < len(nearest) {
			nearest = branch.problems
		}
	}
	if nearest == nil {
		e.add(failure.InstanceLocation, "want %s, got %s", strings.Join(wants, " or "), e.got(failure))
	}
	e.problems = append(e.problems, nearest...)
}

func isReference(failure *jsonschema.ValidationError) bool {
	_, ok := failure.ErrorKind.(*kind.Reference)
	return ok
}

func rulesOut(failure *jsonschema.ValidationError) bool {
	switch failure.ErrorKind.(type) {
	case *kind.Type, *kind.Const, *kind.Enum:
		return true
	}
	return false
}

var typeNames = map[string]string{
	"null": "null", "boolean": "true or false", "number": "a number", "integer": "an integer",
	"string": "a string", "array": "an array", "object": "an object",
}

// wanted says what would be right, or returns "" for a rare keyword.
func wanted(failure jsonschema.ErrorKind) string {
	switch k := failure.(type) {
	case *kind.Type:
		return joinEach(k.Want, " or ", func(name string) string { return typeNames[name] })
	case *kind.Enum:
		return "one of " + shorten(joinEach(k.Want, ", ", literal), maxProblemLength-2*maxExcerptLength)
	case *kind.Const:
		return literal(k.Want)
	case *kind.Format:
		return "the format " + k.Want
	case *kind.Pattern:
		return "a match for " + k.Want
	case *kind.Minimum:
		return "at least " + decimal(k.Want)
	case *kind.Maximum:
		return "at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return "at least " + count(k.Want, "character")
	case *kind.MaxLength:
		return "at most " + count(k.Want, "character")
	case *kind.MinItems:
		return "at least " + count(k.Want, "item")
	case *kind.MaxItems:
		return "at most " + count(k.Want, "item")
	case *kind.FalseSchema:
		return "nothing here"
	case *kind.Not:
		return "a value that the schema does not exclude"
	}
	return ""
}

func (e *explanation) got(failure *jsonschema.ValidationError) string {
	switch k := failure.ErrorKind.(type) {
	case *kind.MaxLength:
		return strconv.Itoa(k.Got)
	case *kind.MinItems:
		return strconv.Itoa(k.Got)
	case *kind.MaxItems:
		return strconv.Itoa(k.Got)
	}
	value := e.doc
	for _, token := range failure.InstanceLocation {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[token]
		case []any:
			if i, err := strconv.Atoi(token); err == nil && i < len(parent) {
				value = parent[i]
			}
		}
	}
	return show(value)
}

func (e *explanation) knownFields(schemaURL string) string {
	for s := range subschemas(e.root) {
		if s.Location == schemaURL && len(s.Properties) > 0 {
			return ", want one of " + strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", ")
		}
	}
	return ""
}

func joinEach[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}

func literal(value any) string {
	if text, ok := value.(string); ok {
		return strconv.Quote(text)
	}
	encoded, _ := json.Marshal(value) // it was parsed from JSON
	return string(encoded)
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
