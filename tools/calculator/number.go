package calculator

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
)

const (
	maxDigits = 10_000
	maxBits   = maxDigits*10/3 + 1
	// boundBits is the precision of an inexact number's bounds.
	boundBits = 256

	mostShown, fewestShown = 14, 3 // digits of an approximate result
	maxFractionShown       = 200   // bytes
	// nearZero is the widest doubt with which a result may be given as 0.
	nearZero = 1e-9
)

var (
	errTooLarge       = fmt.Errorf("a number would have more than about %d digits, which is the limit", maxDigits)
	errDivisionByZero = errors.New("division by zero")
	errMaybeZero      = errors.New("the result is undefined or uncertain: it rests on a value that cannot be told from zero")
	errNotReal        = errors.New("the result is not a real number")
	errRange          = errors.New("a value is outside the range of approximate arithmetic, about 1e-308 to 1e308")
	errUncertain      = errors.New("rounding errors leave the result uncertain; rearrange the expression, or use smaller numbers")
)

// number is an interval that holds the true value, so the digits that rounding
// has spoilt are known. It is exact if its bounds are equal. They are never changed.
type number struct{ low, high *big.Rat }

func exactly(value *big.Rat) number { return number{value, value} }
func whole(n int64) number          { return exactly(big.NewRat(n, 1)) }

func around(middle, radius *big.Rat) number {
	return number{new(big.Rat).Sub(middle, radius), new(big.Rat).Add(middle, radius)}
}

func (n number) isExact() bool   { return n.low == n.high || n.low.Cmp(n.high) == 0 }
func (n number) isWhole() bool   { return n.isExact() && n.low.IsInt() }
func (n number) is(v int64) bool { return n.isWhole() && n.low.Num().Cmp(big.NewInt(v)) == 0 }
func (n number) mayBeZero() bool { return n.low.Sign() <= 0 && n.high.Sign() >= 0 }
func (n number) negated() number { return number{new(big.Rat).Neg(n.high), new(big.Rat).Neg(n.low)} }

func (n number) abs() number {
	switch {
	case n.mayBeZero():
		return number{new(big.Rat), larger(n.high, n.negated().high)}
	case n.low.Sign() < 0:
		return n.negated()
	}
	return n
}

func larger(a, b *big.Rat) *big.Rat  { return slices.MaxFunc([]*big.Rat{a, b}, (*big.Rat).Cmp) }
func smaller(a, b *big.Rat) *big.Rat { return slices.MinFunc([]*big.Rat{a, b}, (*big.Rat).Cmp) }

// spanning returns the number that holds all the values, within the size limit.
func spanning(values ...*big.Rat) (number, error) {
	n := number{slices.MinFunc(values, (*big.Rat).Cmp), slices.MaxFunc(values, (*big.Rat).Cmp)}
	if !n.isExact() {
		n.low, _ = toFloat(n.low, boundBits, big.ToNegativeInf).Rat(nil)
		n.high, _ = toFloat(n.high, boundBits, big.ToPositiveInf).Rat(nil)
	}
	if max(bits(n.low), bits(n.high)) > maxBits {
		return number{}, errTooLarge
	}
	return n, nil
}

func toFloat(value *big.Rat, precision uint, mode big.RoundingMode) *big.Float {
	return new(big.Float).SetPrec(precision).SetMode(mode).SetRat(value)
}

func bits(value *big.Rat) int { return max(value.Num().BitLen(), value.Denom().BitLen()) }

// combine applies an operation whose extremes lie at its operands' bounds.
func combine(operation func(z, x, y *big.Rat) *big.Rat, a, b number) (number, error) {
	at := func(x, y *big.Rat) *big.Rat { return operation(new(big.Rat), x, y) }
	if a.isExact() && b.isExact() {
		return spanning(at(a.low, b.low))
	}
	return spanning(at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high))
}

func add(a, b number) (number, error)      { return combine((*big.Rat).Add, a, b) }
func subtract(a, b number) (number, error) { return combine((*big.Rat).Sub, a, b) }
func multiply(a, b number) (number, error) { return combine((*big.Rat).Mul, a, b) }

func divide(a, b number) (number, error) {
	switch {
	case b.is(0):
		return number{}, errDivisionByZero
	case b.mayBeZero():
		return number{}, errMaybeZero
	}
	return combine((*big.Rat).Quo, a, b)
}

// modulo takes the divisor's sign.
func modulo(a, b number) (n number, err error) {
	if n, err = divide(a, b); err == nil {
		n, err = floor(n)
	}
	if err == nil {
		n, err = multiply(n, b)
	}
	if err != nil {
		return n, err
	}
	return subtract(a, n)
}

// text shows only digits that are right to within one in the last place.
func (n number) text() (string, error) {
	if n.isExact() {
		return exactText(n.low), nil
	}
	if n.mayBeZero() {
		if doubt, _ := n.abs().high.Float64(); doubt < nearZero {
			return fmt.Sprintf("0 (approximate, to within %.0e)", 2*max(doubt, 1e-300)), nil
		}
		return "", errUncertain
	}
	sum, width := new(big.Rat).Add(n.low, n.high), new(big.Rat).Sub(n.high, n.low)
	firstPlace := math.Floor(log10(n.abs().low))
	digits := min(int(firstPlace+1-log10(width)), mostShown)
	decimal := decimalText(sum.Quo(sum, big.NewRat(2, 1)), max(digits, 1))
	switch {
	case digits < fewestShown:
		return "", errUncertain
	case digits < mostShown:
		return fmt.Sprintf("%s (approximate, to %d digits)", decimal, digits), nil
	}
	return decimal + " (approximate)", nil
}

func exactText(value *big.Rat) string {
	if digits, ends := value.FloatPrec(); ends {
		return value.FloatString(digits)
	}
	if fraction := value.RatString(); len(fraction) <= maxFractionShown {
		return decimalText(value, mostShown) + " (approximate; exactly " + fraction + ")"
	}
	return decimalText(value, mostShown) + " (approximate)"
}

func decimalText(value *big.Rat, digits int) string {
	return toFloat(value, boundBits, big.ToNearestEven).Text('g', digits)
}

// log10 takes a positive value of any size.
func log10(value *big.Rat) float64 {
	var mantissa big.Float
	exponent := toFloat(value, 53, big.ToNearestEven).MantExp(&mantissa)
	fraction, _ := mantissa.Float64()
	return math.Log10(fraction) + float64(exponent)*(math.Ln2/math.Ln10)
}
