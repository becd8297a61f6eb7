package schema_test

import (
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/schema"
)

func compiled(tb testing.TB, source string) *schema.Validator {
	tb.Helper()
	validator, err := schema.Compile([]byte(source))
	require.NoError(tb, err)
	return validator
}

func nested(opening, core, closing string) []byte {
	return []byte(strings.Repeat(opening, 120) + core + strings.Repeat(closing, 120))
}

const operators = `[
	{"type":"object","properties":{"op":{"const":"neg"},"of":{"$ref":"#"}}},
	{"type":"object","properties":{"op":{"const":"abs"},"of":{"$ref":"#"}}},
	{"type":"object","properties":{"op":{"const":"exp"},"of":{"$ref":"#"}}},
	{"type":"number"}]`

func TestRecursiveAlternativesAreCheckedAtAnyDepth(t *testing.T) {
	for _, head := range []string{`{"anyOf":`, `{"oneOf":`, `{"$schema":"http://json-schema.org/draft-07/schema#","anyOf":`} {
		validator := compiled(t, head+operators+"}")
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				assert.NoError(t, validator.Validate(nested(`{"op":"exp","of":`, `1`, `}`)))
				assert.ErrorContains(t, validator.Validate(nested(`{"op":"exp","of":`, `"x"`, `}`)), `want an object or a number, got "x"`)
			})
		}
		callers.Wait()
	}
}

func TestRecursiveGoTypesAreCheckedAtAnyDepth(t *testing.T) {
	type link struct{ Next *link }
	derived, err := schema.For(reflect.TypeFor[link]())
	require.NoError(t, err)
	validator := compiled(t, string(derived))
	assert.NoError(t, validator.Validate(nested(`{"Next":`, `null`, `}`)))
	assert.ErrorContains(t, validator.Validate(nested(`{"Next":`, `1`, `}`)), "want an object or null, got 1")
}

func TestWorkThatCannotBeSharedIsBounded(t *testing.T) {
	validator := compiled(t, `{"unevaluatedProperties":false,"anyOf":`+operators+`}`)
	assert.ErrorContains(t, validator.Validate(nested(`{"op":"exp","of":`, `1`, `}`)), "too many steps")
	assert.NoError(t, validator.Validate([]byte(`{"op":"exp","of":1}`)))

	deepAndWide := nested(`[`, strings.Repeat("1,", 50_000)+"1", `]`)
	assert.ErrorContains(t, compiled(t, `{"items":{"$ref":"#"}}`).Validate(deepAndWide), "less nesting")
}

func TestPatternsFromJavaScriptWork(t *testing.T) {
	const email = `^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$`
	for _, c := range []struct{ pattern, good, bad string }{
		{email, "a.b@example.com", "a..b@example.com"},
		{email, "a@example.com", "a@example.com\n"},
		{`^(?=\p{Lu})\u00c9\d$`, "É1", "É١"},
		{`^(.)\_\1$`, "a_a", "a_b"},
	} {
		validator := compiled(t, `{"pattern":`+strconv.Quote(c.pattern)+`}`)
		assert.NoError(t, validator.Validate([]byte(strconv.Quote(c.good))))
		assert.ErrorContains(t, validator.Validate([]byte(strconv.Quote(c.bad))), "want a match for")
	}
	_, err := schema.Compile([]byte(`{"pattern":"(?!"}`))
	assert.ErrorContains(t, err, "pattern")
}

func TestAMatchThatTakesTooLongIsRefusedEvenUnderNot(t *testing.T) {
	validator := compiled(t, `{"items":{"not":{"pattern":"^(?!b)(a|aa)+$"}}}`)
	slow := strings.Repeat(`"`+strings.Repeat("a", 100)+`!",`, 1000)
	assert.ErrorContains(t, validator.Validate([]byte(`[`+slow+`""]`)), "takes too long")
	assert.NoError(t, validator.Validate([]byte(`["b"]`)))
}

func BenchmarkValidateList(b *testing.B) {
	validator := compiled(b, `{"items":{"$ref":"#/$defs/n"},"$defs":{"n":{"properties":{"n":{"minimum":0}}}}}`)
	for _, size := range []int{100 << 10, 1 << 20} {
		data := []byte("[" + strings.Repeat(`{"n":1},`, size/8) + "{}]")
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, validator.Validate(data))
			}
		})
	}
}
