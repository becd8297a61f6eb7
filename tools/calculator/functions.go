package calculator

import (
	"errors"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
)

type (
	unary  func(number) (number, error)
	binary func(a, b number) (number, error)
)

type function struct {
	least, most int // arguments
	apply       func([]number) (number, error)
}

var constants = map[string]number{"pi": pi, "e": euler}

var functions = map[string]function{
	"abs":       ofOne(func(x number) (number, error) { return x.abs(), nil }),
	"floor":     ofOne(floor),
	"ceil":      ofOne(ceil),
	"round":     withDefault(round, whole(0)),
	"min":       extreme(smaller),
	"max":       extreme(larger),
	"mod":       ofTwo(modulo),
	"pow":       ofTwo(power),
	"sqrt":      ofOne(sqrt),
	"cbrt":      ofOne(fixed(power, exactly(big.NewRat(1, 3)))),
	"factorial": ofOne(factorial),
	"exp":       ofOne(exp),
	"ln":        ofOne(ln),
	"log":       withDefault(logarithm, whole(10)),
	"log10":     ofOne(fixed(logarithm, whole(10))),
	"log2":      ofOne(fixed(logarithm, whole(2))),
	"sin":       ofOne(sin),
	"cos":       ofOne(cos),
	"tan":       ofOne(tan),
	"asin":      ofFloat(asin),
	"acos":      ofFloat(acos),
	"atan":      ofFloat(math.Atan),
}

var sqrt = fixed(power, exactly(big.NewRat(1, 2)))

func functionNames() string { return strings.Join(slices.Sorted(maps.Keys(functions)), ", ") }

func fixed(f binary, second number) unary {
	return func(x number) (number, error) { return f(x, second) }
}

func ofOne(f unary) function {
	return function{1, 1, func(args []number) (number, error) { return f(args[0]) }}
}

func ofFloat(f func(float64) float64) function {
	return ofOne(func(x number) (number, error) { return monotonic(f, x) })
}

func ofTwo(f binary) function {
	return function{2, 2, func(args []number) (number, error) { return f(args[0], args[1]) }}
}

func withDefault(f binary, second number) function {
	return function{1, 2, func(args []number) (number, error) { return f(args[0], append(args, second)[1]) }}
}

func extreme(pick func(a, b *big.Rat) *big.Rat) function {
	return function{2, maxLength, func(args []number) (number, error) {
		result := args[0]
		for _, arg := range args[1:] {
			result = number{pick(result.low, arg.low), pick(result.high, arg.high)}
		}
		return result, nil
	}}
}

// stepwise applies a function that jumps, unless x lies too near a jump to tell.
func stepwise(f func(*big.Rat) *big.Rat, x number) (number, error) {
	result := number{f(x.low), f(x.high)}
	if !result.isExact() {
		return number{}, errUncertain
	}
	return result, nil
}

func roundedDown(x *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom()))
}

func floor(x number) (number, error) { return stepwise(roundedDown, x) }

func ceil(x number) (number, error) {
	return stepwise(func(x *big.Rat) *big.Rat { return new(big.Rat).Neg(roundedDown(new(big.Rat).Neg(x))) }, x)
}

// nearestWhole takes halves away from zero.
func nearestWhole(x *big.Rat) *big.Rat {
	nearest, _ := new(big.Rat).SetString(x.FloatString(0))
	return nearest
}

func round(x, places number) (number, error) {
	if !places.isWhole() {
		return number{}, errors.New("round: want a whole number of decimal places")
	}
	scale, err := wholePower(big.NewInt(10), big.NewInt(1), places.low.Num())
	if err == nil {
		x, err = multiply(x, scale)
	}
	if err == nil {
		x, err = stepwise(nearestWhole, x)
	}
	if err != nil {
		return x, err
	}
	return divide(x, scale)
}

func degrees(x number) (number, error) {
	halfTurns, err := divide(x, whole(180))
	if err != nil {
		return halfTurns, err
	}
	return multiply(halfTurns, pi)
}
