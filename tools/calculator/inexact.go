package calculator

import (
	"math"
	"math/big"
)

const (
	// floatError is a few units in the last place of a float64, which is more
	// than the functions of package math are off by.
	floatError     = 0x1p-50
	smallestNormal = 0x1p-1022
)

var (
	pi    = constant("3.14159265358979323846264338327950288419716939937510")
	euler = constant("2.71828182845904523536028747135266249775724709369995")
)

func constant(fiftyPlaces string) number {
	value, _ := new(big.Rat).SetString(fiftyPlaces)
	return around(value, rational(1e-49))
}

func rational(finite float64) *big.Rat { return new(big.Rat).SetFloat64(finite) }

// float rounds x, unless it is too large or too small to keep 53 bits.
func float(x *big.Rat, mode big.RoundingMode) (float64, error) {
	value, _ := toFloat(x, 53, mode).Float64()
	if math.IsInf(value, 0) || x.Sign() != 0 && math.Abs(value) < smallestNormal {
		return 0, errRange
	}
	return value, nil
}

// between returns the number that holds two results from package math.
func between(a, b float64) (number, error) {
	switch {
	case math.IsNaN(a) || math.IsNaN(b):
		return number{}, errNotReal
	case math.IsInf(a, 0) || math.IsInf(b, 0):
		return number{}, errRange
	}
	var bounds []*big.Rat
	for _, value := range []*big.Rat{rational(a), rational(b)} {
		widened := around(value, new(big.Rat).Mul(value, rational(floatError)))
		bounds = append(bounds, widened.low, widened.high)
	}
	return spanning(bounds...)
}

// monotonic applies a function that only rises or only falls.
func monotonic(f func(float64) float64, x number) (number, error) {
	low, err := float(x.low, big.ToNegativeInf)
	if err != nil {
		return number{}, err
	}
	high, err := float(x.high, big.ToPositiveInf)
	if err != nil {
		return number{}, err
	}
	return between(f(low), f(high))
}

func exp(x number) (number, error) {
	if x.is(0) {
		return whole(1), nil
	}
	if x.low.Cmp(rational(math.Log(smallestNormal))) < 0 {
		return number{}, errRange
	}
	return monotonic(math.Exp, x)
}

func ln(x number) (number, error) {
	switch {
	case x.high.Sign() <= 0:
		return number{}, errNotReal
	case x.mayBeZero():
		return number{}, errMaybeZero
	case x.low.Cmp(big.NewRat(1, 2)) > 0 && x.high.Cmp(big.NewRat(2, 1)) < 0:
		// Near 1, the digits that count are those of the difference.
		one := big.NewRat(1, 1)
		return monotonic(math.Log1p, number{new(big.Rat).Sub(x.low, one), new(big.Rat).Sub(x.high, one)})
	}
	return between(log10(x.low)*math.Ln10, log10(x.high)*math.Ln10)
}

// logarithm is exact if x is a whole power of base.
func logarithm(x, base number) (number, error) {
	result, err := ratio(ln, x, ln, base)
	if err != nil || !x.isExact() || !base.isExact() {
		return result, err
	}
	nearest := nearestWhole(result.low)
	if back, err := wholePower(base.low.Num(), base.low.Denom(), nearest.Num()); err == nil && back.low.Cmp(x.low) == 0 {
		return exactly(nearest), nil
	}
	return result, nil
}

// ratio returns f(x) / g(y).
func ratio(f unary, x number, g unary, y number) (number, error) {
	above, err := f(x)
	if err != nil {
		return above, err
	}
	below, err := g(y)
	if err != nil {
		return below, err
	}
	return divide(above, below)
}

func sin(x number) (number, error) { return wave(math.Sin, x) }
func cos(x number) (number, error) { return wave(math.Cos, x) }
func tan(x number) (number, error) { return ratio(sin, x, cos, x) }

// wave applies sine or cosine, which change no faster than their argument.
func wave(f func(float64) float64, x number) (number, error) {
	angle, err := float(x.low, big.ToNearestEven)
	if err != nil {
		return number{}, err
	}
	if x.is(0) {
		return exactly(rational(f(0))), nil
	}
	offset, err := subtract(x, exactly(rational(angle)))
	if err != nil {
		return offset, err
	}
	// Reducing the angle costs an error that does not shrink with the result.
	value := f(angle)
	radius := rational(floatError * max(math.Abs(value), min(math.Abs(angle), 1)/2))
	result := around(rational(value), radius.Add(radius, offset.abs().high))
	return spanning(larger(result.low, big.NewRat(-1, 1)), smaller(result.high, big.NewRat(1, 1)))
}

// Package math's own Asin and Acos lose digits near 1.
func asin(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }
func acos(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }
