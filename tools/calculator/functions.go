package calculator

import (
	"errors"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
)

var constants = map[string]float64{"pi": math.Pi, "π": math.Pi, "e": math.E}

type function struct {
	least, most int // arguments
	apply       func([]number) (number, error)
}

var functions = map[string]function{
	"abs":       exact(func(x *big.Rat) *big.Rat { return x.Abs(x) }),
	"floor":     exact(floor),
	"ceil":      exact(func(x *big.Rat) *big.Rat { return x.Neg(floor(x.Neg(x))) }),
	"round":     {1, 2, round},
	"min":       extreme(-1),
	"max":       extreme(1),
	"sqrt":      rootOf(2),
	"cbrt":      rootOf(3),
	"pow":       {2, 2, func(args []number) (number, error) { return power(args[0], args[1]) }},
	"factorial": {1, 1, func(args []number) (number, error) { return factorial(args[0]) }},
	"exp":       {1, 1, func(args []number) (number, error) { return exp(args[0]) }},
	"ln":        inexact(math.Log),
	"log":       {1, 2, func(args []number) (number, error) { return logarithm(args[0], append(args, whole(10))[1]) }},
	"log10":     {1, 1, func(args []number) (number, error) { return logarithm(args[0], whole(10)) }},
	"log2":      {1, 1, func(args []number) (number, error) { return logarithm(args[0], whole(2)) }},
	"sin":       inexact(math.Sin),
	"cos":       inexact(math.Cos),
	"tan":       inexact(math.Tan),
	"asin":      inexact(math.Asin),
	"acos":      inexact(math.Acos),
	"atan":      inexact(math.Atan),
}

func functionNames() string { return strings.Join(slices.Sorted(maps.Keys(functions)), ", ") }

func whole(n int64) number { return number{Rat: big.NewRat(n, 1)} }

func exact(f func(*big.Rat) *big.Rat) function {
	return function{1, 1, func(args []number) (number, error) { return number{f(args[0].Rat), args[0].rounded}, nil }}
}

func inexact(f func(float64) float64) function {
	return function{1, 1, func(args []number) (number, error) { return approximate(f(args[0].float())) }}
}

func rootOf(degree int64) function {
	return function{1, 1, func(args []number) (number, error) { return power(args[0], number{Rat: big.NewRat(1, degree)}) }}
}

func extreme(sign int) function {
	return function{1, maxLength, func(args []number) (number, error) {
		return slices.MaxFunc(args, func(a, b number) int { return sign * a.Cmp(b.Rat) }), nil
	}}
}

func exp(x number) (number, error) {
	value := math.Exp(x.float())
	if value < 0x1p-1022 {
		return number{}, errNotReal
	}
	return approximate(value)
}

// round takes halves away from zero.
func round(args []number) (number, error) {
	places := append(args, whole(0))[1]
	if !places.IsInt() {
		return number{}, errors.New("round: want a whole number of decimal places")
	}
	scale, err := wholePower(big.NewInt(10), big.NewInt(1), places.Num())
	if err != nil {
		return scale, err
	}
	x := args[0].Rat
	x.SetString(x.Mul(x, scale.Rat).FloatString(0))
	return bounded(x.Quo(x, scale.Rat), args[0].rounded)
}

// logarithm is exact if x is a whole power of base.
func logarithm(x, base number) (number, error) {
	if x.Sign() <= 0 || base.Sign() <= 0 {
		return number{}, errNotReal
	}
	value := naturalLog(x) / naturalLog(base)
	result, err := approximate(value)
	if err != nil {
		return result, err
	}
	nearest := whole(int64(math.Round(value)))
	if back, err := power(base, nearest); err == nil && !back.rounded && !x.rounded && back.Cmp(x.Rat) == 0 {
		return nearest, nil
	}
	return result, nil
}

func naturalLog(x number) float64 {
	if value := x.float(); !math.IsNaN(value) {
		return math.Log(value)
	}
	return (log2(x.Num()) - log2(x.Denom())) * math.Ln2
}
