package calculator

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var answers = map[string]string{
	"0.1 + 0.2": "0.3", "7 / 2": "3.5", "2 ^ 10": "1024", "-2^2": "-4", "2^3^2": "512", "2^-1": "0.5", "010-2-3": "5",
	"2**64+1": "18446744073709551617", "-7 % 3": "2", "5!": "120", "sqrt(1e40)": "100000000000000000000",
	"cbrt(-27/8)": "-1.5", "log(1000)": "3", "round(2.345, 2)": "2.35", "ceil(-1.5)": "-1", "min(3,1,2)": "1",
	"1/3": "0.33333333333333 (approximate; exactly 1/3)", "sqrt(2)": "1.4142135623731 (approximate)",
}

func TestAnswersAreExactOrSaySo(t *testing.T) {
	for expression, want := range answers {
		got, err := evaluate(t.Context(), expression)
		assert.NoError(t, err, expression)
		assert.Equal(t, want, got, expression)
	}
}

func TestImpossibleExpressionsAreErrors(t *testing.T) {
	for expression, want := range map[string]string{
		"1/0": "division by zero", "0^-1": "division by zero", "9^9^9": "digits", "1e999999999": "digits", "99999!": "digits",
		"sqrt(-1)": "real number", "1,000": "want an operator", "": "got the end", strings.Repeat("(", 500): "nesting",
	} {
		_, err := evaluate(t.Context(), expression)
		assert.ErrorContains(t, err, want, expression)
	}
}

func FuzzEvaluate(f *testing.F) {
	for expression := range answers {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		got, err := evaluate(t.Context(), expression)
		assert.Equal(t, err != nil, got == "")
	})
}
