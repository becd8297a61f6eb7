package schema

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/message"
)

// A document of n bytes may meet a subschema baseSteps + n*stepsPerByte times.
const (
	baseSteps    = 250_000
	stepsPerByte = 8
)

// maxTotalDepth bounds memory, since the library copies a value's whole path
// into the error of every alternative that it tries.
const maxTotalDepth = 4_000_000

var errTooIntricate = errors.New("want less nesting or fewer items: checking this value against the schema takes too many steps")

// guard is one compiled copy of a schema, which bounds the work of one
// validation at a time. The library needs that for two things: references,
// whose alternatives it tries afresh at every level, and patterns that backtrack.
type guard struct {
	root       *jsonschema.Schema
	backtracks atomic.Bool // some pattern does; the format "regex" sets it while validating

	stepsLeft int
	matching  time.Duration
	verdicts  map[visit]error
	gaveUp    error // once set, every subschema fails at once
}

// visit is an object or array, by its address, under a referenced schema.
type visit struct {
	schema *jsonschema.Schema
	value  uintptr
}

func (g *guard) needed() bool {
	for s := range subschemas(g.root) {
		if s.Ref != nil || isDynamic(s) {
			return true
		}
	}
	return g.backtracks.Load()
}

// arm rewires the compiled schema to report to g.
func (g *guard) arm() {
	all := slices.Collect(subschemas(g.root))
	// With these, a reference depends on its place or yields more than a verdict.
	contextual := slices.ContainsFunc(all, func(s *jsonschema.Schema) bool {
		return isDynamic(s) || s.UnevaluatedProperties != nil || s.UnevaluatedItems != nil
	})
	for _, s := range all {
		s.Format = g.counting(s.Format)
		if s.Ref != nil && !contextual {
			s.Ref = &jsonschema.Schema{
				DraftVersion: s.DraftVersion, Location: s.Ref.Location,
				Extensions: []jsonschema.SchemaExt{remembered{g, s.Ref}},
			}
		}
	}
}

// counting hooks into "format", the one check of ours that the library runs
// before it descends.
func (g *guard) counting(format *jsonschema.Format) *jsonschema.Format {
	if format == nil {
		format = &jsonschema.Format{Validate: func(any) error { return nil }}
	}
	return &jsonschema.Format{Name: format.Name, Validate: func(value any) error {
		if g.stepsLeft--; g.stepsLeft < 0 && g.gaveUp == nil {
			g.gaveUp = errTooIntricate
		}
		if g.gaveUp != nil {
			return g.gaveUp
		}
		return format.Validate(value)
	}}
}

// validate checks doc, which was parsed from size bytes.
func (g *guard) validate(doc any, size int) error {
	if totalDepth(doc, 0) > maxTotalDepth {
		return errTooIntricate
	}
	g.stepsLeft, g.matching, g.verdicts, g.gaveUp = baseSteps+size*stepsPerByte, 0, map[visit]error{}, nil
	err := g.root.Validate(doc)
	if g.verdicts = nil; g.gaveUp != nil {
		return g.gaveUp // even if err is nil, as it can be under "not"
	}
	return err
}

// totalDepth sums the depths of value and of all that it holds.
func totalDepth(value any, depth int) int {
	total := depth
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			total += totalDepth(member, depth+1)
		}
	case []any:
		for _, item := range value {
			total += totalDepth(item, depth+1)
		}
	}
	return total
}

// remembered stands in for a referenced schema, and applies it only once to
// each object or array.
type remembered struct {
	guard  *guard
	target *jsonschema.Schema
}

// Validate implements [jsonschema.SchemaExt].
func (r remembered) Validate(ctx *jsonschema.ValidatorContext, value any) {
	container := reflect.ValueOf(value)
	if kind := container.Kind(); kind != reflect.Map && kind != reflect.Slice || container.Len() == 0 {
		ctx.AddErr(ctx.Validate(r.target, value, nil))
		return
	}
	key := visit{r.target, container.Pointer()}
	err, known := r.guard.verdicts[key]
	if !known {
		err = ctx.Validate(r.target, value, nil)
		r.guard.verdicts[key] = err
	}
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok && failure.ErrorKind == nil {
		ctx.AddError(mismatch(r.target.Location)) // under "if" or "not" the library keeps no reason
		return
	}
	ctx.AddErr(err)
}

type mismatch string

func (mismatch) KeywordPath() []string { return nil }

func (m mismatch) LocalizedString(*message.Printer) string {
	return "want a match with the schema at " + strings.TrimPrefix(string(m), location)
}
