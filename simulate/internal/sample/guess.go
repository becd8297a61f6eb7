package sample

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// Below optionalDepth a value has only what is required, which ends most recursion.
	optionalDepth, maxDepth = 3, 24
	// maxValues bounds the work on one guess, whatever the schema demands.
	maxValues = 2000
)

// guesser makes values that are likely to satisfy a schema. It reads the common
// keywords, and leaves the rest, such as not and if, to chance and validation.
type guesser struct {
	*rand.Rand
	root   gjson.Result
	budget int
	// takesHints goes by examples, formats and names, which can mislead.
	takesHints bool
}

// shape is the keywords that apply to one value, with references and branches resolved.
type shape struct {
	keywords   map[string]gjson.Result
	properties map[string][]gjson.Result
	required   []string
}

// value guesses for the property with this name, which must satisfy all the schemas.
func (g *guesser) value(name string, depth int, schemas ...gjson.Result) json.RawMessage {
	if g.budget--; depth > maxDepth || g.budget < 0 {
		return json.RawMessage("null")
	}
	s := &shape{keywords: map[string]gjson.Result{}, properties: map[string][]gjson.Result{}}
	for _, schema := range schemas {
		g.gather(s, schema)
	}
	if constant := s.keywords["const"]; constant.Exists() {
		return json.RawMessage(constant.Raw)
	}
	if choices := s.keywords["enum"].Array(); len(choices) > 0 {
		return json.RawMessage(pick(g, choices).Raw)
	}
	if examples := s.keywords["examples"].Array(); len(examples) > 0 && g.takesHints {
		return json.RawMessage(pick(g, examples).Raw)
	}
	switch kind := g.kind(s, depth); kind {
	case "object":
		return encode(g.object(s, depth))
	case "array":
		return encode(g.array(s, name, depth))
	case "integer", "number":
		return json.RawMessage(strconv.FormatFloat(g.number(s, kind == "integer"), 'f', -1, 64))
	case "boolean":
		return encode(g.IntN(2) == 0)
	case "null":
		return json.RawMessage("null")
	default:
		return encode(g.text(s, name))
	}
}

func (g *guesser) gather(s *shape, schema gjson.Result) {
	if g.budget--; g.budget < 0 || !schema.IsObject() {
		return
	}
	schema.ForEach(func(keyword, value gjson.Result) bool {
		switch keyword.Str {
		case "$ref":
			g.gather(s, g.resolve(value.Str))
		case "allOf":
			for _, part := range value.Array() {
				g.gather(s, part)
			}
		case "anyOf", "oneOf":
			if branches := value.Array(); len(branches) > 0 {
				g.gather(s, pick(g, branches))
			}
		case "properties":
			for name, property := range value.Map() {
				s.properties[name] = append(s.properties[name], property)
			}
		case "required":
			for _, name := range value.Array() {
				s.required = append(s.required, name.Str)
			}
		default:
			s.keywords[keyword.Str] = value
		}
		return true
	})
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a JSON pointer into the schema itself.
func (g *guesser) resolve(reference string) gjson.Result {
	target := g.root
	if parsed, err := url.Parse(reference); err == nil {
		for _, step := range strings.Split(parsed.Fragment, "/")[1:] {
			target = target.Get(gjson.Escape(pointerEscapes.Replace(step)))
		}
	}
	return target
}

func (g *guesser) kind(s *shape, depth int) string {
	kinds := s.keywords["type"].Array()
	if depth < optionalDepth && len(kinds) > 1 {
		kinds = slices.DeleteFunc(kinds, func(kind gjson.Result) bool { return kind.Str == "null" })
	}
	switch {
	case len(kinds) > 0:
		return pick(g, kinds).Str
	case depth == 0 || len(s.properties)+len(s.required) > 0:
		return "object"
	case s.keywords["items"].Exists():
		return "array"
	default:
		return "string"
	}
}

func (g *guesser) object(s *shape, depth int) map[string]json.RawMessage {
	object, other := map[string]json.RawMessage{}, s.keywords["additionalProperties"]
	names := slices.Clone(s.required)
	for _, name := range slices.Sorted(maps.Keys(s.properties)) {
		if depth < optionalDepth && g.IntN(2) == 0 {
			names = append(names, name)
		}
	}
	if len(s.properties) == 0 && other.Type != gjson.False {
		least := s.bound("minProperties", 0)
		if other.IsObject() && depth < optionalDepth {
			least = max(least, 1)
		}
		for i := range least {
			names = append(names, pick(g, words)+strconv.Itoa(i))
		}
	}
	for _, name := range names {
		if object[name] != nil {
			continue
		}
		if schemas := s.properties[name]; schemas != nil {
			object[name] = g.value(name, depth+1, schemas...)
		} else {
			object[name] = g.value(name, depth+1, other)
		}
	}
	return object
}

func (g *guesser) array(s *shape, name string, depth int) []json.RawMessage {
	first, rest := s.keywords["prefixItems"].Array(), s.keywords["items"]
	if rest.IsArray() { // a tuple before draft 2020-12
		first, rest = rest.Array(), s.keywords["additionalItems"]
	}
	length := len(first)
	if length == 0 && depth < optionalDepth {
		length = 1 + g.IntN(3)
	}
	items := make([]json.RawMessage, min(max(length, s.bound("minItems", 0)), s.bound("maxItems", maxValues)))
	for i := range items {
		if i < len(first) {
			items[i] = g.value(name, depth+1, first[i])
		} else {
			items[i] = g.value(name, depth+1, rest, s.keywords["contains"])
		}
	}
	return items
}

// number prefers small positive values, which more tools accept than the schema says.
func (g *guesser) number(s *shape, whole bool) float64 {
	const span = 9
	low, high := math.Inf(-1), math.Inf(1)
	for _, side := range []string{"minimum", "exclusiveMinimum"} {
		if limit := s.keywords[side]; limit.Type == gjson.Number {
			low = max(low, limit.Num)
		}
	}
	for _, side := range []string{"maximum", "exclusiveMaximum"} {
		if limit := s.keywords[side]; limit.Type == gjson.Number {
			high = min(high, limit.Num)
		}
	}
	step := s.keywords["multipleOf"].Num
	if step <= 0 && whole {
		step = 1
	}
	width := span * max(step, 1)
	low = max(low, min(1, high-width))
	value := low + g.Float64()*min(width, high-low)
	if step > 0 {
		value = math.Round(value/step) * step
	}
	// Fewer digits undo the error of binary fractions, as in 3 * 0.1.
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 14, 64), 64)
	return value
}

// bound returns a keyword's count, within what one guess can afford.
func (s *shape) bound(keyword string, otherwise int) int {
	if limit := s.keywords[keyword]; limit.Type == gjson.Number {
		return int(max(min(limit.Num, maxValues), 0))
	}
	return otherwise
}

func pick[T any](g *guesser, among []T) T { return among[g.IntN(len(among))] }

// encode gives nil, and so null, for a value that holds a number too large for JSON.
func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}
