package calculator

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools/tooltest"
)

func assertAnswers(t *testing.T, answers map[string]string) {
	t.Helper()
	for expression, want := range answers {
		got, err := evaluate(t.Context(), expression)
		assert.NoError(t, err, expression)
		assert.Equal(t, want, got, expression)
	}
}

func assertErrors(t *testing.T, complaints map[string][]string) {
	t.Helper()
	for want, expressions := range complaints {
		for _, expression := range expressions {
			_, err := evaluate(t.Context(), expression)
			assert.ErrorContains(t, err, want, "%.40s", expression)
		}
	}
}

var exactAnswers = map[string]string{
	"0.1 + 0.2": "0.3", "7 / 2": "3.5", "2 ^ 10": "1024", "-2^2": "-4", "2^3^2": "512", "2^-1": "0.5", "010-2-3": "5",
	"2**64+1": "18446744073709551617", "-7 % 3": "2", "5!": "120", "sqrt(1e40)": "100000000000000000000",
	"cbrt(-27/8)": "-1.5", "log(1000)": "3", "log(8, 2)": "3", "round(2.345, 2)": "2.35", "ceil(-1.5)": "-1", "min(3,1,2)": "1",
	"floor(pi)": "3", "round(pi, 20)": "3.14159265358979323846", "cos(0) + ln(1)": "1", "abs(-2)": "2",
	"1/3": "0.33333333333333 (approximate; exactly 1/3)",
}

func TestAnswersAreExactWherePossible(t *testing.T) { assertAnswers(t, exactAnswers) }

func TestEverydayNotationIsUnderstood(t *testing.T) {
	assertAnswers(t, map[string]string{
		"1,234,567.89 * 2": "2469135.78", "sqrt(1,000,000)": "1000", "max(100,200,300)": "300", "max((1,000), 2)": "1000",
		"6 ÷ 2 × 3": "9", "3 x 4": "12", "5 − 7": "-2", "-2**2": "-4", "(-2)^2": "4", "2² + √16": "8", "2+2=": "4",
		"15% of 80": "12", "200 * 15%": "30", "1000 * (1 + 5%)^2": "1102.5", "100 + 10% * 100": "110", "7%3": "1", "10 MOD 3": "1",
		"sin(30°)": "0.5 (approximate)",
	})
}

func TestAmbiguousNotationIsRefused(t *testing.T) {
	assertErrors(t, map[string][]string{
		"ambiguous":        {"max(1,000)", "max(1,500, 2)", "log(1,000)", "round(1,234)", "100 + 10%", "10 % -3"},
		"want an operator": {"1,5", "0,125", "1.000.000", "1 000", "5!!", "2²³", "2π", "0x10"},
	})
}

func TestApproximateAnswersShowOnlyRightDigits(t *testing.T) {
	assertAnswers(t, map[string]string{
		"sqrt(2)":                 "1.4142135623731 (approximate)",
		"sin(1e22)":               "-0.85220084976719 (approximate)",
		"sin(1e6 + 0.1)":          "-0.2547258271 (approximate, to 10 digits)",
		"sin(pi)":                 "0 (approximate, to within 1e-15)",
		"ln(1 + 1e-20)":           "1e-20 (approximate)",
		"sqrt(1e20 + 1) - 1e10":   "5e-11 (approximate)",
		"acos(0.99999999999)":     "4.4721e-06 (approximate, to 5 digits)",
		"(1 + 0.05/365)^(365*30)": "4.4812286885245 (approximate)",
	})
	assertErrors(t, map[string][]string{
		"uncertain": {"sin(1e23)", "tan(pi/2)", "1/sin(pi)", "(1 - cos(1e-8)) / 1e-16", "floor(sqrt(2)^2)", "1e80 % pi", "exp(100) - exp(100)"},
		"range":     {"exp(1000)", "exp(-1000)", "sin(1e400)"},
	})
}

func TestImpossibleExpressionsAreErrors(t *testing.T) {
	assertErrors(t, map[string][]string{
		"division by zero": {"1/0", "0^-1", "1 % 0"},
		"digits":           {"9^9^9", "1e999999999", "99999!", strings.Repeat("3^20000*0+", 900) + "1"},
		"real number":      {"sqrt(-1)", "ln(0)", "asin(2)", "(-2)^pi"},
		"got the end":      {"", "max(", "1+"},
		"arguments":        {"pow(2)", "log(1, 2, 3)"},
		"nesting":          {strings.Repeat("(", 500)},
		"10000 bytes":      {strings.Repeat("1", 10_001)},
	})
}

func TestTheToolAnswersInTextAndCodesItsErrors(t *testing.T) {
	assert.Equal(t, "3.5", tooltest.Run(t, New(), `{"expression":"7/2"}`, messages.State{}).Text())
	assert.Equal(t, messages.CodeInvalidArguments, tooltest.Run(t, New(), `{"expression":"7/"}`, messages.State{}).Error.Code)
}

func FuzzEvaluate(f *testing.F) {
	for expression := range exactAnswers {
		f.Add(expression)
	}
	f.Add("tan(45°) * √2 - 1,000% of e^pi")
	f.Fuzz(func(t *testing.T, expression string) {
		got, err := evaluate(t.Context(), expression)
		assert.Equal(t, err != nil, got == "")
	})
}
